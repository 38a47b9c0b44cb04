"""The compiled guided walk.

Let h[0] be 1 at the item and 0 elsewhere, and h[t] be 1 at the item and elsewhere the mean of h[t - 1] over a
node's links: the chance that a blind walk reaches the item within t links. Stepping to w with probability
proportional to h[t - 1][w] draws exactly the blind walks that arrive.

Tables are built for LANES items at once, and h[t] only where a walk can stand with t links left: on a graph of users,
items and attributes that is one side of it. A node's links are padded to chunks of CHUNK and the running sum after each
chunk is kept, so a step is a binary search and one short scan, however many links a hub has.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel
from hakg.support.rng import STEP, keyed, uniform
from hakg.support.simd import LANES, at, load, splat, store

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
    can_stand: np.ndarray  # length x nodes: whether some user's walk can be there with t links left
    most_links: int  # of any user


class Tables(NamedTuple):
    """One thread's workspace. h[1] and h[2] are zero between blocks."""

    reach: Floats  # length x (nodes + 1) x LANES: h[t]
    sums: Floats  # (length - 2) x chunks x LANES: running sums of h[t + 1] over each node's links
    marks: np.ndarray  # one for each node, all False between uses
    lists: Ints  # 3 x nodes: where h[1], h[2] and the last h were filled in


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
    filled = _fill_tables(graph, tables, targets, users[rows[starts[0] : starts[-1]]])
    first_step, draws = np.empty(graph.most_links, np.float32), np.empty(_MAX_WALKERS, np.float32)
    work = np.empty((4 + 2 * paths.shape[2] + 1, _MAX_WALKERS), np.int64)
    for lane, target in enumerate(targets):
        own = rows[starts[lane] : starts[lane + 1]]
        _walk_to_item(graph, tables, lane, target, own, users, hidden, seed, first_step, work, draws, paths)
    for level in range(1, min(3, len(tables.reach))):
        for node in tables.lists[level - 1, : filled[level - 1]]:
            store(tables.reach, (level * tables.reach.shape[1] + node) * LANES, splat(0))
        for lane, target in enumerate(targets):
            tables.reach[level, target, lane] = 0


@njit
def _fill_tables(graph: Adjacency, tables: Tables, targets: Ints, users: Ints) -> tuple[int, int]:
    """h[1] and h[2] are zero far from the items, and the last h is needed only beside the users."""
    indptr, tails, reach, lists = graph.indptr, graph.tails, tables.reach, tables.lists
    near, further = _neighbours(graph, tables.marks, targets, 1, lists[0]), 0
    for lane, target in enumerate(targets):
        for node in tails[indptr[target] : indptr[target + 1]]:
            if graph.can_stand[1, node]:
                reach[1, node, lane] += np.float32(1) / np.float32(indptr[node + 1] - indptr[node])
    for level in range(1, len(reach)):
        if level == 2:
            further = _neighbours(graph, tables.marks, np.concatenate((lists[0, :near], targets)), 2, lists[1])
            _average(graph, tables, 2, lists[1, :further])
        elif level == len(reach) - 1 and level > 2:
            _average(graph, tables, level, lists[2, : _neighbours(graph, tables.marks, users, level, lists[2])])
        elif level > 2:
            _average(graph, tables, level, np.flatnonzero(graph.can_stand[level]))
        for lane, target in enumerate(targets):
            reach[level, target, lane] = 1
    return near, further


@njit
def _neighbours(graph: Adjacency, marks: np.ndarray, nodes: Ints, level: int, found: Ints) -> int:
    """Lists the distinct neighbours at which a walk can stand at this level, and counts them."""
    count = 0
    for node in nodes:
        for other in graph.tails[graph.indptr[node] : graph.indptr[node + 1]]:
            found[count] = other
            count += graph.can_stand[level, other] & ~marks[other]
            marks[other] = graph.can_stand[level, other]
    marks[found[:count]] = False
    return count


@njit
def _average(graph: Adjacency, tables: Tables, level: int, nodes: Ints) -> None:
    indptr, chunk_starts, chunks = graph.indptr, graph.chunk_starts, graph.chunks
    previous, reach, sums = tables.reach[level - 1], tables.reach[level], tables.sums[level - 2]
    for node in nodes:
        total = splat(0)
        for chunk in range(at(chunk_starts, node), at(chunk_starts, node + 1)):
            part = load(previous, LANES * at(chunks, chunk * CHUNK))
            for slot in range(1, CHUNK):
                part = part + load(previous, LANES * at(chunks, chunk * CHUNK + slot))
            total = total + part
            store(sums, LANES * chunk, total)
        store(
            reach, LANES * node, total * (np.float32(1) / np.float32(max(1, at(indptr, node + 1) - at(indptr, node))))
        )


@njit
def _walk_to_item(
    graph: Adjacency,
    tables: Tables,
    lane: int,
    target: int,
    rows: Ints,
    users: Ints,
    hidden: Ints,
    seed: np.uint64,
    first_step: Floats,
    work: Ints,
    draws: Floats,
    paths: Ints,
) -> None:
    """A pair's walkers advance in lockstep, so that their cache misses overlap."""
    indptr, tails, chunk_starts, chunks = graph.indptr, graph.tails, graph.chunk_starts, graph.chunks
    reach, sums, (_, wanted, length) = tables.reach, tables.sums, paths.shape
    alive, low, size, arrived = work[0], work[1], work[2], work[3]
    links, nodes = work[4 : 4 + length], work[4 + length :]
    for row in rows:
        user, state = users[row], keyed(keyed(seed, users[row]), target)
        first_link, degree, total = indptr[user], indptr[user + 1] - indptr[user], np.float32(0)
        top, barred = (length - 1) * reach.shape[1] * LANES + lane, hidden[row]
        for k in range(degree):
            node = at(tails, first_link + k)
            total += at(reach, top + node * LANES) * np.float32((node != target) & (node != barred))
            first_step[k] = total

        found, tries, attempt = 0, 0, 0
        while total > 0 and found < wanted and tries < (found + 1) * TRIES_PER_PATH:
            walkers = min(_MAX_WALKERS, (wanted - found) << min(attempt, 6))
            tries, attempt = tries + walkers, attempt + 1
            for walker in range(walkers):
                state += STEP
                draws[walker], low[walker] = uniform(state) * total, 0
            span = degree
            while span > 1:
                half = span >> 1
                for walker in range(walkers):
                    low[walker] += half * (at(first_step, low[walker] + half - 1) <= draws[walker])
                span -= half
            for walker in range(walkers):
                alive[walker], arrived[walker], links[0, walker] = walker, 0, first_link + low[walker]
                nodes[0, walker], nodes[1, walker] = user, at(tails, first_link + low[walker])
            n_alive = walkers

            for step in range(1, length - 1):
                level, widest = length - 1 - step, 1
                own_sums, own_reach = (level - 1) * sums.shape[1] * LANES + lane, level * reach.shape[1] * LANES + lane
                for k in range(n_alive):
                    node = at(nodes, step * _MAX_WALKERS + alive[k])
                    first, last = at(chunk_starts, node), at(chunk_starts, node + 1)
                    state += STEP
                    low[k], size[k], widest = first, last - first, max(widest, last - first)
                    draws[k] = uniform(state) * at(sums, own_sums + (last - 1) * LANES)
                while widest > 1:
                    for k in range(n_alive):
                        half = size[k] >> 1
                        low[k] += half * (at(sums, own_sums + (low[k] + half - (half > 0)) * LANES) <= draws[k])
                        size[k] -= half
                    widest -= widest >> 1
                survivors = 0
                for k in range(n_alive):
                    own, chunk = np.uint64(alive[k]), low[k]
                    node = nodes[step, own]
                    within = chunk - at(chunk_starts, node)
                    before = at(sums, own_sums + (chunk - (within > 0)) * LANES) * np.float32(within > 0)
                    part, slot = np.float32(0), 0  # added in the table's order, so the two agree to the last bit
                    for candidate in range(CHUNK - 1):
                        part += at(reach, own_reach + at(chunks, chunk * CHUNK + candidate) * LANES)
                        slot += before + part <= draws[k]
                    chosen, repeated = np.int64(at(chunks, chunk * CHUNK + slot)), False
                    links[step, own], nodes[step + 1, own] = at(indptr, node) + within * CHUNK + slot, chosen
                    for earlier in range(step + 1):
                        repeated |= nodes[earlier, own] == chosen
                    arrived[own], alive[np.uint64(survivors)] = (step + 1) * (chosen == target), own
                    survivors += (chosen != target) & (not repeated)
                n_alive = survivors

            for k in range(n_alive):  # one link is left, and it leads to the item
                node = nodes[length - 1, alive[k]]
                first, last = at(indptr, node), at(indptr, node + 1)
                span = last - first
                while span > 1:
                    half = span >> 1
                    first += half * (at(tails, first + half - 1) < target)
                    span -= half
                while first + span < last and at(tails, first + span) == target:
                    span += 1
                state += STEP
                links[length - 1, alive[k]], arrived[alive[k]] = first + int(uniform(state) * span), length

            for walker in range(walkers):
                if arrived[walker] and found < wanted:
                    for step in range(arrived[walker]):
                        paths[row, found, step] = links[step, walker]
                    found += 1
