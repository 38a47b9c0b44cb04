"""The folder of runs: runs/<model>/<training>/<attempt>/<task>-<measurement>.json. Nothing is deleted.

A training gets a new attempt whenever its inputs have changed. The latest one whose inputs still hold is current.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hakg.support.atomic import write_atomically
from reproduce.identity.manifests import LOG, Snapshot, read_log
from reproduce.records import DamagedRecord, Record, read_record
from reproduce.runs import Run, differing, folder_name
from reproduce.shipped import Shipped

_SETTINGS = "settings.json"


class Store:
    def __init__(
        self, root: Path, snapshot: Snapshot, shipped: Shipped | None = None, rerun: Collection[str] = ()
    ) -> None:
        self.root, self.snapshot, self.shipped, self.rerun = root, snapshot, shipped, rerun
        self._read: dict[Path, Record] = {}
        self._current: dict[tuple[str, str], Record] = {}
        self._superseded: dict[Path, int] = {}  # for `rerun`: a training's last attempt before this command

    def home(self, run: Run) -> Path:
        return self.root / folder_name(run.model.name) / run.training_key

    def attempt(self, run: Run) -> Path | None:
        """The current one's folder, which also holds its weights."""
        home, numbers = self.home(run), self._attempts(run)
        floor = self._superseded.setdefault(home, max(numbers, default=0)) if run.model.name in self.rerun else 0
        return next((home / str(n) for n in numbers if n > floor and self._holds(run, home / str(n))), None)

    def begin(self, run: Run) -> Path:
        """A new attempt."""
        folder = self.home(run) / str(1 + max(self._attempts(run), default=0))
        write_atomically(folder / _SETTINGS, json.dumps(run.settings).encode())
        return folder

    def get(self, run: Run) -> Record | None:
        """Our own current record, or else a shipped one."""
        if run.key not in self._current or self._current[run.key].disturbed:
            if not (record := self._own(run) or self._shipped(run)):
                return self._current.get(run.key)
            self._current[run.key] = record
        return self._current[run.key]

    def is_done(self, run: Run) -> bool:
        record = self.get(run)
        return record is not None and not record.disturbed

    def put(self, run: Run, folder: Path, record: Record) -> None:
        path = folder / _file_name(run)
        if path.exists():  # damaged, disturbed, or measured by other code
            kept = path.with_suffix(".damaged") if self._load(path) is None else None
            path.replace(kept or path.with_stem(f"{path.stem}-{path.stat().st_mtime_ns}"))
        write_atomically(path, record.to_bytes())
        self._read[path] = self._current[run.key] = replace(record, path=path)

    def records(self, run: Run) -> list[Record]:
        """All of this model's for this task, of any age."""
        paths = sorted(self.home(run).parent.rglob(f"{run.task}-*.json"))
        return [record for path in paths if (record := self._load(path))]

    def machines(self, run: Run) -> set[str]:
        """Those on which this model has been timed."""
        records = self.records(run) + (self.shipped.records(run) if self.shipped else [])
        return {record.training["machine"] for record in records if record.measurement["task"] == run.task}

    def _attempts(self, run: Run) -> list[int]:
        """Latest first."""
        return sorted((int(each.name) for each in self.home(run).glob("*") if each.name.isdecimal()), reverse=True)

    def _holds(self, run: Run, folder: Path) -> bool:
        inputs = read_log(folder / LOG)
        if run.model.file and (run.training["adapter"] not in inputs or self.snapshot.changed(inputs, run.model.file)):
            return False
        try:
            return not run.other_settings(json.loads((folder / _SETTINGS).read_bytes()))
        except (OSError, ValueError):
            return False

    def _own(self, run: Run) -> Record | None:
        folder = self.attempt(run)
        record = self._load(folder / _file_name(run)) if folder else None
        if record is None or self.snapshot.changed(record.inputs or {}, run.model.file):
            return None
        return record if _scored_alike(run, record) else None

    def _shipped(self, run: Run) -> Record | None:
        record = self.shipped.get(run) if self.shipped and run.model.name not in self.rerun else None
        if record is None or not _scored_alike(run, record):
            return None
        # Our own models may have moved on since. A user's model under development is never taken for its past.
        return (
            None if run.model.role == "added" and self.snapshot.changed(record.inputs or {}, run.model.file) else record
        )

    def _load(self, path: Path) -> Record | None:
        if path not in self._read or self._read[path].disturbed:
            with suppress(FileNotFoundError, DamagedRecord):
                self._read[path] = read_record(path)
        return self._read.get(path)


def _file_name(run: Run) -> str:
    return f"{run.task}-{run.key[1]}.json"


def _scored_alike(run: Run, record: Record) -> bool:
    """A sample of the users is in the candidates' digest already."""
    now, then = run.measurement["scoring"], record.measurement["scoring"]
    return set(differing(now, type(run.scoring)().model_dump() | then)) <= {"users"}
