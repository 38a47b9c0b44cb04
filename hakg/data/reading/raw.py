"""What a reader finds, with ids still as text."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from hakg.data.reading.table import Table
from hakg.data.reading.text import Column, column, constant, joined, numbered, places_in
from hakg.data.reading.times import read_times
from hakg.support.arrays import Ints, binary_matrix

UNTYPED = ""  # an attribute that takes its type from its relations


@dataclass(frozen=True)
class Log:
    """Pairs of a user and an item, perhaps repeated."""

    users: Column
    items: Column
    times: np.ndarray | None = None
    parts: Ints | None = None

    @classmethod
    def of(cls, table: Table) -> Self:
        return cls(table["user"], table["item"], read_times(table))

    @classmethod
    def joining(cls, *logs: "Log", parts: Ints | None = None) -> Self:
        """Times are kept only if every log has them."""
        times = [log.times for log in logs if log.times is not None]
        users, items = joined(*(log.users for log in logs)), joined(*(log.items for log in logs))
        return cls(users, items, np.concatenate(times) if len(times) == len(logs) else None, parts)

    @classmethod
    def from_parts(cls, logs: Mapping[int, "Log"]) -> Self:
        """`logs` is keyed by TRAIN, VALIDATION or TEST."""
        return cls.joining(*logs.values(), parts=np.repeat(list(logs), [len(log.users) for log in logs.values()]))


@dataclass(frozen=True)
class Triples:
    """Each end's type is "user", "item", a kind of attribute, or UNTYPED."""

    origin: str
    heads: Column
    relations: Column
    tails: Column
    head_types: Column
    tail_types: Column

    @classmethod
    def of_items(cls, origin: str, facts: Iterable[tuple[str, str, str]], typed: bool = True) -> Self:
        """From (item, relation, attribute). If `typed`, each relation leads to attributes of its own type."""
        rows = list(facts)
        items, relations, attributes = (column([row[place] for row in rows]) for place in range(3))
        types = relations if typed else constant(UNTYPED, len(rows))
        return cls(origin, items, relations, attributes, constant("item", len(rows)), types)

    @classmethod
    def of_entities(cls, table: Table, items: Column, entities: Column) -> Self:
        """From triples over entities, where entities[k] is items[k]. Items that share an entity each get its links."""
        ends, names = numbered(joined(table["head"], table["tail"]))
        heads, tails = np.split(ends, 2)
        places = places_in(entities, names)
        linked = np.flatnonzero(places >= 0)
        plain = np.setdiff1d(np.arange(len(names)), places)
        ids, types = joined(names, items), joined(constant(UNTYPED, len(names)), constant("item", len(items)))
        stands_for = binary_matrix(
            np.concatenate([plain, places[linked]]),
            np.concatenate([plain, len(names) + linked]),
            (len(names), len(ids)),
        )
        rows, heads = stands_for[heads].nonzero()
        copies, tails = stands_for[tails[rows]].nonzero()
        heads, relations = heads[copies], table["relation"].take(rows[copies])
        return cls(table.origin, ids.take(heads), relations, ids.take(tails), types.take(heads), types.take(tails))


@dataclass(frozen=True)
class Negatives:
    """The fixed test negatives that a folder came with."""

    origin: str
    users: Column
    items: Column


@dataclass(frozen=True)
class RawData:
    log: Log
    triples: Triples | None = None
    negatives: Negatives | None = None
    set_aside: Counter[str] = field(default_factory=Counter)
    shared_attributes_only: bool = False  # drop attributes tied to fewer than two items
