"""RecBole's atomic files: NAME.inter or NAME.{train,valid,test}.inter, with NAME.kg and NAME.link."""

from collections import Counter
from pathlib import Path

from hakg.data.dataset import TEST, TRAIN, VALIDATION
from hakg.data.reading.delimited import read_table
from hakg.data.reading.folders import find, require
from hakg.data.reading.formats.labels import positive_rows
from hakg.data.reading.raw import Log, RawData, Triples
from hakg.data.reading.table import Table


def read(folder: Path) -> RawData:
    set_aside: Counter[str] = Counter()
    if train := find(folder, "*.train.inter"):
        validation = find(folder, "*.valid.inter", "*.val.inter", "*.dev.inter")
        paths = {TRAIN: train, VALIDATION: validation, TEST: require(folder, "*.test.inter")}
        log = Log.from_parts({part: read_log(path, set_aside) for part, path in paths.items() if path})
    else:
        log = read_log(require(folder, "*.inter"), set_aside)
    graph = find(folder, "*.kg")
    return RawData(log, linked_triples(read_graph(graph), folder) if graph else None, set_aside=set_aside)


def read_log(path: Path, set_aside: Counter[str]) -> Log:
    return Log.of(positive_rows(read_table(path, ("user", "item"), ("timestamp", "label")), set_aside))


def read_graph(path: Path) -> Table:
    return read_table(path, ("head", "relation", "tail"))


def linked_triples(graph: Table, folder: Path) -> Triples:
    links = read_table(require(folder, "*.link"), ("item", "entity"))
    return Triples.of_entities(graph, links["item"], links["entity"])
