"""Sampling the paths that join users to items."""

import threading

import numpy as np

from hakg.data.graph import Graph
from hakg.paths.walks import CHUNK, Adjacency, Tables, walk_block
from hakg.support.arrays import Floats, Ints
from hakg.support.rng import seed_of
from hakg.support.simd import LANES
from hakg.support.threads import in_threads

_TABLE_BYTES = 2 << 30  # across all threads


class PathSampler:
    """Draws simple paths with the frequencies of the paper's blind walks, never using the pair's own link."""

    def __init__(self, graph: Graph, paths: int = 15, length: int = 6) -> None:
        if length < 2:
            raise ValueError("A path that avoids the direct link has at least two links.")
        self.graph, self.paths, self.length = graph, paths, length
        chunk_starts = np.concatenate([[0], np.cumsum(-(-np.diff(graph.indptr) // CHUNK))])
        chunks = np.full(chunk_starts[-1] * CHUNK, graph.n_nodes, np.uint32)
        chunks[np.arange(len(graph.heads)) + (chunk_starts * CHUNK - graph.indptr)[graph.heads]] = graph.tails
        can_stand = np.zeros((length + 1, graph.n_nodes), bool)
        can_stand[length, : graph.n_users] = True
        for left in range(length, 1, -1):
            can_stand[left - 1, graph.tails[can_stand[left, graph.heads]]] = True
        most_links = int(np.diff(graph.indptr)[: graph.n_users].max())
        self._adjacency = Adjacency(graph.indptr, graph.tails, chunk_starts, chunks, can_stand, most_links)

    def sample(self, users: Ints, items: Ints, seed: int = 0, epoch: int = 0, hidden: Ints | None = None) -> Ints:
        """Pairs x paths x length link numbers, padded with -1; paths that were found come first.

        A pair's paths depend on (seed, epoch, user, item) only. The user's links to `hidden` items are hidden too.
        """
        offset = self.graph.item_offset
        paths = np.full((len(users), self.paths, self.length), -1, np.int32)
        rows = np.argsort(items, kind="stable")
        targets, starts = np.unique(items[rows].astype(np.int64) + offset, return_index=True)
        starts = np.append(starts, len(rows))
        pairs = rows, users.astype(np.int64), (items if hidden is None else hidden).astype(np.int64) + offset
        key, local = seed_of(seed, epoch), threading.local()
        reach_shape = self.length, self.graph.n_nodes + 1, LANES
        sums_shape = self.length - 2, len(self._adjacency.chunks) // CHUNK, LANES

        def walk(first: int) -> None:
            if not hasattr(local, "tables"):
                scratch = np.zeros(self.graph.n_nodes, bool), np.empty((3, self.graph.n_nodes + 1), np.int64)
                local.tables = Tables(_aligned_zeros(reach_shape), _aligned_zeros(sums_shape), *scratch)
            block = targets[first : first + LANES], starts[first : first + LANES + 1]
            walk_block(self._adjacency, local.tables, *block, *pairs, key, paths)

        most = max(1, int(_TABLE_BYTES // (4 * (np.prod(reach_shape) + np.prod(sums_shape)))))
        in_threads(walk, range(0, len(targets), LANES), most)
        return paths


def _aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Each row of LANES floats fills exactly one cache line."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + LANES, np.float32)
    skip = -buffer.ctypes.data % (4 * LANES) // 4
    return buffer[skip : skip + size].reshape(shape)
