"""Ranking metrics from stored ranks. A tie counts as the exact mean over its orderings."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hakg.support.arrays import Floats, Ints
from hakg.support.errors import HakgError

METRICS = {"hit": "Hit", "ndcg": "NDCG", "mrr": "MRR", "recall": "Recall", "precision": "Precision"}
MAX_CUTOFF = 100_000
RANK_COLUMNS = ("users", "above", "ties", "competitors")


def parse_metric(text: str) -> tuple[str, int]:
    """'Recall@20' gives ('recall', 20)."""
    match = re.fullmatch(r"([a-z]+)@([0-9]{1,9})", text.strip().lower())
    if not match or match[1] not in METRICS or not 1 <= int(match[2]) <= MAX_CUTOFF:
        raise HakgError(
            f"Unknown metric {text!r}. Write one of {', '.join(METRICS)}, then @ and a cut-off "
            f"from 1 to {MAX_CUTOFF:,}, as in recall@20."
        )
    return match[1], int(match[2])


@dataclass(frozen=True, eq=False)
class Ranks:
    """Where each held-out item landed, in order of user."""

    users: Ints
    above: Ints  # competitors with a higher score
    ties: Ints  # competitors with the same score
    competitors: Ints
    listwise: bool  # True: a user's held-out items share one list. False: each meets the negatives alone
    lists: Ints | None = None  # each evaluated user's best items, padded with -1

    @cached_property
    def evaluated(self) -> Ints:
        """The distinct users, in the order of `per_user`."""
        return np.unique(self.users)

    def with_misses(self, users: Ints) -> "Ranks":
        """With a further held-out item for each of these, which no list reaches."""
        order = np.argsort(everyone := np.append(self.users, users), kind="stable")
        added = ((self.above, MAX_CUTOFF), (self.ties, 0), (self.competitors, self.competitors.max()))
        above, ties, competitors = (np.append(column, np.full(len(users), value))[order] for column, value in added)
        return Ranks(everyone[order], above, ties, competitors, self.listwise, self.lists)

    def mean(self, metric: str) -> float:
        return float(self.per_user(metric).mean())

    def per_user(self, metric: str) -> Floats:
        """A metric such as 'ndcg@10' for each evaluated user."""
        name, cutoff = parse_metric(metric)
        if self.listwise and name in ("hit", "mrr"):
            return self._of_first_held_out(_gains(name, cutoff))
        cumulative = np.concatenate([[0], np.cumsum(_gains(name, cutoff))])
        first, last = np.minimum(self.above, cutoff), np.minimum(self.above + self.ties + 1, cutoff)
        totals: Any = np.bincount(self._rows, (cumulative[last] - cumulative[first]) / (self.ties + 1))
        counts = np.bincount(self._rows)
        if self.listwise and name == "ndcg":
            return totals / cumulative[np.minimum(counts, cutoff)]
        return totals if self.listwise and name == "precision" else totals / counts

    @cached_property
    def _rows(self) -> Ints:
        return np.searchsorted(self.evaluated, self.users)

    def _of_first_held_out(self, gains: Floats) -> Floats:
        """The expected gain at the best-placed held-out item, which lies in the user's first tie group."""
        starts = np.searchsorted(self.users, self.evaluated)
        above = np.minimum.reduceat(self.above, starts)
        in_group = self.above == above[self._rows]
        held_out = np.bincount(self._rows, in_group)
        size = np.maximum.reduceat(np.where(in_group, self.ties + 1, 0), starts)
        expected, not_yet = np.zeros(len(starts)), np.ones(len(starts))
        live = np.arange(len(starts))
        for place in range(len(gains)):
            live = live[(above[live] + place < len(gains)) & (not_yet[live] > 0)]
            if not len(live):
                break
            chance = held_out[live] / (size[live] - place)
            expected[live] += not_yet[live] * chance * gains[above[live] + place]
            not_yet[live] *= 1 - chance
        return expected


def _gains(name: str, cutoff: int) -> Floats:
    places = np.arange(1.0, cutoff + 1)
    if name == "ndcg":
        return 1 / np.log2(places + 1)
    if name == "mrr":
        return 1 / places
    return np.full(cutoff, 1 / cutoff if name == "precision" else 1.0)
