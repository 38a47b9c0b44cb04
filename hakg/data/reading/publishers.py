"""Reading each named dataset from the files that its publishers gave it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from hakg.data.reading.delimited import read_table
from hakg.data.reading.directions import STORED_INVERSES
from hakg.data.reading.folders import read_fields
from hakg.data.reading.formats import kgat, recbole
from hakg.data.reading.formats.ratings import read_ratings
from hakg.data.reading.number_rows import read_number_rows
from hakg.data.reading.raw import Log, RawData, Triples
from hakg.data.reading.text import Column, matches, places_in


def read_ml_100k(folder: Path) -> RawData:
    graph = recbole.read_graph(folder / "ml-100k.kg")
    # Every other relation restates one of these backwards, though film.actor.film does so for just six triples.
    from_films = matches(graph["relation"], r"film\.film\..*")
    set_aside = Counter({STORED_INVERSES: int((~from_films).sum())})
    log = recbole.read_log(folder / "ml-100k.inter", set_aside)
    triples = recbole.linked_triples(graph.where(from_films), folder)
    return RawData(log, triples, set_aside=set_aside, shared_attributes_only=True)


def read_mi_1m(folder: Path) -> RawData:
    log = _joined_log(folder, "train.txt.gz", "valid.txt.gz", "test.txt.gz")
    users, items = _movielens_ids(log.users, folder / "user.txt"), _movielens_ids(log.items, folder / "product.txt")
    path = folder / "movies_extrainfos.dat"
    facts = (
        (fields[0], relation, name.removesuffix("(co-director)").strip())
        for fields in read_fields(path, "::", 11)
        for relation, place in (("genre", 5), ("director", 6), ("actor", 8))
        for name in fields[place].split(",")
        if name != "N/A"
    )
    # Untyped, so that an actor who also directs is one node.
    return RawData(Log(users, items, log.times), Triples.of_items(str(path), facts, typed=False))


def read_last_fm(folder: Path) -> RawData:
    log = _joined_log(folder, "valid.txt.gz", "test.txt.gz")
    graph, known = kgat.read_graph(folder / "kg_final.txt"), read_table(folder / "r_map.txt", ("id", "name"))
    names = known["name"].take(places_in(graph["relation"], known["id"]))
    items = log.items.unique()
    return RawData(log, Triples.of_entities(replace(graph, columns=graph.columns | {"relation": names}), items, items))


def read_yelp(folder: Path) -> RawData:
    path = folder / "auxiliary.txt"
    facts = (
        (item.removeprefix("id:"), relation, name.strip())
        for item, categories, city in read_fields(path, "|", 3)
        for relation, names in (("category", categories.removeprefix("genre:")), ("city", city.removeprefix("city:")))
        for name in names.split(",")
        if name
    )
    return RawData(_joined_log(folder, "training.txt", "test.txt"), Triples.of_items(str(path), facts))


def _joined_log(folder: Path, *names: str) -> Log:
    return Log.joining(*(read_ratings(folder / name) for name in names))


def _movielens_ids(numbers: Column, path: Path) -> Column:
    known = read_number_rows(path).table(("number", "id"))
    return known["id"].take(places_in(numbers, known["number"]))
