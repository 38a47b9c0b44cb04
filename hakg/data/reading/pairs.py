"""Choosing the log's rows: one for each distinct pair, and only pairs that pass the filters."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from hakg.data.reading.text import Mask
from hakg.support.arrays import Ints
from hakg.support.errors import HakgError


@dataclass(frozen=True)
class Filters:
    min_rating: float | None = None
    core: int | None = None

    def __post_init__(self) -> None:
        if self.min_rating is not None and not (isinstance(self.min_rating, Real) and math.isfinite(self.min_rating)):
            raise HakgError(f"MIN_RATING must be a number, not {self.min_rating!r}.")
        if self.core is not None and not (isinstance(self.core, Integral) and self.core >= 1):
            raise HakgError(f"CORE must be a whole number of at least 1, not {self.core!r}.")


def last_rows(keys: Ints, precedence: list[np.ndarray]) -> tuple[Ints, Ints]:
    """The row that stands for each distinct key, in the keys' order, and each row's place among those.

    It is the greatest by the first array of `precedence`, then by the next.
    """
    order = np.argsort(keys)
    is_last = np.diff(keys[order], append=-1) != 0
    is_first = np.roll(is_last, 1)
    contested = order[~(is_first & is_last)]  # few, as a rule, so only these are sorted again
    ranking = [values[contested] for values in (*reversed(precedence), keys)]
    order[~(is_first & is_last)] = contested[np.lexsort(ranking)]
    places = np.empty(len(keys), np.int32)
    places[order] = np.cumsum(is_first, dtype=np.int32) - 1
    return order[is_last], places


def in_core(users: Ints, items: Ints, core: int) -> Mask:
    """The largest set of pairs in which every user and every item has `core` or more."""
    kept = np.ones(len(users), bool)
    sides = []
    for own in (users, items):
        degrees = np.bincount(own)
        sides.append((own, degrees, np.argsort(own, kind="stable"), np.cumsum(degrees) - degrees, degrees.copy()))
    # Each round looks only at the pairs of those who have just fallen short: a long chain takes many rounds.
    gone = np.flatnonzero((sides[0][1][users] < core) | (sides[1][1][items] < core))
    while len(gone):
        kept[gone] = False
        doomed = []
        for own, degrees, by_node, starts, sizes in sides:
            nodes, lost = np.unique(own[gone], return_counts=True)
            short = nodes[(degrees[nodes] >= core) & (degrees[nodes] - lost < core)]
            degrees[nodes] -= lost
            counts = sizes[short]
            doomed.append(
                by_node[np.repeat(starts[short] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
            )
        gone = np.unique(np.concatenate(doomed))
        gone = gone[kept[gone]]
    return kept


def dense(numbers: Ints) -> tuple[Ints, Ints]:
    """Small whole numbers renumbered in order without gaps, and those that occur."""
    occurs = np.bincount(numbers) > 0
    return (np.cumsum(occurs) - 1).astype(numbers.dtype)[numbers], np.flatnonzero(occurs)
