"""Compiled draws of items that a user has not seen."""

import numpy as np
from numba import njit

from hakg.support.arrays import Ints
from hakg.support.compiled import kernel
from hakg.support.rng import STEP, below, keyed


@njit(inline="always")
def _nth_unseen(seen: Ints, n: int) -> int:
    """The n-th item missing from a sorted list. No rejection, so a full list cannot hang the draw."""
    first, size = 0, len(seen)
    if size == 0:
        return n
    while size > 1:
        half = size >> 1
        first += half * (seen[first + half] - (first + half) <= n)
        size -= half
    return n + first + (seen[first] - first <= n)


@kernel(nogil=True)
def independent_negatives(indptr: Ints, seen: Ints, n_items: int, users: Ints, count: int, seed: np.uint64) -> Ints:
    """Users x count uniform unseen items, which may repeat. Each user must have an unseen item."""
    drawn = np.empty((len(users), count), np.int64)
    state = keyed(seed, 0)
    for row, user in enumerate(users):
        own = seen[indptr[user] : indptr[user + 1]]
        for column in range(count):
            state += STEP
            drawn[row, column] = _nth_unseen(own, below(state, n_items - len(own)))
    return drawn


@kernel(nogil=True)
def distinct_negatives(
    indptr: Ints, seen: Ints, n_items: int, users: Ints, count: int, seed: np.uint64
) -> tuple[Ints, Ints]:
    """Up to `count` distinct unseen items for each user, by Floyd's algorithm: (row in `users`, item)."""
    rows, items = np.empty(len(users) * count, np.int64), np.empty(len(users) * count, np.int64)
    taken_by = np.full(n_items, -1)
    filled = 0
    for row, user in enumerate(users):
        own = seen[indptr[user] : indptr[user + 1]]
        unseen = n_items - len(own)
        state = keyed(seed, user)
        for top in range(max(0, unseen - count), unseen):
            state += STEP
            pick = below(state, top + 1)
            if taken_by[pick] == row:
                pick = top
            taken_by[pick] = row
            rows[filled], items[filled] = row, _nth_unseen(own, pick)
            filled += 1
    return rows[:filled], items[:filled]
