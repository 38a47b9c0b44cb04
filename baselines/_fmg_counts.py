"""Counting a meta-path's simple instances between users and items, one user at a time."""

import numpy as np
from scipy import sparse

from hakg.data.graph import Graph
from hakg.support.arrays import Floats, Ints, binary_matrix
from hakg.support.compiled import kernel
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
    n_nodes, most = len(first_starts) - 1, nodes.shape[1]
    at_middle, at_end = np.zeros(len(last_starts) - 1, np.int64), np.zeros(n_nodes, np.int64)
    middles, reached = np.empty(len(at_middle) + 1, np.int64), np.empty(n_nodes + 1, np.int64)
    returning = np.zeros(n_nodes, np.int64)  # paths that would end on the item they left
    for user in range(start, stop):
        own, n_middles, n_reached = firsts[first_starts[user] : first_starts[user + 1]], 0, 0
        for near in own:
            for middle in seconds[second_starts[near] : second_starts[near + 1]]:
                if middle != user:
                    middles[n_middles] = middle
                    n_middles += at_middle[middle] == 0
                    at_middle[middle] += 1
                    returning[near] += 1
        for middle in middles[:n_middles]:
            for end in lasts[last_starts[middle] : last_starts[middle + 1]]:
                reached[n_reached] = end
                n_reached += at_end[end] == 0
                at_end[end] += at_middle[middle]
            at_middle[middle] = 0
        found = reached[:n_reached]
        keys = found - (at_end[found] - returning[found]) * n_nodes  # the larger count, then the lower number
        for slot, key in enumerate(keys if n_reached <= most else np.partition(keys, most - 1)[:most]):
            nodes[user, slot], counts[user, slot] = key % n_nodes, -(key // n_nodes)
        at_end[found], returning[own] = 0, 0
