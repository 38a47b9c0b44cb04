"""Counting a meta-path's simple instances between users and items, sixteen users at a time."""

import numpy as np
from scipy import sparse

from hakg.data.graph import Graph
from hakg.support.arrays import Floats, Ints, binary_matrix
from hakg.support.compiled import kernel
from hakg.support.simd import LANES, above, accumulate, at, load, splat, store, total
from hakg.support.threads import in_threads

_USERS_PER_TASK = 256


def top_counts(graph: Graph, links: list[sparse.csr_matrix], most: int) -> sparse.csr_matrix:
    """Users x items: each user's `most` largest counts of simple paths along two links, or along three.

    The last of three links must be the second reversed. Simple paths cannot use the pair's own link.
    """
    if len(links) == 2:  # a path of two links starts by standing still
        links = [sparse.identity(graph.n_nodes, format="csr"), *links]
    most, n_users = min(most, graph.n_items), graph.n_users
    nodes, counts = np.full((n_users, most), graph.item_offset, np.int32), np.zeros((n_users, most), np.float32)
    lists = [array.astype(np.int64) for matrix in links for array in (matrix.indptr, matrix.indices)]

    def count(start: int) -> None:
        _count(*lists, start, min(n_users, start + _USERS_PER_TASK), nodes, counts)

    in_threads(count, range(0, n_users, _USERS_PER_TASK))
    nodes -= graph.item_offset
    result = sparse.csr_matrix((counts.ravel(), nodes.ravel(), np.arange(n_users + 1) * most), (n_users, graph.n_items))
    result.eliminate_zeros()
    return result


def in_parallel(left: sparse.csr_matrix, right: sparse.csr_matrix) -> sparse.csr_matrix:
    """Links to a new node for each pair of attributes, so that two items share the product of the branches' counts."""
    items, left_ends = left.nonzero()
    pairs, right_ends = right[items].nonzero()
    n_nodes = left.shape[0]
    kinds, columns = np.unique(left_ends[pairs].astype(np.int64) * n_nodes + right_ends, return_inverse=True)
    return binary_matrix(items[pairs], n_nodes + columns, (n_nodes, n_nodes + len(kinds)))


@kernel(nogil=True)
def _count(
    first_starts: Ints,
    firsts: Ints,
    second_starts: Ints,
    seconds: Ints,
    last_starts: Ints,
    lasts: Ints,
    start: int,
    stop: int,
    nodes: Ints,
    counts: Floats,
) -> None:
    """Each user has a lane. Users of one block mostly reach the same nodes, whose links are then followed once."""
    n_nodes, most = len(first_starts) - 1, nodes.shape[1]
    at_middle, at_end = np.zeros((len(last_starts) - 1, LANES), np.float32), np.zeros((n_nodes, LANES), np.float32)
    has_middle, has_end = np.zeros(len(at_middle), np.bool_), np.zeros(n_nodes, np.bool_)
    middles, ends = np.empty(len(at_middle) + 1, np.int64), np.empty(n_nodes + 1, np.int64)
    best, held, floors = np.empty((LANES, 2 * most), np.int64), np.zeros(LANES, np.int64), np.empty(LANES, np.float32)
    for first_user in range(start, stop, LANES):
        users, n_middles, n_ends = range(first_user, min(stop, first_user + LANES)), 0, 0
        for lane, user in enumerate(users):
            for near in firsts[first_starts[user] : first_starts[user + 1]]:
                for middle in seconds[second_starts[near] : second_starts[near + 1]]:
                    if middle != user:
                        middles[n_middles], n_middles = middle, n_middles + (not has_middle[middle])
                        has_middle[middle] = True
                        at_middle[middle, lane] += 1
                        at_end[near, lane] -= near != user  # the path that would end on the item that it left
        for middle in middles[:n_middles]:
            arriving = load(at_middle, middle * LANES)
            for link in range(last_starts[middle], last_starts[middle + 1]):
                end = np.uint64(at(lasts, link))
                ends[np.uint64(n_ends)], n_ends = end, n_ends + (not has_end[end])
                has_end[end] = True
                accumulate(at_end, np.int64(end) * LANES, arriving)
            store(at_middle, middle * LANES, splat(0))
            has_middle[middle] = False

        held[:], floors[:] = 0, 0.5  # a count at or under its lane's floor cannot be among the largest
        for end in np.sort(ends[:n_ends]) if 8 * n_ends < n_nodes else np.flatnonzero(has_end):
            for lane in range(LANES if total(above(load(at_end, end * LANES), load(floors, 0), 1, 0)) else 0):
                if at_end[end, lane] > floors[lane]:
                    best[lane, held[lane]] = end - np.int64(at_end[end, lane]) * n_nodes  # larger count, lower number
                    held[lane] += 1
                    if held[lane] == 2 * most:
                        best[lane], held[lane] = np.partition(best[lane], most - 1), most
                        floors[lane] = -(best[lane, most - 1] // n_nodes)
            store(at_end, end * LANES, splat(0))
            has_end[end] = False
        for lane, user in enumerate(users):
            keys = best[lane, : held[lane]]
            for slot, key in enumerate(keys if len(keys) <= most else np.partition(keys, most - 1)[:most]):
                nodes[user, slot], counts[user, slot] = key % n_nodes, -(key // n_nodes)
