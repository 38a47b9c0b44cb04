"""Assembling a batch of paths into subgraphs, in one compiled pass straight to index arrays."""

from typing import Any, NamedTuple

import numpy as np

from hakg.data.graph import Graph
from hakg.support.arrays import Ints
from hakg.support.compiled import kernel
from hakg.support.simd import at


class Subgraphs(NamedTuple):
    """A batch's subgraphs side by side, as arrays or tensors.

    A node is one entity's copy in one subgraph. A subgraph's first two nodes are its user and its item.
    """

    pair_starts: Any  # pair -> its first node
    entities: Any  # the batch's distinct graph nodes
    node_entities: Any  # node -> place in `entities`
    link_starts: Any  # node -> the first link on which it receives
    senders: Any  # link -> node
    relations: Any  # link -> the relation from its receiver to its sender


def assemble(graph: Graph, users: Ints, items: Ints, paths: Ints) -> Subgraphs:
    """The union of each pair's paths, with every link in both directions. With no path it is {user, item}."""
    ends = np.column_stack([users, items + graph.item_offset]).astype(np.int64)
    return Subgraphs(*_assemble(graph.tails, graph.relations, graph.n_nodes, ends, np.ascontiguousarray(paths)))


def padded(subgraphs: Subgraphs) -> Subgraphs:
    """With one more subgraph, of no meaning, that rounds every length up. Batches then come in few shapes."""
    pair_starts, entities, node_entities, link_starts, senders, relations = subgraphs
    n_entities, n_nodes, n_links = (_rounded_up(len(each)) for each in (entities, node_entities, senders))
    spare = np.arange(len(node_entities), n_nodes)
    return Subgraphs(
        np.append(pair_starts, n_nodes),
        np.resize(entities, n_entities),
        np.resize(node_entities, n_nodes),
        np.append(link_starts[:-1], np.linspace(len(senders), n_links, len(spare) + 1).round().astype(np.int64)),
        np.append(senders, np.resize(spare, n_links - len(senders))),
        np.resize(relations, n_links),
    )


def _rounded_up(length: int) -> int:
    """By at least two, and at most about an eighth."""
    step = 1 << max(1, length.bit_length() - 4)
    return (length + 1) // step * step + step


@kernel(nogil=True)
def _assemble(tails: Ints, relations: Ints, n_graph: int, ends: Ints, paths: Ints) -> tuple[Ints, ...]:
    n_pairs, n_paths, length = paths.shape
    slots = n_paths * length
    most = n_pairs * (slots + 2)
    pair_starts, link_starts = np.empty(n_pairs + 1, np.int64), np.empty(most + 2, np.int64)
    entities, node_entities = np.empty(most + 1, np.int64), np.empty(most + 1, np.int64)
    senders, kinds = np.empty(2 * most, np.int64), np.empty(2 * most, np.int64)
    entity_of, node_of = np.full(n_graph, -1, np.int32), np.full(n_graph, -1, np.int32)
    reached, stated, edges = np.empty(slots + 2, np.int64), np.empty(slots, np.int64), np.empty(slots, np.int64)
    is_new, cursors = np.empty(slots + 2, np.bool_), np.empty(slots + 2, np.int64)
    n_entities, n_nodes, n_links = 0, 0, 0

    for pair in range(n_pairs):
        # Loops without branches, so that their cache misses overlap. A slot past a path's end names the item again.
        start = pair_starts[pair] = n_nodes
        reached[0], reached[1] = ends[pair]
        for slot in range(slots):
            link = at(paths, pair * slots + slot)
            reached[2 + slot] = at(tails, link) if link >= 0 else reached[1]
            stated[slot] = at(relations, link) if link >= 0 else -1
        for slot in range(slots + 2):
            vertex = np.uint64(reached[slot])
            unseen, is_new[slot] = entity_of[vertex] < 0, node_of[vertex] < start
            entity_of[vertex], entities[n_entities] = n_entities if unseen else entity_of[vertex], vertex
            node_of[vertex], node_entities[n_nodes] = n_nodes if is_new[slot] else node_of[vertex], entity_of[vertex]
            reached[slot] = node_of[vertex] - start
            n_entities, n_nodes = n_entities + unseen, n_nodes + is_new[slot]

        n_edges = 0
        cursors[: n_nodes - start] = 0
        for path in range(n_paths):
            previous, was_new = 0, False
            for slot in range(path * length, (path + 1) * length):
                node, relation = at(reached, 2 + slot), at(stated, slot)
                if relation < 0:
                    break
                edge = min(previous, node) << 48 | max(previous, node) << 32 | (relation ^ (node < previous))
                known = False
                for other in range(0 if was_new or is_new[2 + slot] else n_edges):  # only old nodes have old links
                    known |= at(edges, other) == edge
                if not known:
                    edges[n_edges], n_edges = edge, n_edges + 1
                    cursors[previous] += 1
                    cursors[node] += 1
                previous, was_new = node, is_new[2 + slot]

        for node in range(n_nodes - start):
            link_starts[start + node], cursors[node], n_links = n_links, n_links, n_links + cursors[node]
        for k in range(n_edges):
            low, high, relation = edges[k] >> 48, edges[k] >> 32 & 0xFFFF, edges[k] & 0xFFFFFFFF
            for receiver, sender, kind in ((low, high, relation), (high, low, relation ^ 1)):
                place = np.uint64(at(cursors, receiver))
                senders[place], kinds[place] = start + sender, kind
                cursors[receiver] += 1

    pair_starts[n_pairs], link_starts[n_nodes] = n_nodes, n_links
    nodes = entities[:n_entities], node_entities[:n_nodes], link_starts[: n_nodes + 1]
    return pair_starts, nodes[0], nodes[1], nodes[2], senders[:n_links], kinds[:n_links]
