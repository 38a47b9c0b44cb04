"""A model's settings: its defaults, the profile's, and what `make tune` chose in results/<profile>/tuned.toml."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w

from hakg.protocol.settings import Scoring, Settings, SplitSettings
from hakg.support.atomic import write_atomically
from reproduce.adapters import Adapter
from reproduce.execution.locks import try_lock
from reproduce.identity.fingerprints import digest
from reproduce.profile import Profile, read_toml
from reproduce.runs import Data


class Choice(Settings):
    model: str
    dataset: str
    data: str  # the dataset's digest
    protocol: str
    validation: float  # NDCG@10
    trials: int
    settings: dict[str, Any]
    profile: dict[str, str] | None = None  # a hash of each untuned setting at that time; format 1 has none

    @property
    def subject(self) -> tuple[str, str, str]:
        return self.model, self.data, self.protocol

    def edited(self, untuned: dict[str, Any]) -> set[str]:
        """The settings that the profile or the adapter has changed since."""
        return {
            name for name, then in (self.profile or {}).items() if name in untuned and digest(untuned[name]) != then
        }


class _File(Settings):
    tuned: list[Choice] = []


def protocol_name(split: SplitSettings, scoring: Scoring) -> str:
    method = f"{split.method} {split.ratio:g}" if split.by_share else f"{split.method} {split.cut or ''}".strip()
    return f"split {method}, seed {split.seed}, {split.negatives} negatives, {scoring.ranking} ranking"


class Configuration:
    def __init__(self, profile: Profile, scoring: Scoring, results: Path) -> None:
        self.profile, self.scoring = profile, scoring
        self.file, self.lock = results / profile.name / "tuned.toml", results / "locks" / "tuned"

    def untuned(self, model: Adapter, data: Data) -> dict[str, Any]:
        shared = self.profile.shared if model.on_shared_loop else {}
        on_data = self.profile.on.get(data.dataset.name, {}).get(model.name, {})
        return model.defaults | shared | self.profile.settings.get(model.name, {}) | on_data

    def tuned(self, model: Adapter, data: Data, split: SplitSettings) -> dict[str, Any]:
        """A later edit of a setting outranks what was chosen for it."""
        untuned, choice = self.untuned(model, data), self.choice(model, data, split)
        if choice is None:
            return untuned
        return untuned | {
            name: choice.settings[name] for name in choice.settings.keys() & untuned.keys() - choice.edited(untuned)
        }

    def choice(self, model: Adapter, data: Data, split: SplitSettings) -> Choice | None:
        """What was tuned on this data, under this protocol if there is a choice for it."""
        fitting = [each for each in self._choices if (each.model, each.data) == (model.name, data.dataset.digest)]
        protocol = protocol_name(split, self.scoring)
        return max(fitting, key=lambda each: each.protocol == protocol, default=None)

    def add(self, choices: list[Choice]) -> None:
        """Choices for other models, data and protocols stay."""
        with ExitStack() as held:
            try_lock(held, self.lock, wait=True)
            merged = {choice.subject: choice.model_dump(exclude_none=True) for choice in (*self._read(), *choices)}
            heading = "# Chosen on validation by `make tune`. Delete an entry to go back to the profile.\n\n"
            write_atomically(self.file, (heading + tomli_w.dumps({"tuned": list(merged.values())})).encode())

    @cached_property
    def _choices(self) -> list[Choice]:
        return self._read()

    def _read(self) -> list[Choice]:
        return _File.checked(read_toml(self.file), str(self.file)).tuned if self.file.exists() else []
