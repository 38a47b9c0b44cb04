"""The ways of finding paths that the paper compares: blind walks, breadth-first and depth-first search.

Each works on one pair, stops after `budget` links followed, and returns (paths found, links followed).
"""

import numpy as np
from numba import njit

from hakg.support.arrays import Ints
from hakg.support.compiled import kernel
from hakg.support.rng import STEP, below, keyed


@kernel(nogil=True)
def blind_walks(
    indptr: Ints, tails: Ints, user: int, target: int, wanted: int, length: int, budget: int
) -> tuple[int, int]:
    """Walk at random until `wanted` simple paths arrive. A walk is dropped as soon as it repeats a node."""
    nodes = np.empty(length + 1, np.int64)
    state, found, followed = keyed(np.uint64(user), target), 0, 0
    nodes[0] = user
    while found < wanted and followed < budget and indptr[user + 1] > indptr[user]:
        for step in range(length):
            state += STEP
            followed += 1
            node = tails[indptr[nodes[step]] + below(state, indptr[nodes[step] + 1] - indptr[nodes[step]])]
            if node == target:
                found += step > 0
                break
            if _contains(nodes, step + 1, node):
                break
            nodes[step + 1] = node
    return found, followed


@kernel(nogil=True)
def depth_first(indptr: Ints, tails: Ints, user: int, target: int, length: int, budget: int) -> tuple[int, int]:
    """Count every simple path of at most `length` links."""
    nodes, cursors = np.empty(length, np.int64), np.empty(length, np.int64)
    nodes[0], cursors[0] = user, indptr[user]
    depth, found, followed = 0, 0, 0
    while depth >= 0 and followed < budget:
        if cursors[depth] == indptr[nodes[depth] + 1]:
            depth -= 1
            continue
        node = tails[cursors[depth]]
        cursors[depth] += 1
        followed += 1
        if node == target:
            found += depth > 0
        elif depth + 1 < length and not _contains(nodes, depth + 1, node):
            depth += 1
            nodes[depth], cursors[depth] = node, indptr[node]
    return found, followed


@kernel(nogil=True)
def breadth_first(indptr: Ints, tails: Ints, user: int, target: int, length: int, budget: int) -> tuple[int, int]:
    """The same count, level by level. The queue holds up to `budget` partial paths."""
    ends, parents, depths = (
        np.empty(budget + 1, np.int32),
        np.empty(budget + 1, np.int32),
        np.empty(budget + 1, np.int8),
    )
    ends[0], parents[0], depths[0] = user, -1, 0
    head, size, found, followed = 0, 1, 0, 0
    while head < size and followed < budget:
        for link in range(indptr[ends[head]], min(indptr[ends[head] + 1], indptr[ends[head]] + budget - followed)):
            followed += 1
            if tails[link] == target:
                found += head > 0
            elif depths[head] + 1 < length:
                earlier = head
                while earlier >= 0 and ends[earlier] != tails[link]:
                    earlier = parents[earlier]
                if earlier < 0:
                    ends[size], parents[size], depths[size] = tails[link], head, depths[head] + 1
                    size += 1
        head += 1
    return found, followed


@kernel(nogil=True)
def search_size(indptr: Ints, tails: Ints, user: int, target: int, length: int, probes: int) -> float:
    """Knuth's unbiased estimate of the links that a complete search follows."""
    nodes = np.empty(length + 1, np.int64)
    state, total = keyed(np.uint64(user), target), 0.0
    nodes[0] = user
    for _ in range(probes):
        width = 1.0
        for step in range(length):
            degree = indptr[nodes[step] + 1] - indptr[nodes[step]]
            width *= degree
            total += width
            if degree == 0:
                break
            state += STEP
            nodes[step + 1] = tails[indptr[nodes[step]] + below(state, degree)]
            if nodes[step + 1] == target or _contains(nodes, step + 1, nodes[step + 1]):
                break
    return total / probes


@njit(inline="always")
def _contains(nodes: Ints, count: int, node: int) -> bool:
    seen = False
    for k in range(count):
        seen |= nodes[k] == node
    return seen
