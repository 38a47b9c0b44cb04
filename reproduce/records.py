"""The stored record of one run. docs/results-format.md describes the file."""

import json
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hakg.protocol.metrics import Ranks
from hakg.protocol.recommender import FitLog
from hakg.support.errors import HakgError

FORMAT = 1
_RANK_COLUMNS = ("users", "above", "ties", "competitors")


@dataclass(frozen=True, eq=False)
class Record:
    dataset: str
    training: dict[str, Any]
    measurement: dict[str, Any]
    log: FitLog
    result: dict[str, Any]
    seconds: dict[str, float]  # "training" in all, and "task"
    environment: dict[str, Any]  # hardware, device, threads, versions, date

    @cached_property
    def ranks(self) -> Ranks:
        users, above, ties, competitors = (np.array(self.result[name], np.int64) for name in _RANK_COLUMNS)
        return Ranks(users, above, ties, competitors, self.result["listwise"])

    @property
    def disturbed(self) -> bool:
        """Whether other programs shared the machine while a time was measured."""
        return self.environment.get("disturbed", False)

    def to_bytes(self) -> bytes:
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return json.dumps({"format": FORMAT} | own | {"log": asdict(self.log)}).encode()


class DamagedRecord(HakgError):
    pass


def ranks_as_result(ranks: Ranks) -> dict[str, Any]:
    return {name: getattr(ranks, name).tolist() for name in _RANK_COLUMNS} | {"listwise": ranks.listwise}


def read_record(path: str | Path) -> Record:
    try:
        stored = json.loads(Path(path).read_bytes())
        if (version := stored.pop("format")) != FORMAT:
            raise HakgError(
                f"{path} has record format {version}, and this release reads format {FORMAT}. Upgrade hakg."
            )
        return Record(**stored | {"log": FitLog.from_dict(stored["log"])})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedRecord(f"{path} is not a whole run record ({error}).") from None
