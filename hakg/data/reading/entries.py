"""Reading the files that a layout names."""

import re

import pyarrow.compute as pc

from hakg.data.dataset import TEST, TRAIN, VALIDATION
from hakg.data.reading import triples as graphs
from hakg.data.reading.delimited import read_table
from hakg.data.reading.folders import File, fits, read_bytes
from hakg.data.reading.layout import Entry, Interactions, Layout, Names
from hakg.data.reading.logs import joined_logs, read_log
from hakg.data.reading.number_rows import read_number_rows
from hakg.data.reading.raw import Log, Negatives, NodeNames, Notes, RawData, Triples
from hakg.data.reading.table import Table, Unclear, Wanted
from hakg.data.reading.text import Column, column, constant, joined, places_in
from hakg.data.reading.typed import read_parquet
from hakg.support.errors import HakgError

PARTS = {"train": TRAIN, "validation": VALIDATION, "test": TEST}


def read_entries(folder: File, layout: Layout, notes: Notes | None = None) -> RawData:
    notes = notes or Notes()
    logs = [read_log(_interactions(folder, entry, notes), notes, entry.places) for entry in layout.interactions]
    log = joined_logs(logs, notes, [PARTS[entry.part] for entry in layout.interactions if entry.part])
    del logs
    if not len(log.users):
        raise HakgError(f"{folder} holds no interactions.")
    triples = _triples(folder, layout, log, notes) if layout.triples or layout.attributes else None
    negatives = _negatives(folder, layout.negatives[0], log) if layout.negatives else None
    return RawData(log, triples, negatives, [_names(folder, entry) for entry in layout.names], notes, layout.title)


def read_entry(folder: File, entry: Entry) -> Table:
    path, wanted = folder / entry.file, Wanted(entry.required, entry.OPTIONAL, entry.places)
    if fits(entry.file, "*.parquet"):
        return read_parquet(path, wanted)
    if entry.numbers:
        names = entry.header if isinstance(entry.header, list) else ()
        return read_number_rows(path, entry.encoding).table(wanted, names)
    return read_table(path, wanted.required, wanted.optional, entry)


def known_ids(log: Log) -> graphs.Known:
    return {"user": log.users.unique(), "item": log.items.unique()}


def _interactions(folder: File, entry: Interactions, notes: Notes) -> Table:
    if not entry.lists:
        return read_entry(folder, entry)
    rows = read_number_rows(folder / entry.file, entry.encoding)
    owners = rows.leading(("user",))
    # Other tools write `user item rating` in a train.txt, which must not pass for lists of items.
    if rows.widths.min() == rows.widths.max() > 2 and len(owners["user"].unique()) < len(owners):
        line = owners.lines[owners["user"].to_pandas().duplicated().argmax()]
        raise Unclear(f"{rows.origin}, line {line}: a user has a second line, so these look like ratings, not lists.")
    notes.set_aside["lines with a user and no item"] += int((rows.widths == 1).sum())
    return rows.lists()


def _triples(folder: File, layout: Layout, log: Log, notes: Notes) -> Triples | None:
    known, found = known_ids(log), []
    stated = [graphs.stated_triples(read_entry(folder, entry), layout) for entry in layout.triples]
    links = []
    if layout.links and (whole := graphs.joined_triples(stated)):
        for link in layout.links:
            table = read_entry(folder, link)
            graphs.check_links(table, link.key, known, whole)
            links.append((table["entity"], table[link.key], constant(link.key, len(table))))
    own_numbers = [(known["item"], known["item"], constant("item", len(known["item"])))]
    for entry, triples in zip(layout.triples, stated, strict=True):
        if linking := links + own_numbers * entry.shared_ids:
            triples = graphs.through_links(triples, *(joined(*each) for each in zip(*linking, strict=True)))
        else:
            triples = graphs.with_item_heads(triples, known, str(folder / entry.file))
        if not entry.shared_ids:  # there, users are numbered apart and overlap as a matter of course
            graphs.note_lookalikes(triples, {"user": known["user"]} if links else known, entry.file, notes)
        found.append(triples)
    if whole := graphs.joined_triples(found):
        graphs.check_match(whole, known, " and ".join(str(folder / entry.file) for entry in layout.triples))
    for table_entry in layout.attributes:
        table = graphs.check_keys(read_entry(folder, table_entry), table_entry.key, known)
        found.append(graphs.with_relation_types(graphs.attribute_triples(table, table_entry), layout))
        graphs.check_match(found[-1], known, str(folder / table_entry.file))
    relations = {name.lower() for triples in found for name in triples.relations.unique().to_pylist()}
    if unknown := [name for name in layout.types if name.lower() not in relations]:
        raise HakgError(f"{folder}: [types] names the relation {unknown[0]!r}, which no triple has.")
    return graphs.joined_triples(found)


def _names(folder: File, entry: Names) -> NodeNames:
    if not entry.remap_list:
        table = read_entry(folder, entry)
        return NodeNames(entry.key, table[entry.key], table.columns["name"])
    # An entity's original id may be any text, even several lines of it; an item's is followed by its entity's.
    pattern = r"(.+) (\d+)\s*$" if entry.key == "attribute" else r"(\S+) (\d+)\b"
    lines = read_bytes(folder / entry.file).decode(errors="replace").splitlines()
    found = [match.groups() for line in lines if (match := re.match(pattern, line))]
    return NodeNames(entry.key, column([number for _, number in found]), column([name for name, _ in found]))


def _negatives(folder: File, entry: Entry, log: Log) -> Negatives:
    """Each line is `(user,test item)` and then the negatives."""
    if log.parts is None:
        raise HakgError(f"{folder / entry.file}: fixed negatives need a split, with parts for train and test.")
    rows, tested = read_number_rows(folder / entry.file, entry.encoding, "(),"), log.parts == TEST
    held_out, listed = rows.leading(("user", "item")), rows.lists(skip=1)
    test_pairs = _pairs(log.users.filter(tested), log.items.filter(tested))
    strangers = places_in(_pairs(held_out["user"], held_out["item"]), test_pairs) < 0
    held_out.refuse(strangers, "item", "{value} is not this user's item in the test file")
    return Negatives(rows.origin, listed["user"], listed["item"])


def _pairs(users: Column, items: Column) -> Column:
    return pc.binary_join_element_wise(users, items, constant(" ", len(users)))
