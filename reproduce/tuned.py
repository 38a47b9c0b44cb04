"""A model's settings: its defaults, the profile's, and what `make tune` chose in results/<profile>/tuned.toml."""

import json
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w

from hakg.protocol.settings import BY_SHARE, Scoring, Settings, SplitSettings
from hakg.support.atomic import write_atomically
from reproduce.adapters import Adapter
from reproduce.execution.locks import try_lock
from reproduce.identity.fingerprints import digest
from reproduce.profile import Profile, Values, read_toml
from reproduce.runs import Data, Run, differing

UNTUNED, OTHER_PROTOCOL = "not tuned on this data", "tuned under another protocol"


class Choice(Settings):
    model: str  # or a variant's name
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


def variant_name(model: Adapter, variant: Values | None) -> str:
    """As in "hakg subgraph=false"."""
    return " ".join([model.name, *(f"{name}={json.dumps(value)}" for name, value in (variant or {}).items())])


def protocol_name(split: SplitSettings, scoring: Scoring) -> str:
    method = f"{split.method} {split.ratio:g}" if split.by_share else f"{split.method} {split.cut or ''}".strip()
    return f"split {method}, seed {split.seed}, {split.negatives} negatives, {scoring.ranking} ranking"


class Configuration:
    def __init__(self, profile: Profile, scoring: Scoring, results: Path) -> None:
        self.profile, self.scoring = profile, scoring
        self.file, self.lock = results / profile.name / "tuned.toml", results / "locks" / "tuned"

    def untuned(self, model: Adapter, data: Data, split: SplitSettings, variant: Values | None = None) -> Values:
        """A variant starts from all that was chosen for its model."""
        on_data = self.profile.on.get(data.dataset.name, {}).get(variant_name(model, variant), {})
        if variant:
            return self.tuned(model, data, split) | on_data | variant
        shared = self.profile.shared if model.on_shared_loop else {}
        given = shared | self.profile.settings.get(model.name, {}) | on_data
        chooses = model.tunes_itself and None in (model.defaults | given).values()
        return model.defaults | ({"validation_ranking": self.scoring.ranking} if chooses else {}) | given

    def tuned(self, model: Adapter, data: Data, split: SplitSettings, variant: Values | None = None) -> Values:
        """A later edit of a setting outranks what was chosen for it."""
        untuned, choice = self.untuned(model, data, split, variant), self.choice(model, data, split, variant)
        if choice is None:
            return untuned
        return untuned | {
            name: choice.settings[name] for name in choice.settings.keys() & untuned.keys() - choice.edited(untuned)
        }

    def variant_of(self, model: Adapter, data: Data, split: SplitSettings, changes: Values) -> Values:
        """Those of the changes that the adapter wants tuned apart, if they change anything."""
        usual = self.tuned(model, data, split)
        made = (each for each in model.tuned_apart if not differing(changes | each, changes))
        return next((each for each in made if differing(usual | each, usual)), {})

    def choice(self, model: Adapter, data: Data, split: SplitSettings, variant: Values | None = None) -> Choice | None:
        """What was tuned on this data, under this protocol if there is a choice for it."""
        subject, protocol = (variant_name(model, variant), data.dataset.digest), protocol_name(split, self.scoring)
        fitting = [each for each in self._choices if (each.model, each.data) == subject]
        return max(fitting, key=lambda each: each.protocol == protocol, default=None)

    def standing(self, run: Run) -> str:
        """What a reader should know of how its settings were chosen. Empty if on this data and protocol."""
        model, data, split, profile = run.model, run.data, run.split, self.profile
        variant = self.variant_of(
            model, data, split, {name: run.settings[name] for name in run.varied if name in run.settings}
        )
        if choice := self.choice(model, data, split, variant):
            if choice.profile is None:
                return "tuned by an earlier release, which outranks edits to the profile"
            if choice.edited(self.untuned(model, data, split, variant)):
                return "edited since they were tuned"
            return "" if choice.protocol == protocol_name(split, self.scoring) else OTHER_PROTOCOL
        dataset = data.dataset.name
        if model.tunes_itself and None in run.settings.values():
            return "" if run.settings.get("validation_ranking") == self.scoring.ranking else OTHER_PROTOCOL
        in_general = not variant and dataset in profile.tuned_on and model.name in profile.settings
        if not in_general and variant_name(model, variant) not in profile.on.get(dataset, {}):
            return UNTUNED
        # A model without epochs has no such setting, and was tuned as its neighbours in the profile were.
        entries = [run.settings] if model.on_shared_loop else profile.on.get(dataset, {}).values()
        ranking = "full" if any(each.get("validation_ranking") == "full" for each in entries) else "sampled"
        alike = split.method not in BY_SHARE and self.scoring.ranking == ranking and not data.filters
        return "" if alike else OTHER_PROTOCOL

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
