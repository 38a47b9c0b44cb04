"""The folder of finished runs: results/runs/<model>/<training>/<task>-<measurement>.json. Nothing is deleted."""

import re
from contextlib import suppress
from pathlib import Path

from hakg.support.atomic import write_atomically
from reproduce.records import DamagedRecord, Record, read_record
from reproduce.runs import Run
from reproduce.sources import digest


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._read: dict[Path, Record] = {}

    def folder(self, run: Run) -> Path:
        """The training's folder, which also holds its weights."""
        return self.root / (re.sub(r"[^a-z0-9_-]+", "_", run.model.name.lower())[:60]) / run.training_key

    def path(self, run: Run) -> Path:
        return self.folder(run) / f"{run.task}-{run.key[1]}.json"

    def get(self, run: Run) -> Record | None:
        return self._load(self.path(run))

    def is_done(self, run: Run) -> bool:
        record = self.get(run)
        return record is not None and not record.disturbed

    def put(self, run: Run, record: Record) -> None:
        path = self.path(run)
        if path.exists() and self._load(path) is None:
            path.replace(path.with_suffix(".damaged"))
        write_atomically(path, record.to_bytes())
        self._read[path] = record

    def nearest_stale(self, run: Run, any_settings: bool = False) -> tuple[Record, str] | None:
        """The latest record of the same run under other code or data (or settings, if asked), and what changed."""
        matches = []
        for path in self.folder(run).parent.glob(f"*/{run.task}-*.json"):
            record = self._load(path)
            if record is None or not _same_question(run, record):
                continue
            changes = _changes(run, record)
            if changes and (any_settings or "settings" not in changes):
                closeness = "settings" not in changes, -len(changes.get("settings", [])), record.environment["date"]
                reason = "; ".join(f"{kind} changed: {', '.join(names)}" for kind, names in changes.items())
                matches.append((closeness, record, reason))
        return max(matches, key=lambda match: match[0])[1:] if matches else None

    def machines(self, task: str) -> set[str]:
        """Those on which this task has been timed."""
        records = map(self._load, self.root.glob(f"*/*/{task}-*.json"))
        return {record.training["machine"] for record in records if record}

    def _load(self, path: Path) -> Record | None:
        if path not in self._read or self._read[path].disturbed:
            with suppress(FileNotFoundError, DamagedRecord):
                self._read[path] = read_record(path)
        return self._read.get(path)


def _same_question(run: Run, record: Record) -> bool:
    fixed = ("model", "share", "graph", "split", "seed", "machine")
    return (
        (record.dataset == run.data.dataset.name or record.training["data"] == run.training["data"])
        and record.measurement["scoring"] == run.measurement["scoring"]
        and all(record.training[part] == run.training[part] for part in fixed)
    )


def _changes(run: Run, record: Record) -> dict[str, list[str]]:
    changes = {}
    for part in ("sources", "settings"):
        now, then = run.training[part], record.training[part]
        shared = now.keys() | then.keys() if part == "sources" else now.keys() & then.keys()
        changes[part] = sorted(name for name in shared if digest(now.get(name)) != digest(then.get(name)))
    changes["sources"] += [f"the {run.task} task"] * (record.measurement["sources"] != run.measurement["sources"])
    changes["data"] = [record.dataset] * (record.training["data"] != run.training["data"])
    return {kind: names for kind, names in changes.items() if names}
