"""Assembling a batch of paths into subgraphs, in one compiled pass straight to index arrays."""

from typing import NamedTuple

import numpy as np
from numba import njit

from hakg.data.graph import Graph
from hakg.support.arrays import Ints
from hakg.support.compiled import kernel


class Subgraphs(NamedTuple):
    """A batch's subgraphs side by side. A node is one entity's copy in one subgraph; the user and item come first.

    A message depends on its sender and relation but not on its receiver, so links share messages. In the first
    layer all copies of an entity are alike, so messages are shared across subgraphs as well.
    """

    pair_starts: Ints  # pair -> its first node
    entities: Ints  # the batch's distinct graph nodes
    node_entities: Ints  # node -> place in `entities`
    link_starts: Ints  # node -> the first link on which it receives
    link_messages: Ints
    message_nodes: Ints
    message_relations: Ints  # from the receiver to the sender
    link_first_messages: Ints
    first_message_entities: Ints
    first_message_relations: Ints


def assemble(graph: Graph, users: Ints, items: Ints, paths: Ints) -> Subgraphs:
    """The union of each pair's paths, with every link in both directions. With no path it is {user, item}."""
    ends = users.astype(np.int64), items.astype(np.int64) + graph.item_offset
    return Subgraphs(*_assemble(graph.tails, graph.relations, graph.n_nodes, *ends, paths))


@njit(inline="always")
def _find_or_add(first: Ints, following: Ints, keys: Ints, owner: int, key: int, count: int) -> tuple[int, int]:
    """Look a key up in its owner's linked list, adding it as entry `count` if absent: (its entry, the new count)."""
    entry = first[owner]
    while entry >= 0:
        if keys[entry] == key:
            return entry, count
        entry = following[entry]
    keys[count], following[count], first[owner] = key, first[owner], count
    return count, count + 1


@kernel(nogil=True)
def _assemble(tails: Ints, relations: Ints, n_graph: int, users: Ints, items: Ints, paths: Ints) -> tuple[Ints, ...]:
    n_pairs, n_paths, length = paths.shape
    most = 2 * n_pairs * (n_paths * length + 1)
    pair_starts = np.empty(n_pairs + 1, np.int64)
    entities, node_entities, message_nodes, message_relations, message_firsts = np.empty((5, most), np.int64)
    first_entities, first_relations, link_starts, link_messages, link_keys = np.empty((5, most + 1), np.int64)
    node_link, link_next, node_message, message_next, entity_first, first_next, entity_node = np.empty(
        (7, most), np.int32
    )
    entity_of = np.full(n_graph, -1, np.int32)
    n_entities, n_nodes, n_messages, n_firsts, n_links = 0, 0, 0, 0, 0

    for pair in range(n_pairs):
        start = pair_starts[pair] = n_nodes
        pair_links = 0
        for path in range(-2, n_paths):  # two mock paths put the user and the item first
            previous = start
            for step in range(length if path >= 0 else 1):
                link = paths[pair, path, step] if path >= 0 else 0
                if link < 0:
                    break
                reached = tails[link] if path >= 0 else (users[pair] if path == -2 else items[pair])
                if entity_of[reached] < 0:
                    entity_of[reached], entities[n_entities] = n_entities, reached
                    entity_node[n_entities], entity_first[n_entities] = -1, -1
                    n_entities += 1
                entity = entity_of[reached]
                if entity_node[entity] < start:
                    entity_node[entity], node_entities[n_nodes] = n_nodes, entity
                    node_link[n_nodes], node_message[n_nodes] = -1, -1
                    n_nodes += 1
                node = int(entity_node[entity])
                for back in range(2 if path >= 0 else 0):
                    receiver, sender = (node, previous) if back else (previous, node)
                    relation, known = relations[link] ^ back, n_messages
                    message, n_messages = _find_or_add(
                        node_message, message_next, message_relations, sender, relation, n_messages
                    )
                    if n_messages > known:
                        first, n_firsts = _find_or_add(
                            entity_first, first_next, first_relations, node_entities[sender], relation, n_firsts
                        )
                        message_nodes[message], message_firsts[message] = sender, first
                        first_entities[first] = node_entities[sender]
                    _, pair_links = _find_or_add(node_link, link_next, link_keys, receiver, message, pair_links)
                previous = node
        for node in range(start, n_nodes):
            link_starts[node] = n_links
            entry = node_link[node]
            while entry >= 0:
                link_messages[n_links] = link_keys[entry]
                n_links += 1
                entry = link_next[entry]

    pair_starts[n_pairs], link_starts[n_nodes] = n_nodes, n_links
    return (
        pair_starts,
        entities[:n_entities].copy(),
        node_entities[:n_nodes].copy(),
        link_starts[: n_nodes + 1].copy(),
        link_messages[:n_links].copy(),
        message_nodes[:n_messages].copy(),
        message_relations[:n_messages].copy(),
        message_firsts[link_messages[:n_links]],
        first_entities[:n_firsts].copy(),
        first_relations[:n_firsts].copy(),
    )
