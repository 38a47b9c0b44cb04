"""What identifies a run. Runs that differ only in their task or scoring share one training."""

import re
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from hakg.data import derived
from hakg.data.card import coverage
from hakg.data.dataset import Dataset
from hakg.data.reading.named import NAMED
from hakg.protocol.digests import scoring_digest, training_digest
from hakg.protocol.parts import Split
from hakg.protocol.settings import Scoring, SplitSettings
from hakg.protocol.splits import make_split
from reproduce.adapter_files import ROOT
from reproduce.adapters import Adapter
from reproduce.identity.fingerprints import digest
from reproduce.identity.manifests import name_of

Task = Literal["score", "trial", "embeddings", "timing", "epoch", "subgraphs", "probe", "recommend", "explain"]
GraphKind = Literal["true", "shuffled", "none"]
ALONE = ("timing", "epoch", "subgraphs")  # tasks whose times are published
IDENTITY = ("model", "adapter", "parts", "seed", "machine", "timed")  # of a training, beside its settings


@dataclass(frozen=True)
class Data:
    """A dataset, or one made from it."""

    dataset: Dataset
    name: str  # in outputs, where two folders of one name must differ
    share: float = 1.0  # of its users
    graph: GraphKind = "true"
    filters: tuple[tuple[str, float], ...] = ()  # those that it was loaded with

    @property
    def title(self) -> str:
        """In figures and tables."""
        return NAMED[self.name].title if self.name == self.dataset.name and self.name in NAMED else self.name


@dataclass(frozen=True, eq=False)
class Run:
    model: Adapter
    data: Data
    split: SplitSettings
    settings: dict[str, Any]  # all of them, defaults included
    seed: int = 0
    task: Task = "score"
    scoring: Scoring = field(default_factory=Scoring)
    machine: str = ""  # hardware, device and threads, for the tasks that measure time
    profile: str = ""
    varied: tuple[str, ...] = ()  # the settings that make it a variant, such as an ablation
    details: dict[str, Any] = field(default_factory=dict)  # whatever else its task is told

    @cached_property
    def training(self) -> dict[str, Any]:
        """IDENTITY and the settings are all that the weights depend on, beside their inputs. The rest describes it."""
        file = self.model.file
        return {
            "model": self.model.name,
            "adapter": file and name_of(str(ROOT / Path(file)), file),
            "parts": _training_digest(self.data, self.split),
            "settings": self.settings,
            "seed": self.seed,
            "machine": self.machine,
            "timed": self.task if self.machine else "",
            "data": self.data.dataset.digest,
            "filters": dict(self.data.filters),
            "share": self.data.share,
            "graph": self.data.graph,
            "split": self.split.model_dump(exclude=set() if self.split.by_share else {"ratio"}),
            "profile": self.profile,
            "varied": list(self.varied),
        }

    @cached_property
    def measurement(self) -> dict[str, Any]:
        """Everything else that the record depends on."""
        held_out = _scoring_digest(self.data, self.split, self.scoring)
        return {"task": self.task, "scoring": self.scoring.model_dump(), "candidates": held_out} | (
            {"details": digest(self.details)} if self.details else {}
        )

    @cached_property
    def training_key(self) -> str:
        """Settings at their defaults are left out, so that a new one moves nothing. The store compares them all."""
        chosen = differing(self.settings, self.model.defaults)
        return digest([[self.training[part] for part in IDENTITY], {name: self.settings.get(name) for name in chosen}])

    @cached_property
    def key(self) -> tuple[str, str]:
        return self.training_key, digest(question(self.measurement))

    def other_settings(self, stored: dict[str, Any]) -> list[str]:
        """Those in which a stored run differs. One that did not exist then was at its default."""
        return differing(self.settings, self.model.defaults | stored)

    def __str__(self) -> str:
        details = [
            f"{self.data.share:.3g} of its users" if self.data.share < 1 else "",
            f"graph {self.data.graph}" if self.data.graph != "true" else "",
            f"ratio {self.split.ratio:g}" if self.split.by_share else "",
            f"seed {self.seed}" if self.seed else "",
            self.task if self.task != "score" else "",
        ]
        return ", ".join([f"{self.model.name} on {self.data.name}", *filter(None, details)])


def question(measurement: dict[str, Any]) -> list[str]:
    """What tells one measurement of a training from another."""
    return [measurement[part] for part in ("task", "candidates", "details") if part in measurement]


def folder_name(model: str) -> str:
    return re.sub(r"[^a-z0-9_-]+", "_", model.lower())[:60]


def differing(left: dict[str, Any], right: dict[str, Any]) -> list[str]:
    """As stored in JSON, where a tuple is a list."""
    unequal = (name for name in left.keys() | right.keys() if left.get(name, ...) != right.get(name, ...))
    return sorted(name for name in unequal if digest(left.get(name, "...")) != digest(right.get(name, "...")))


@lru_cache(maxsize=4)
def split_of(data: Data, settings: SplitSettings) -> Split:
    dataset = data.dataset if data.share == 1 else derived.user_share(data.dataset, data.share)
    if data.graph != "true":
        dataset = derived.shuffled_graph(dataset) if data.graph == "shuffled" else derived.without_attributes(dataset)
    return make_split(dataset, settings)


@cache
def split_facts(data: Data, settings: SplitSettings) -> dict[str, Any]:
    """What captions say of a split. It is kept when the split itself is not."""
    split = split_of(data, settings)
    repeated = 0 if split.repeated is None else split.repeated.nnz
    return coverage(split) | {"description": split.description, "repeated": repeated}


@cache
def _training_digest(data: Data, settings: SplitSettings) -> str:
    return training_digest(split_of(data, settings))


@cache
def _scoring_digest(data: Data, settings: SplitSettings, scoring: Scoring) -> str:
    return scoring_digest(split_of(data, settings), scoring)
