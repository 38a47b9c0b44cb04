"""Datasets made from another: a share of its users, or its graph shuffled or removed."""

from dataclasses import replace
from typing import Any

import numpy as np

from hakg.data.dataset import ITEM, USER, Dataset, GivenSplit, Knowledge
from hakg.support.arrays import Ints
from hakg.support.errors import HakgError

SHUFFLE_ROUNDS = 30  # each offers every triple one swap


def user_share(dataset: Dataset, share: float, seed: int = 0) -> Dataset:
    """A seeded share of the users, with the whole catalogue and graph. A larger share holds every smaller one."""
    if not 0 < share <= 1:
        raise HakgError(f"A share of users must be above 0 and at most 1, not {share}.")
    kept = np.random.default_rng(seed).permutation(dataset.n_users) < max(1, round(share * dataset.n_users))
    graph, given, rows = dataset.knowledge, dataset.given_split, kept[dataset.users]
    nodes = np.concatenate([kept, np.ones(len(graph.node_types) - dataset.n_users, bool)])
    numbers = (np.cumsum(nodes) - 1).astype(np.int32)
    links = nodes[graph.heads] & nodes[graph.tails]
    if given is not None:
        repeated = _rows(given.repeated, kept)
        repeated = repeated if repeated is not None and repeated.nnz else None
        given = GivenSplit(given.parts[rows], _rows(given.negatives, kept), repeated)
    return replace(
        dataset,
        user_ids=dataset.user_ids[kept],
        users=numbers[dataset.users[rows]],
        items=dataset.items[rows],
        times=_rows(dataset.times, rows),
        seconds=_rows(dataset.seconds, rows),
        ratings=_rows(dataset.ratings, rows),
        knowledge=replace(
            graph,
            heads=numbers[graph.heads[links]],
            relations=graph.relations[links],
            tails=numbers[graph.tails[links]],
            node_types=graph.node_types[nodes],
            node_ids=_rows(graph.node_ids, nodes),
            node_names=_rows(graph.node_names, nodes),
        ),
        given_split=given,
    )


def without_attributes(dataset: Dataset) -> Dataset:
    """Only the interactions: no triples and no attribute nodes."""
    none = np.zeros(0, np.int32)
    node_types = np.repeat([USER, ITEM], [dataset.n_users, dataset.n_items])
    graph, nodes = dataset.knowledge, slice(len(node_types))
    ids, names = _rows(graph.node_ids, nodes), _rows(graph.node_names, nodes)
    return replace(dataset, knowledge=Knowledge(none, none, none, (), node_types, ("user", "item"), ids, names))


def shuffled_graph(dataset: Dataset, seed: int = 0) -> Dataset:
    """Swap tails among triples of one relation and one pair of types, so that every node keeps its degree."""
    graph, rng = dataset.knowledge, np.random.default_rng(seed)
    n_types = len(graph.type_names)
    kinds = (graph.relations.astype(np.int64) * n_types + graph.node_types[graph.heads]) * n_types
    kinds += graph.node_types[graph.tails]
    order = np.argsort(kinds, kind="stable")
    tails = graph.tails.copy()
    for rows in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        if len(rows) > 1:
            heads, same_relation = graph.heads[rows], graph.relations == graph.relations[rows[0]]
            same_relation[rows] = False
            # A swap may not mirror another triple.
            barred = _pair_keys(graph.heads[same_relation], tails[same_relation])
            tails[rows] = _swapped_tails(heads, tails[rows], np.sort(barred), rng)
    order = np.lexsort((tails, graph.relations, graph.heads))
    shuffled = replace(graph, heads=graph.heads[order], relations=graph.relations[order], tails=tails[order])
    return replace(dataset, knowledge=shuffled)


def _rows(values: Any, kept: np.ndarray | slice) -> Any:
    return None if values is None else values[kept]


def _swapped_tails(heads: Ints, tails: Ints, barred: Ints, rng: np.random.Generator) -> Ints:
    """Pair the links at random, and swap a pair's tails unless that gives a loop or a link that is already there."""
    for _ in range(SHUFFLE_ROUNDS):
        pairs = rng.permutation(len(heads))[: len(heads) // 2 * 2].reshape(2, -1)
        offered = tails[pairs[::-1]]
        keys = _pair_keys(heads[pairs], offered)
        distinct, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        free = (counts == 1) & ~_among(distinct, np.sort(_pair_keys(heads, tails))) & ~_among(distinct, barred)
        allowed = (free[places] & (heads[pairs] != offered)).all(axis=0)
        allowed &= rng.random(len(allowed)) < 0.9  # or two links would swap in every round and end as they began
        tails[pairs[:, allowed]] = offered[:, allowed]
    return tails


def _pair_keys(ends: Ints, other_ends: Ints) -> Ints:
    """One number for two nodes, whichever comes first."""
    return np.minimum(ends, other_ends).astype(np.int64) << 32 | np.maximum(ends, other_ends)


def _among(keys: Ints, sorted_keys: Ints) -> np.ndarray:
    return np.searchsorted(sorted_keys, keys, "right") > np.searchsorted(sorted_keys, keys, "left")
