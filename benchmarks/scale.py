"""Paths for every positive of a generated graph the size of KGAT's Last-FM."""

from collections.abc import Iterator

import numpy as np

from benchmarks.measure import Row, seconds
from hakg.data.dataset import Knowledge
from hakg.data.graph import joint_graph
from hakg.paths.sampler import PathSampler
from hakg.support.arrays import Ints, binary_matrix
from reproduce.execution.machine import peak_memory

USERS, ITEMS, ATTRIBUTES, INTERACTIONS, TRIPLES = 24_000, 48_000, 58_000, 3_000_000, 460_000
_WINDOW = 500_000


def large_graph() -> Iterator[Row]:
    rng = np.random.default_rng(0)

    def skewed(count: int, left: int, right: int) -> tuple[Ints, Ints]:
        """Distinct pairs whose ends have Zipf-like degrees."""
        weights = [1 / (rng.permutation(size) + 20.0) ** 0.8 for size in (left, right)]
        ends = [rng.choice(len(each), 2 * count, p=each / each.sum()) for each in weights]
        return np.divmod(np.sort(rng.permutation(np.unique(ends[0] * right + ends[1]))[:count]), right)

    items, users = skewed(INTERACTIONS, ITEMS, USERS)
    heads, tails = skewed(TRIPLES, ITEMS, ATTRIBUTES)
    types = np.repeat([0, 1, 2], [USERS, ITEMS, ATTRIBUTES])
    knowledge = Knowledge(
        USERS + heads, tails % 9, USERS + ITEMS + tails, tuple("abcdefghi"), types, ("user", "item", "other")
    )
    sampler = PathSampler(joint_graph(binary_matrix(users, items, (USERS, ITEMS)), knowledge))
    windows = [slice(first, first + _WINDOW) for first in range(0, len(users), _WINDOW)]
    spent = sum(seconds(sampler.sample, users[window], items[window]) for window in windows)
    remark = f"target: under 10 min; this process has peaked at {peak_memory() / 1e9:.1f} GB"
    yield Row(f"Paths for {len(users):,} positives", spent, remark=remark)
