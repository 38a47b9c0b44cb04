"""From tables of triples, links and attributes to triples whose ends have types."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
import pyarrow.compute as pc

from hakg.data.reading.ids import refuse_damaged_ids, refuse_twins
from hakg.data.reading.layout import Attributes, Layout
from hakg.data.reading.raw import UNTYPED, Notes, Triples
from hakg.data.reading.table import Table, Unclear
from hakg.data.reading.text import Column, column, constant, equals, joined, matches, numbered, places_in
from hakg.support.arrays import binary_matrix
from hakg.support.errors import HakgError

Known = dict[str, Column]  # the distinct ids in the interactions, under "user" and "item"
AS_TEXT = "Ids are compared as text, so 7, 07 and 7.0 differ."


def stated_triples(table: Table, layout: Layout) -> Triples:
    """With the types that the table's columns or the layout state."""
    refuse_damaged_ids(table, "head")
    types = []
    for name in ("head_type", "tail_type"):
        stated = pc.utf8_lower(table.columns.get(name, constant(UNTYPED, len(table))))
        types.append(_own_types(stated, layout) if name in table.columns else stated)
    return with_relation_types(Triples(table["head"], table["relation"], table["tail"], *types), layout)


def with_relation_types(triples: Triples, layout: Layout) -> Triples:
    if not layout.types:
        return triples
    places = pc.index_in(pc.utf8_lower(triples.relations), column([name.lower() for name in layout.types]))
    heads, tails = (
        _own_types(pc.utf8_lower(column(end)), layout).take(places) for end in zip(*layout.types.values(), strict=True)
    )
    return replace(
        triples, head_types=pc.coalesce(heads, triples.head_types), tail_types=pc.coalesce(tails, triples.tail_types)
    )


def with_item_heads(triples: Triples, known: Known, origin: str) -> Triples:
    """Our own rule: a head with no type is an item where one has that id."""
    refuse_twins(pc.unique(triples.heads), known["item"], origin, "head and item")
    is_item = equals(triples.head_types, UNTYPED) & (places_in(triples.heads, known["item"]) >= 0)
    relations = pc.utf8_lower(triples.relations)  # like types, these are words and not ids
    return replace(triples, relations=relations, head_types=pc.if_else(is_item, "item", triples.head_types))


def through_links(triples: Triples, entities: Column, ids: Column, kinds: Column) -> Triples:
    """Where entities[k] is the user or item ids[k]. Items that share an entity each get its links."""
    ends, names = numbered(joined(triples.heads, triples.tails))
    types, type_names = numbered(joined(triples.head_types, triples.tail_types))
    linkable = matches(type_names, f"{UNTYPED}|user|item")
    # A node is an entity under one stated type. An id that is stated to be a user is never taken for an item.
    keys, ends = np.unique(types.astype(np.int64) * len(names) + ends, return_inverse=True)
    node_types, node_names = type_names.take(keys // len(names)), names.take(keys % len(names))
    places = places_in(entities, names)
    linked = np.flatnonzero(places >= 0)
    nodes, links = binary_matrix(places[linked], linked, (len(names), len(ids)))[keys % len(names)].nonzero()
    agrees = pc.equal(node_types.take(nodes), kinds.take(links)).to_numpy(zero_copy_only=False)
    fitting = linkable[keys[nodes] // len(names)] & (agrees | equals(node_types.take(nodes), UNTYPED))
    nodes, links = nodes[fitting], links[fitting]
    plain = np.setdiff1d(np.arange(len(keys)), nodes)
    # An entity with no link is no item of ours, whatever its id.
    node_types = pc.if_else(equals(node_types, "item"), UNTYPED, node_types)
    ids, types = joined(node_names, ids), joined(node_types, kinds)
    stands_for = binary_matrix(
        np.concatenate([plain, nodes]), np.concatenate([plain, len(keys) + links]), (len(keys), len(ids))
    )
    heads, tails = np.split(ends, 2)
    rows, heads = stands_for[heads].nonzero()
    copies, tails = stands_for[tails[rows]].nonzero()
    heads, relations = heads[copies], triples.relations.take(rows[copies])
    return Triples(ids.take(heads), relations, ids.take(tails), types.take(heads), types.take(tails))


def attribute_triples(table: Table, entry: Attributes) -> Triples:
    """Each relation leads to attributes of its own type."""
    owners, facts = table[entry.key], []
    for relation in entry.relations:
        cells, rows = table.columns[relation], np.arange(len(table))
        if entry.split:
            lists = pc.split_pattern(cells, entry.split)
            cells, rows = pc.utf8_trim_whitespace(lists.flatten()), pc.list_parent_indices(lists).to_numpy()
        filled = places_in(pc.utf8_lower(cells), pc.utf8_lower(column(["", *entry.missing]))) < 0
        facts.append((relation, rows[filled], cells.filter(filled)))
    for relation, names in entry.flags.items():
        for name in names:
            role = f"{name} flag"
            table.refuse(~matches(table[role], "0|1"), role, f"the {role} {{value}} is neither 1 nor 0")
            rows = np.flatnonzero(equals(table[role], "1"))
            facts.append((relation, rows, constant(name, len(rows))))
    relations = joined(*(constant(relation.lower(), len(rows)) for relation, rows, _ in facts))
    heads, tails = joined(*(owners.take(rows) for _, rows, _ in facts)), joined(*(cells for *_, cells in facts))
    return Triples(heads, relations, tails, constant(entry.key, len(heads)), relations)


def joined_triples(several: Sequence[Triples]) -> Triples | None:
    names = [field.name for field in fields(Triples)]
    return Triples(*(joined(*(getattr(each, name) for each in several)) for name in names)) if several else None


def check_keys(table: Table, kind: str, known: Known) -> Table:
    refuse_damaged_ids(table, kind)
    refuse_twins(table[kind], known[kind], table.origin, kind)
    return table


def check_links(table: Table, kind: str, known: Known, graph: Triples) -> None:
    check_keys(table, kind, known)
    for role, others, where in (
        (kind, known[kind], "interactions have"),
        ("entity", joined(graph.heads, graph.tails), "graph has"),
    ):
        if not (places_in(others, table[role]) >= 0).any():
            raise HakgError(
                f"{table.origin} links nothing. It has {role} ids such as {str(table[role][0])!r}, and the {where} "
                f"ids such as {str(others[0])!r}. {AS_TEXT}"
            )


def check_match(triples: Triples, known: Known, origin: str) -> None:
    """Stop at a graph that touches no item, unless it is one of users alone."""
    ids, types = joined(triples.heads, triples.tails), joined(triples.head_types, triples.tail_types)
    matched = {kind: places_in(ids.filter(equals(types, kind)), known[kind]) >= 0 for kind in known}
    if not len(ids) or matched["item"].any() or (matched["user"].any() and not len(matched["item"])):
        return
    kind = "user" if len(matched["user"]) and not len(matched["item"]) else "item"
    alike = types.filter((places_in(ids, known[kind]) >= 0) & ~matches(types, f"{UNTYPED}|user|item"))
    if len(alike) and not len(matched[kind]):
        raise Unclear(
            f"{origin}: no node has the type 'item', though ids of the type {str(alike[0])!r} match items. "
            f"Write 'item' in the type columns, or state item_type = \"{alike[0]}\" in dataset.toml."
        )
    raise HakgError(
        f"{origin}: the graph matches no {kind}. It has ids such as {str(ids[int(equals(types, kind).argmax())])!r}, "
        f"and the interactions have {kind}s such as {str(known[kind][0])!r}. {AS_TEXT}"
    )


def note_lookalikes(triples: Triples, known: Known, origin: str, notes: Notes) -> None:
    """Name each relation with an end that is read as attributes, though all its ids are those of users, or items."""
    relations, names = numbered(triples.relations)
    sizes = np.bincount(relations, minlength=len(names))
    for end, ids, open_to_doubt in (
        ("heads", triples.heads, ~matches(triples.head_types, "user|item")),
        ("tails", triples.tails, equals(triples.tail_types, UNTYPED)),
    ):
        for kind in known:
            alike = np.bincount(relations[open_to_doubt & (places_in(ids, known[kind]) >= 0)], minlength=len(names))
            if found := names.filter(alike == sizes).to_pylist():
                notes.assumed.append(
                    f"In {origin}, the {end} of {', '.join(map(repr, found[:5]))}{' and others' * (len(found) > 5)} "
                    f"are attributes, though {kind}s have the same ids; [types] in dataset.toml can make them {kind}s."
                )


def _own_types(types: Column, layout: Layout) -> Column:
    for own, theirs in (("item", layout.item_type), ("user", layout.user_type)):
        types = pc.if_else(equals(types, theirs.lower()), own, types)
    return types
