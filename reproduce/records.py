"""The stored record of one run. docs/results-format.md describes the file."""

import json
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hakg.protocol.metrics import RANK_COLUMNS, Ranks
from hakg.protocol.recommender import FitLog
from hakg.support.errors import HakgError

FORMAT = 2


@dataclass(frozen=True, eq=False)
class Record:
    dataset: str
    training: dict[str, Any]
    measurement: dict[str, Any]
    log: FitLog
    result: dict[str, Any]
    seconds: dict[str, float]  # "training" in all, and "task"
    environment: dict[str, Any]  # hardware, device, threads, versions, date
    inputs: dict[str, str] | None = None  # the manifest; format 1 has none
    path: Path | None = None  # where it was read from, which is not stored

    @cached_property
    def ranks(self) -> Ranks:
        users, above, ties, competitors = (np.array(self.result[name], np.int64) for name in RANK_COLUMNS)
        lists = np.array(self.result["lists"]) if "lists" in self.result else None
        return Ranks(users, above, ties, competitors, self.result["listwise"], lists)

    @property
    def disturbed(self) -> bool:
        """Whether other programs shared the machine while a time was measured."""
        return self.environment.get("disturbed", False)

    @property
    def shipped(self) -> bool:
        return self.path is not None and self.path.suffix == ".xz"

    def to_bytes(self) -> bytes:
        own = {each.name: value for each in fields(self)[:-1] if (value := getattr(self, each.name)) is not None}
        stored = {"format": 1 if self.inputs is None else FORMAT} | own | {"log": asdict(self.log)}
        return json.dumps(stored, separators=(",", ":")).encode()


class DamagedRecord(HakgError):
    pass


def read_record(path: str | Path) -> Record:
    return parse_record(Path(path).read_bytes(), Path(path))


def parse_record(content: bytes, path: Path) -> Record:
    try:
        stored = json.loads(content)
        if (version := stored.pop("format")) not in (1, FORMAT):
            raise HakgError(f"{path} has record format {version}, and this release reads up to {FORMAT}. Upgrade hakg.")
        return Record(**stored | {"log": FitLog.from_dict(stored["log"]), "path": path})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedRecord(f"{path} is not a whole run record ({error}).") from None
