"""The interface that every model implements, and what it is given to learn from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from hakg.data.dataset import Knowledge
from hakg.data.graph import Graph, joint_graph
from hakg.protocol.settings import Range, Settings
from hakg.support.arrays import Floats, Ints
from hakg.support.errors import HakgError

ScoreFunction = Callable[[Ints, Ints], Floats]
Role = Literal["proposed", "baseline", "reference", "modern", "added"]
Progress = Callable[[str, int, int], None]  # stage, work done, work in all


def silent(stage: str, done: int, total: int) -> None:
    """The progress callback that shows nothing."""


def checked_scores(name: str, scores: object, shape: tuple[int, ...]) -> Floats:
    """A model's output as floats, or an error that names the model."""
    try:
        array = np.asarray(scores, np.float32 if getattr(scores, "dtype", None) == np.float32 else np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise HakgError(f"{name} must return its scores as a NumPy array of numbers: {error}") from None
    if array.shape != shape:
        raise HakgError(f"{name} returned scores of shape {array.shape}; one number per pair makes {shape}.")
    if np.isnan(array).any():
        raise HakgError(f"{name} returned NaN for {np.isnan(array).sum():,} of {array.size:,} pairs.")
    return array  # type: ignore[return-value]


class Validate(Protocol):
    def __call__(self, score: "ScoreFunction | Recommender", users: int | None = None) -> float:
        """Validation NDCG@10 of a scoring function, on all users or on a fixed sample of that many.

        A model in place of a function is ranked against the whole catalogue.
        """


@dataclass(frozen=True, eq=False)
class Train:
    """All that a model may see."""

    matrix: sparse.csr_matrix  # users x items, one at each training interaction
    knowledge: Knowledge
    validate: Validate
    seed: int = 0
    device: str = "cpu"
    checkpoints: Path | None = None  # a folder that outlives an interruption; None keeps nothing
    progress: Progress = silent
    times: sparse.csr_matrix | None = None  # in seconds, with the structure of `matrix`
    warm_items: Ints | None = None  # where whole items are held out: the others, which alone may serve as negatives

    @cached_property
    def graph(self) -> Graph:
        return joint_graph(self.matrix, self.knowledge)


class Reason(NamedTuple):
    """A path from a user to an item, in the numbers of `train.graph`."""

    weight: float  # the higher, the more it adds to the score
    nodes: Sequence[int]
    relations: Sequence[int]  # one fewer


@dataclass
class Epoch:
    validation: float  # NDCG@10
    loss: float
    pairs: int  # positives and negatives scored
    share: float  # of the training interactions: below 1 where steps are capped
    seconds: dict[str, float]  # by stage: "training", "sampling", "validation"


@dataclass
class FitLog:
    """What happened in `fit`. The shared loop fills it in; a model with its own loop may."""

    epochs: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0  # counted from 1; 0 for a model without epochs
    converged: bool = True  # False if the budget ended while validation was still improving
    engine: str = ""  # for a model that has several
    seconds: dict[str, float] = field(default_factory=dict)  # outside epochs: "setup", or "fit" without epochs
    chosen: dict[str, Any] = field(default_factory=dict)  # settings that the model chose on validation by itself

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "FitLog":
        return replace(cls(**fields), epochs=[Epoch(**epoch) for epoch in fields["epochs"]])


@contextmanager
def timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = perf_counter()
    try:
        yield
    finally:
        seconds[stage] = seconds.get(stage, 0.0) + perf_counter() - start


class Recommender(ABC):
    """A model. Subclasses give a `name` and implement `fit` and `score`; everything else is optional."""

    name: ClassVar[str]
    label: ClassVar[str] = ""  # in figures; the class's name if empty
    role: ClassVar[Role] = "added"
    personalised: ClassVar[bool] = True
    uses_graph: ClassVar[bool] = False  # if True, it joins table-graph-control
    on_shared_loop: ClassVar[bool] = False
    settings: Settings  # a subclass may narrow this to its own Settings, for type checkers
    Settings: ClassVar[type[Settings]] = Settings

    grid: ClassVar[dict[str, list[Any] | Range]] = {}  # setting -> values or a range, for tuning
    tuned_apart: ClassVar[list[dict[str, Any]]] = []  # changes to the settings after which the rest need tuning anew
    ablations: ClassVar[dict[str, dict[str, Any]]] = {}  # variant's name -> changed settings
    sweeps: ClassVar[dict[str, dict[str, list[Any]]]] = {}  # sweep's name -> one or two settings -> values

    def __init__(self, **settings: Any) -> None:
        self.settings = self.Settings.checked(settings, self.name)
        self.log = FitLog()

    @abstractmethod
    def fit(self, train: Train) -> None: ...

    @abstractmethod
    def score(self, users: Ints, items: Ints) -> Floats:
        """One score for each (users[k], items[k]); higher is better."""

    def score_all(self, users: Ints) -> Floats | None:
        """Users x items scores, where that is faster than scoring pair by pair."""
        return None

    def embeddings(self) -> tuple[Floats, Floats] | None:
        """One row for each user and one for each item, in the same space."""
        return None

    def parameter_count(self) -> int | None:
        """How many numbers it has learned."""
        return None

    def explain(self, user: int, item: int) -> list[Reason] | None:
        """The paths behind a pair's score, in any order."""
        return None


class RowRecommender(Recommender):
    """A model that scores a user's whole row at once. Subclasses implement `fit` and `score_all`."""

    @abstractmethod
    def score_all(self, users: Ints) -> Floats: ...

    def score(self, users: Ints, items: Ints) -> Floats:
        order = np.argsort(users, kind="stable")
        distinct, rows = np.unique(users[order], return_inverse=True)
        scores = np.empty(len(users))
        for first in range(0, len(distinct), 256):
            block = slice(*np.searchsorted(rows, [first, first + 256]))
            table = self.score_all(distinct[first : first + 256])
            scores[order[block]] = table[rows[block] - first, items[order[block]]]
        return scores
