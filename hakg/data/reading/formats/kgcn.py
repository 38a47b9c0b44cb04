"""KGCN's folders: ratings_final.txt with user, item and label, and kg_final.txt."""

from collections import Counter
from pathlib import Path

from hakg.data.reading.folders import require
from hakg.data.reading.formats.kgat import entity_triples
from hakg.data.reading.formats.labels import positive_rows
from hakg.data.reading.number_rows import read_number_rows
from hakg.data.reading.raw import Log, RawData


def read(folder: Path) -> RawData:
    set_aside: Counter[str] = Counter()
    table = read_number_rows(require(folder, "ratings_final.txt")).table(("user", "item", "label"))
    log = Log.of(positive_rows(table, set_aside))
    return RawData(log, entity_triples(folder, log), set_aside=set_aside)
