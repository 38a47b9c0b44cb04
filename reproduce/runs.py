"""What identifies a run. Runs that differ only in their task or scoring share one training."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal

from hakg.data.dataset import Dataset
from hakg.protocol.settings import Scoring, SplitSettings
from reproduce.adapters import Adapter
from reproduce.sources import ROOT, digest, fingerprints

Task = Literal["score", "embeddings", "timing", "epoch", "subgraphs", "probe"]
GraphKind = Literal["true", "shuffled", "none"]
ALONE = ("timing", "epoch", "subgraphs")  # tasks whose times are published

_PROTOCOL = "hakg/protocol/evaluation.py"
_DERIVED = "hakg/data/derived.py"
_TASK_CODE = {
    "embeddings": "reproduce/tasks/user_clusters.py",
    "subgraphs": "reproduce/tasks/subgraph_times.py",
    "probe": "reproduce/tasks/probe.py",
}


@dataclass(frozen=True)
class Data:
    """A dataset, or one made from it."""

    dataset: Dataset
    share: float = 1.0  # of its users
    graph: GraphKind = "true"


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

    @cached_property
    def training(self) -> dict[str, Any]:
        """Everything that the trained weights depend on."""
        split = self.split.model_dump(exclude=set() if self.split.method == "ratio" else {"ratio"})
        return {
            "model": self.model.name,
            "data": self.data.dataset.digest,
            "share": self.data.share,
            "graph": self.data.graph,
            "split": split,
            "settings": self.settings,
            "seed": self.seed,
            "machine": self.machine,
            "timed": self.task if self.machine else "",
            "sources": self.model.sources | _sources(*self.support_files),
        }

    @property
    def support_files(self) -> tuple[str, ...]:
        return (_PROTOCOL,) if (self.data.share, self.data.graph) == (1, "true") else (_PROTOCOL, _DERIVED)

    @cached_property
    def measurement(self) -> dict[str, Any]:
        """Everything else that the record depends on."""
        own_code = {_TASK_CODE[self.task]: _sources(_TASK_CODE[self.task])} if self.task in _TASK_CODE else {}
        return {"task": self.task, "scoring": self.scoring.model_dump(), "sources": digest(own_code)}

    @cached_property
    def training_key(self) -> str:
        return digest(self.training)

    @cached_property
    def key(self) -> tuple[str, str]:
        return self.training_key, digest(self.measurement)

    def __str__(self) -> str:
        details = [
            f"{self.data.share:.3g} of its users" if self.data.share < 1 else "",
            f"graph {self.data.graph}" if self.data.graph != "true" else "",
            f"ratio {self.split.ratio:g}" if self.split.method == "ratio" else "",
            f"seed {self.seed}" if self.seed else "",
            self.task if self.task != "score" else "",
        ]
        return ", ".join([f"{self.model.name} on {self.data.dataset.name}", *filter(None, details)])


@cache
def _sources(*files: str) -> dict[str, str]:
    return fingerprints(*(ROOT / file for file in files))
