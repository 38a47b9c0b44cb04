"""From triples of text to the numbered, typed, one-directional knowledge graph."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hakg.data.dataset import ITEM, USER, Knowledge
from hakg.data.reading.directions import STORED_INVERSES, mirrored_links, stored_inverses
from hakg.data.reading.raw import UNTYPED, NodeNames, Triples
from hakg.data.reading.text import Column, Mask, column, equals, joined, numbered, places_in
from hakg.support.arrays import Ints, binary_matrix


def build_knowledge(
    triples: Triples | None,
    user_ids: Column,
    item_ids: Column,
    node_names: Sequence[NodeNames],
    shared_attributes_only: bool,
    set_aside: Counter[str],
) -> Knowledge:
    """Whatever is merged or dropped is counted in `set_aside`."""
    n_users, n_items = len(user_ids), len(item_ids)
    first_attribute = n_users + n_items
    if triples is None or not len(triples.heads):
        triples = Triples(*[column([])] * 5)
    ends, attribute_ids, id_texts, stated_types = _number_ends(triples, user_ids, item_ids)
    relations, relation_names = numbered(triples.relations)
    links = np.stack([ends[0], relations, ends[1]])  # 3 x triples

    def drop(unwanted: Mask, reason: str) -> None:
        nonlocal links
        set_aside[reason] += int(unwanted.sum())
        links = links[:, ~unwanted]

    drop((ends[0] < 0) | (ends[1] < 0), "triples naming a user or item with no interactions")
    links = _sorted(links)
    drop(_repeats(links), "repeated triples merged")
    drop(_joins_user_to_item(links, n_users, first_attribute), "triples between a user and an item")
    drop(stored_inverses(links, first_attribute), STORED_INVERSES)
    drop(mirrored_links(links), "triples also listed the other way round")
    if shared_attributes_only:
        drop(_has_unshared_attribute(links, n_users, first_attribute), "triples of attributes tied to a single item")

    names = relation_names.to_numpy(zero_copy_only=False)
    types = np.where(
        stated_types == UNTYPED, _inferred_types(links, names, first_attribute, len(stated_types)), stated_types
    )
    knowledge, kept_ids, merged = _renumber(links, names, attribute_ids, types, n_users, n_items)
    set_aside["repeated triples merged"] += merged
    ids = {"user": user_ids, "item": item_ids, "attribute": id_texts.take(kept_ids)}
    named = [_names_of(ids[kind], [known for known in node_names if known.kind == kind]) for kind in ids]
    node_ids, named_nodes = (joined(*texts).to_numpy(zero_copy_only=False) for texts in (ids.values(), named))
    return replace(knowledge, node_ids=node_ids, node_names=named_nodes)


def _names_of(ids: Column, known: Sequence[NodeNames]) -> Column:
    listed = joined(column([]), *(each.ids for each in known))
    names = joined(column([""]), *(each.names for each in known))
    return names.take(places_in(ids, listed) + 1)


def _number_ends(triples: Triples, user_ids: Column, item_ids: Column) -> tuple[Ints, Ints, Column, np.ndarray]:
    """The node at each end (2 x triples; -1 for an unknown user or item), then the attributes.

    Those are each one's place among the sorted ids, these ids, and each one's stated type.
    """
    ids, types = joined(triples.heads, triples.tails), joined(triples.head_types, triples.tail_types)
    is_user, is_item = equals(types, "user"), equals(types, "item")
    is_attribute = ~(is_user | is_item)
    nodes = np.empty(len(ids), np.int64)
    nodes[is_user] = places_in(ids.filter(is_user), user_ids)
    items = places_in(ids.filter(is_item), item_ids)
    nodes[is_item] = np.where(items < 0, -1, len(user_ids) + items)
    type_places, type_names = numbered(types.filter(is_attribute))
    id_places, id_names = numbered(ids.filter(is_attribute))
    keys, attributes = np.unique(type_places.astype(np.int64) * len(id_names) + id_places, return_inverse=True)
    nodes[is_attribute] = len(user_ids) + len(item_ids) + attributes
    attribute_types, attribute_ids = np.divmod(keys, max(1, len(id_names)))
    return nodes.reshape(2, -1), attribute_ids, id_names, type_names.to_numpy(zero_copy_only=False)[attribute_types]


def _sorted(links: Ints) -> Ints:
    heads, relations, tails = links
    return links[:, np.lexsort((tails, heads * (relations.max(initial=0) + 1) + relations))]


def _repeats(sorted_links: Ints) -> Mask:
    return np.count_nonzero(np.diff(sorted_links, axis=1, prepend=-1), axis=0) == 0


def _joins_user_to_item(links: Ints, n_users: int, first_attribute: int) -> Mask:
    """All of these go. One that matches a held-out pair reveals it, and dropping only those would mark the rest."""
    low, high = np.minimum(links[0], links[2]), np.maximum(links[0], links[2])
    return (low < n_users) & (high >= n_users) & (high < first_attribute)


def _has_unshared_attribute(links: Ints, first_item: int, first_attribute: int) -> Mask:
    low, high = np.minimum(links[0], links[2]), np.maximum(links[0], links[2])
    from_item = (low >= first_item) & (low < first_attribute)
    shape = high.max(initial=0) + 1, first_attribute
    unshared = binary_matrix(high[from_item], low[from_item], shape).getnnz(axis=1) < 2
    unshared[:first_attribute] = False
    return unshared[low] | unshared[high]


def _inferred_types(links: Ints, relation_names: np.ndarray, first_attribute: int, n_attributes: int) -> np.ndarray:
    """Each attribute's most frequent role: the tail of a relation, or its head. Ties go to tails, then by name."""
    heads, relations, tails = links
    as_tail = [f"{name} (attribute)" if name in ("user", "item") else name for name in relation_names]
    role_names = np.array([*as_tail, *(f"{name} (head)" for name in relation_names)], object)
    attributes = np.concatenate([tails, heads]) - first_attribute
    roles = np.concatenate([relations, relations + len(relation_names)])
    keys, counts = np.unique((attributes * len(role_names) + roles)[attributes >= 0], return_counts=True)
    attributes, roles = np.divmod(keys, max(1, len(role_names)))
    order = np.lexsort((-counts, attributes))
    best = order[np.diff(attributes[order], prepend=-1) > 0]
    types = np.full(n_attributes, UNTYPED, object)
    types[attributes[best]] = role_names[roles[best]]
    return types


def _renumber(
    links: Ints, relation_names: np.ndarray, ids: Ints, types: np.ndarray, n_users: int, n_items: int
) -> tuple[Knowledge, Ints, int]:
    """Number the attributes in use by type and id. Also returns their ids, and how many triples then are repeats."""
    first_attribute = n_users + n_items
    used = np.flatnonzero(np.bincount(links[::2].ravel(), minlength=first_attribute)[first_attribute:])
    type_places, type_names = pd.factorize(types[used], sort=True)
    _, firsts, places = np.unique(type_places * len(ids) + ids[used], return_index=True, return_inverse=True)
    nodes = np.arange(first_attribute + len(ids))
    nodes[first_attribute + used] = first_attribute + places
    kept_relations, relations = np.unique(links[1], return_inverse=True)
    links = _sorted(np.stack([nodes[links[0]], relations, nodes[links[2]]]))
    repeats = _repeats(links)
    heads, relations, tails = np.ascontiguousarray(links[:, ~repeats], np.int32)
    node_types = np.concatenate([np.repeat([USER, ITEM], [n_users, n_items]), ITEM + 1 + type_places[firsts]])
    names = tuple(relation_names[kept_relations])
    knowledge = Knowledge(heads, relations, tails, names, node_types, ("user", "item", *type_names))
    return knowledge, ids[used][firsts], int(repeats.sum())
