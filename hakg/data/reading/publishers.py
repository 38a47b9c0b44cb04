"""Reading each named dataset from the files that its publishers gave it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from hakg.data.reading import triples as graphs
from hakg.data.reading.delimited import read_table
from hakg.data.reading.directions import STORED_INVERSES
from hakg.data.reading.download import remote_files
from hakg.data.reading.entries import read_entries, read_entry
from hakg.data.reading.formats import RATING_ROWS, TRIPLE_ROWS, recognise
from hakg.data.reading.layout import Attributes, Layout
from hakg.data.reading.number_rows import read_number_rows
from hakg.data.reading.raw import UNTYPED, NodeNames, RawData, Triples
from hakg.data.reading.text import Column, constant, matches, places_in


def read_as_published(folder: Path) -> RawData:
    """In a known format. Only the manifest's files count, whatever else the cache holds."""
    files = [Path(remote.file).name for remote in remote_files(folder.name)]
    return _read(folder, **recognise(folder, files).sections)


def read_book_crossing(folder: Path) -> RawData:
    parts = {"train": "train", "valid": "validation", "test": "test"}
    return _read(
        folder,
        interactions=[{"file": f"book-crossing.{word}.inter", "part": part} for word, part in parts.items()],
        triples={"file": "kg_final.txt", **TRIPLE_ROWS},
        links={"file": "book-crossing.link"},
    )


def read_ml_100k(folder: Path) -> RawData:
    names = {"file": "ml-100k.item", "quotes": False}
    files = {"interactions": "ml-100k.inter", "triples": "ml-100k.kg", "links": "ml-100k.link"}
    raw = _read(folder, names=names, **{section: {"file": file} for section, file in files.items()})
    assert raw.triples is not None
    # Every other relation restates one of these backwards, though film.actor.film does so for just six triples.
    from_films = matches(raw.triples.relations, r"film\.film\..*")
    raw.notes.set_aside[STORED_INVERSES] += int((~from_films).sum())
    triples = Triples(*(values.filter(from_films) for values in vars(raw.triples).values()))
    return replace(raw, triples=triples, shared_attributes_only=True)


def read_mi_1m(folder: Path) -> RawData:
    raw = _read(folder, interactions=_unrated("train.txt.gz", "valid.txt.gz", "test.txt.gz"))
    users = _movielens_ids(raw.log.users, folder / "user.txt")
    items = _movielens_ids(raw.log.items, folder / "product.txt")
    form: dict[str, Any] = {"file": "movies_extrainfos.dat", "separator": "::", "header": False, "quotes": False}
    relations: dict[str, Any] = {"genre": 6, "director": 7, "actor": 9}
    entry = Attributes(**form, item=1, relations=relations, split=",", missing=["N/A"])
    triples = graphs.attribute_triples(read_entry(folder, entry), entry)
    people = pc.replace_substring_regex(triples.tails, r"\s*\(co-director\)$", "")
    films = read_entry(folder, Attributes(**form, item=1, relations={"title": 2}))
    return replace(
        raw,
        log=replace(raw.log, users=users, items=items),
        # Untyped, so that an actor who also directs is one node.
        triples=replace(triples, tails=people, tail_types=constant(UNTYPED, len(people))),
        names=[NodeNames("item", films["item"], films["title"]), NodeNames("attribute", people, people)],
    )


def read_last_fm(folder: Path) -> RawData:
    raw = _read(
        folder,
        interactions=_unrated("valid.txt.gz", "test.txt.gz"),
        triples={"file": "kg_final.txt", "shared_ids": True, **TRIPLE_ROWS},
        names=[{"file": "e_map.txt", key: "eid"} for key in ("item", "attribute")],
    )
    assert raw.triples is not None
    known = read_table(folder / "r_map.txt", ("id", "name"))
    relations = known["name"].take(places_in(raw.triples.relations, known["id"]))
    return replace(raw, triples=replace(raw.triples, relations=relations))


def read_yelp(folder: Path) -> RawData:
    raw = _read(folder, interactions=_unrated("training.txt", "test.txt"))
    relations: dict[str, Any] = {"category": 2, "city": 3}
    entry = Attributes(file="auxiliary.txt", separator="|", header=False, item=1, relations=relations, split=",")
    table = read_entry(folder, entry)
    bare = {role: pc.replace_substring_regex(cells, "^(id|genre|city):", "") for role, cells in table.columns.items()}
    triples = graphs.attribute_triples(replace(table, columns=bare), entry)
    return replace(raw, triples=triples, names=[NodeNames("attribute", triples.tails, triples.tails)])


def _read(folder: Path, **sections: Any) -> RawData:
    return read_entries(folder, Layout.model_validate(sections))


def _unrated(*files: str) -> list[dict[str, Any]]:
    """Parts of one log, whose third column, if it has one, is always 1."""
    return [{"file": file, "rating": False, **RATING_ROWS} for file in files]


def _movielens_ids(numbers: Column, path: Path) -> Column:
    known = read_number_rows(path).leading(("number", "id"))
    return known["id"].take(places_in(numbers, known["number"]))
