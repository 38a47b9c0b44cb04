"""Our own format: interactions.csv and an optional triples.csv."""

from pathlib import Path

import pyarrow.compute as pc

from hakg.data.reading.delimited import read_table
from hakg.data.reading.folders import find, require
from hakg.data.reading.raw import UNTYPED, Log, RawData, Triples
from hakg.data.reading.table import Table
from hakg.data.reading.text import Column, constant, equals, places_in

INTERACTION_FILES = ("interactions.csv", "interactions.tsv")
INTERACTION_COLUMNS = ("user", "item"), ("timestamp",)  # required, optional
TRIPLE_COLUMNS = ("head", "relation", "tail"), ("head_type", "tail_type")


def read(folder: Path) -> RawData:
    interactions = read_table(require(folder, *INTERACTION_FILES), *INTERACTION_COLUMNS)
    path = find(folder, "triples.csv", "triples.tsv")
    return from_tables(interactions, read_table(path, *TRIPLE_COLUMNS) if path else None)


def from_tables(interactions: Table, triples: Table | None) -> RawData:
    log = Log.of(interactions)
    if triples is None:
        return RawData(log)
    heads, head_types, tail_types = triples["head"], _types(triples, "head_type"), _types(triples, "tail_type")
    is_item = equals(head_types, UNTYPED) & (places_in(heads, log.items.unique()) >= 0)
    head_types = pc.if_else(is_item, "item", head_types)
    relations = pc.utf8_lower(triples["relation"])  # like types, these are words and not ids
    return RawData(log, Triples(triples.origin, heads, relations, triples["tail"], head_types, tail_types))


def _types(triples: Table, name: str) -> Column:
    return pc.utf8_lower(triples.columns.get(name, constant(UNTYPED, len(triples))))
