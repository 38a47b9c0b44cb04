"""The compiled guided walk.

Let h[0] be 1 at the item and 0 elsewhere, and h[t] be 1 at the item and elsewhere the mean of h[t - 1] over a
node's links: the chance that a blind walk reaches the item within t links. Stepping to w with probability
proportional to h[t - 1][w] draws exactly the blind walks that arrive.

Tables are built for LANES items at once. A node's links are padded to chunks of CHUNK and the running sum after
each chunk is kept, so a step is a binary search and one short scan, however many links a hub has.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel
from hakg.support.rng import STEP, keyed, uniform
from hakg.support.simd import load, splat, store

CHUNK = 8
# A walk that repeats a node is rejected. Each path found buys this many more tries, so a pair that has paths is rarely
# left short, and one that has none costs little. Positives are rejected more often, so a tight cap would mark them.
TRIES_PER_PATH = 5000
_MAX_WALKERS = 64


class Adjacency(NamedTuple):
    indptr: Ints
    tails: Ints
    chunk_starts: Ints  # node -> its first chunk
    chunks: Ints  # chunks x CHUNK neighbours, padded with one extra node whose h is always 0


class Tables(NamedTuple):
    """One thread's workspace."""

    reach: Floats  # length x (nodes + 1) x LANES: h[t]
    sums: Floats  # (length - 2) x chunks x LANES: running sums of h[t + 1] over each node's links


@kernel(nogil=True)
def walk_block(
    graph: Adjacency,
    tables: Tables,
    targets: Ints,
    starts: Ints,
    rows: Ints,
    users: Ints,
    hidden: Ints,
    seed: np.uint64,
    paths: Ints,
) -> None:
    """Fill paths[rows[starts[k] : starts[k + 1]]], the pairs whose item is node targets[k], for up to LANES items."""
    _fill_tables(graph, tables, targets)
    first_step = np.empty(np.max(np.diff(graph.indptr)), np.float32)
    work = np.empty((4 + 2 * paths.shape[2] + 1, _MAX_WALKERS), np.int64)
    draws = np.empty(_MAX_WALKERS, np.float32)
    for lane, target in enumerate(targets):
        for row in rows[starts[lane] : starts[lane + 1]]:
            state = keyed(keyed(seed, users[row]), target)
            _walk_pair(graph, tables, lane, users[row], target, hidden[row], state, first_step, work, draws, paths[row])


@kernel(nogil=True)
def _fill_tables(graph: Adjacency, tables: Tables, targets: Ints) -> None:
    indptr, tails, chunk_starts, chunks = graph
    for level in range(1, len(tables.reach)):
        reach = tables.reach[level]
        if level == 1:
            reach[:] = 0
            for lane, target in enumerate(targets):
                for node in tails[indptr[target] : indptr[target + 1]]:
                    reach[node, lane] += np.float32(1) / np.float32(indptr[node + 1] - indptr[node])
        else:
            previous, sums = tables.reach[level - 1], tables.sums[level - 2]
            for node in range(len(indptr) - 1):
                total = splat(0)
                for chunk in range(chunk_starts[node], chunk_starts[node + 1]):
                    part = load(previous, chunks[chunk, 0])
                    for slot in range(1, CHUNK):
                        part = part + load(previous, chunks[chunk, slot])
                    total = total + part
                    store(sums, chunk, total)
                store(reach, node, total * splat(np.float32(1) / np.float32(max(1, indptr[node + 1] - indptr[node]))))
        for lane, target in enumerate(targets):
            reach[target, lane] = 1


@njit(inline="always")
def _walk_pair(
    graph: Adjacency,
    tables: Tables,
    lane: int,
    user: int,
    target: int,
    hidden: int,
    state: np.uint64,
    first_step: Floats,
    work: Ints,
    draws: Floats,
    paths: Ints,
) -> None:
    """Walkers advance in lockstep, so that their cache misses overlap."""
    indptr, tails, chunk_starts, chunks = graph
    reach, sums = tables
    wanted, length = paths.shape
    alive, low, size, arrived = work[0], work[1], work[2], work[3]
    links, nodes = work[4 : 4 + length], work[4 + length :]

    degree, total = indptr[user + 1] - indptr[user], np.float32(0)
    for k in range(degree):
        node = tails[indptr[user] + k]
        total += reach[length - 1, node, lane] * np.float32((node != target) & (node != hidden))
        first_step[k] = total

    found, tries, attempt = 0, 0, 0
    while total > 0 and found < wanted and tries < (found + 1) * TRIES_PER_PATH:
        walkers = min(_MAX_WALKERS, (wanted - found) << min(attempt, 6))
        tries, attempt = tries + walkers, attempt + 1
        for walker in range(walkers):
            state += STEP
            draw, first, span = uniform(state) * total, 0, degree
            while span > 1:
                half = span >> 1
                first += half * (first_step[first + half - 1] <= draw)
                span -= half
            alive[walker], arrived[walker], links[0, walker] = walker, 0, indptr[user] + first
            nodes[0, walker], nodes[1, walker] = user, tails[indptr[user] + first]
        n_alive = walkers

        for step in range(1, length - 1):
            level, widest = length - 1 - step, 1
            for k in range(n_alive):
                node = nodes[step, alive[k]]
                low[k], size[k] = chunk_starts[node], chunk_starts[node + 1] - chunk_starts[node]
                state += STEP
                draws[k] = uniform(state) * sums[level - 1, low[k] + size[k] - 1, lane]
                widest = max(widest, size[k])
            while widest > 1:
                for k in range(n_alive):
                    half = size[k] >> 1
                    low[k] += half * (sums[level - 1, low[k] + half - (half > 0), lane] <= draws[k])
                    size[k] -= half
                widest -= widest >> 1
            survivors = 0
            for k in range(n_alive):
                walker, chunk = alive[k], low[k]
                node = nodes[step, walker]
                later = chunk > chunk_starts[node]
                before = sums[level - 1, chunk - later, lane] * np.float32(later)
                part, slot = np.float32(0), 0  # added in the table's order, so the two agree to the last bit
                for candidate in range(CHUNK - 1):
                    part += reach[level, chunks[chunk, candidate], lane]
                    slot += before + part <= draws[k]
                chosen = chunks[chunk, slot]
                links[step, walker] = indptr[node] + (chunk - chunk_starts[node]) * CHUNK + slot
                nodes[step + 1, walker] = chosen
                repeated = False
                for earlier in range(step + 1):
                    repeated |= nodes[earlier, walker] == chosen
                arrived[walker] = (step + 1) * (chosen == target)
                alive[survivors] = walker
                survivors += (chosen != target) & (not repeated)
            n_alive = survivors

        for walker in alive[:n_alive]:  # one link is left, and it leads to the item
            node = nodes[length - 1, walker]
            first, span = indptr[node], indptr[node + 1] - indptr[node]
            while span > 1:
                half = span >> 1
                first += half * (tails[first + half - 1] < target)
                span -= half
            while first + span < indptr[node + 1] and tails[first + span] == target:
                span += 1
            state += STEP
            links[length - 1, walker], arrived[walker] = first + int(uniform(state) * span), length

        for walker in range(walkers):
            if arrived[walker] and found < wanted:
                for step in range(arrived[walker]):
                    paths[found, step] = links[step, walker]
                found += 1
