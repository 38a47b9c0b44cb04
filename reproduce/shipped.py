"""Records that are kept with published results: <model>-<training data>.jsonl.xz, one record a line."""

import lzma
from pathlib import Path
from typing import Any

from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.adapter_files import ROOT
from reproduce.identity.fingerprints import digest
from reproduce.records import Record, parse_record
from reproduce.runs import IDENTITY, Run, folder_name, question

PUBLISHED = ROOT / "docs" / "results"


class Shipped:
    def __init__(self, published: Path) -> None:
        self.folder = published / "runs"
        self._read: dict[Path, list[Record]] = {}

    def get(self, run: Run) -> Record | None:
        """The latest that matches in data, split, candidates, settings and seed, whatever code made it."""
        wanted = _question(run.training, run.measurement)
        fitting = (each for each in self.records(run) if _question(each.training, each.measurement) == wanted)
        alike = (each for each in fitting if not run.other_settings(each.training["settings"]))
        return max(alike, key=lambda each: each.environment["date"], default=None)

    def records(self, run: Run) -> list[Record]:
        return self._load(self._archive(run.training))

    def add(self, records: list[Record]) -> None:
        """Each replaces an earlier answer to the same question."""
        for archive in {self._archive(record.training) for record in records}:
            own = [record for record in records if self._archive(record.training) == archive]
            merged = {
                digest([_question(each.training, each.measurement), each.training["settings"]]): each
                for each in (*self._load(archive), *own)
            }
            lines = [merged[asked].to_bytes() for asked in sorted(merged)]
            write_atomically(archive, lzma.compress(b"\n".join(lines), preset=9 | lzma.PRESET_EXTREME))
            del self._read[archive]

    def _archive(self, training: dict[str, Any]) -> Path:
        """Records of one model on one split repeat each other, so they compress well together."""
        return self.folder / f"{folder_name(training['model'])}-{training['parts']}.jsonl.xz"

    def _load(self, archive: Path) -> list[Record]:
        if archive not in self._read:
            try:
                lines = lzma.decompress(archive.read_bytes()).splitlines() if archive.exists() else []
            except lzma.LZMAError:
                raise HakgError(f"{archive} is damaged. Restore it, or delete it to train those runs.") from None
            self._read[archive] = [parse_record(line, archive) for line in lines]
        return self._read[archive]


def _question(training: dict[str, Any], measurement: dict[str, Any]) -> list[Any]:
    return [*(training[part] for part in IDENTITY), *question(measurement)]
