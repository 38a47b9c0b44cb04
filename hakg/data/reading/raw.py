"""What a reader finds, with ids still as text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from hakg.data.reading.text import Column
from hakg.data.reading.times import Times
from hakg.support.arrays import Floats, Ints

UNTYPED = ""  # an attribute that takes its type from its relations


@dataclass(frozen=True)
class Log:
    """Pairs of a user and an item, perhaps repeated."""

    users: Column
    items: Column
    times: Times | None = None
    ratings: Floats | None = None
    parts: Ints | None = None


@dataclass(frozen=True)
class Triples:
    """Each end's type is "user", "item", a kind of attribute, or UNTYPED."""

    heads: Column
    relations: Column
    tails: Column
    head_types: Column
    tail_types: Column


@dataclass(frozen=True)
class NodeNames:
    kind: str  # "user", "item" or "attribute"
    ids: Column
    names: Column


@dataclass(frozen=True)
class Negatives:
    """The fixed test negatives that a folder came with."""

    origin: str
    users: Column
    items: Column


@dataclass(frozen=True)
class Notes:
    """What the data card will say of the reading."""

    set_aside: Counter[str] = field(default_factory=Counter)
    assumed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RawData:
    log: Log
    triples: Triples | None = None
    negatives: Negatives | None = None
    names: Sequence[NodeNames] = ()
    notes: Notes = field(default_factory=Notes)
    title: str = ""
    shared_attributes_only: bool = False  # drop attributes tied to fewer than two items
