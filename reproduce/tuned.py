"""The settings that `make tune` chose, in results/<profile>/tuned.toml."""

from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock

from hakg.protocol.settings import Scoring, Settings, SplitSettings
from hakg.support.atomic import write_atomically
from reproduce.profile import read_toml


class Choice(Settings):
    model: str
    dataset: str
    data: str  # the dataset's digest
    protocol: str
    validation: float  # NDCG@10
    trials: int
    settings: dict[str, Any]

    @property
    def subject(self) -> tuple[str, str, str]:
        return self.model, self.data, self.protocol


class _File(Settings):
    tuned: list[Choice] = []


def protocol_name(split: SplitSettings, scoring: Scoring) -> str:
    method = f"ratio {split.ratio:g}" if split.method == "ratio" else split.method
    return f"split {method}, seed {split.seed}, {split.negatives} negatives, {scoring.ranking} ranking"


def read_choices(file: Path) -> list[Choice]:
    return _File.checked(read_toml(file), str(file)).tuned if file.exists() else []


def add_choices(file: Path, choices: list[Choice], lock: Path) -> None:
    """Choices for other models, data and protocols stay."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        merged = {choice.subject: choice.model_dump() for choice in (*read_choices(file), *choices)}
        heading = "# Chosen on validation by `make tune`. Delete an entry to go back to the profile.\n\n"
        write_atomically(file, (heading + tomli_w.dumps({"tuned": list(merged.values())})).encode())
