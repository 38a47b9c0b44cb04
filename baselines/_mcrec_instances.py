"""A meta-path's instances whose consecutive nodes are most alike, by a best-first search with bounded work."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from hakg.data.graph import Graph
from hakg.ops.graph_ops import row_dots
from hakg.paths.metapaths import MetaPath, steps
from hakg.support.arrays import Floats, Ints, groups_of
from hakg.support.compiled import kernel
from hakg.support.threads import in_threads

# The search is exact below these, and a hub costs no more than they allow.
LINKS_PER_NODE = 256
LINKS_PER_PAIR = 4096
_PAIRS_PER_TASK = 16_384


class _Step(NamedTuple):
    """Each node's links, the most alike first."""

    starts: Ints
    nodes: Ints
    likeness: Floats


class InstanceFinder:
    def __init__(self, graph: Graph, metapaths: list[MetaPath], factors: Floats, count: int) -> None:
        self.item_offset, self.count = graph.item_offset, count
        unit = torch.nn.functional.normalize(torch.from_numpy(factors))
        self._steps = []
        for metapath in metapaths:
            *onward, last = steps(graph, metapath)
            if len(onward) == 1:  # a path of two links starts by standing still
                onward.insert(0, sparse.identity(graph.n_nodes, format="csr"))
            self._steps.append([_by_likeness(matrix, unit) for matrix in (*onward, last.T.tocsr())])

    def find(self, users: Ints, items: Ints, hidden: Ints) -> Ints:
        """Pairs x meta-paths x count x the two inner nodes, best first, padded with -1.

        In a path of two links the first inner node is the user. No path links the user to the item or to `hidden`.
        """
        found = np.full((len(users), len(self._steps), self.count, 2), -1, np.int32)
        rows = np.argsort(items, kind="stable")
        nodes = users.astype(np.int64), *(each.astype(np.int64) + self.item_offset for each in (items, hidden))

        def search(first: int) -> None:
            for metapath, own_steps in enumerate(self._steps):
                _search(*own_steps, rows[first : first + _PAIRS_PER_TASK], *nodes, metapath, found)

        in_threads(search, range(0, len(rows), _PAIRS_PER_TASK))
        return found


def _by_likeness(matrix: sparse.csr_matrix, unit: torch.Tensor) -> _Step:
    heads, tails = groups_of(matrix.indptr), matrix.indices.astype(np.int64)
    likeness = row_dots(unit, torch.from_numpy(heads), unit, torch.from_numpy(tails)).numpy()
    order = np.lexsort((-likeness, heads))
    return _Step(matrix.indptr.astype(np.int64), tails[order].astype(np.uint32), likeness[order])


@kernel(nogil=True)
def _search(
    first: _Step,
    second: _Step,
    last: _Step,
    rows: Ints,
    users: Ints,
    items: Ints,
    hidden: Ints,
    metapath: int,
    found: Ints,
) -> None:
    count, item = found.shape[2], -1
    to_item, best = np.full(len(first.starts), -np.inf, np.float32), np.empty(count, np.float32)
    for row in rows:
        if items[row] != item:
            if item >= 0:
                to_item[last.nodes[last.starts[item] : last.starts[item + 1]]] = -np.inf
            item = items[row]
            own = slice(last.starts[item], last.starts[item + 1])
            to_item[last.nodes[own]] = last.likeness[own]
        if last.starts[item] == last.starts[item + 1]:
            continue
        user, kept, budget, closest = users[row], found[row, metapath], LINKS_PER_PAIR, last.likeness[last.starts[item]]
        best[:] = -np.inf
        for link in range(first.starts[user], min(first.starts[user + 1], first.starts[user] + LINKS_PER_PAIR)):
            near, so_far = np.int64(first.nodes[link]), first.likeness[link]
            if budget <= 0 or so_far + 1 + closest <= best[-1]:
                break
            if near == item or near == hidden[row]:
                continue
            for onward in range(
                second.starts[near], min(second.starts[near + 1], second.starts[near] + LINKS_PER_NODE)
            ):
                far, partial = second.nodes[onward], so_far + second.likeness[onward]
                if partial + closest <= best[-1]:
                    break
                budget -= 1
                total = partial + to_item[far]
                if total > best[-1] and far != user and not (near == user and far == hidden[row]):
                    slot = count - 1
                    while slot > 0 and best[slot - 1] < total:
                        best[slot], kept[slot, 0], kept[slot, 1] = best[slot - 1], kept[slot - 1, 0], kept[slot - 1, 1]
                        slot -= 1
                    best[slot], kept[slot, 0], kept[slot, 1] = total, near, far
