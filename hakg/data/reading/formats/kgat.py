"""KGAT's folders: train.txt and test.txt with a user and their items on each line, and kg_final.txt."""

from collections import Counter
from pathlib import Path

from hakg.data.dataset import TEST, TRAIN, VALIDATION
from hakg.data.reading.folders import find, require
from hakg.data.reading.number_rows import NumberRows, read_number_rows
from hakg.data.reading.raw import Log, RawData, Triples
from hakg.data.reading.table import Table


def read(folder: Path) -> RawData:
    paths = {
        TRAIN: require(folder, "train.txt"),
        VALIDATION: find(folder, "valid.txt", "val.txt"),
        TEST: require(folder, "test.txt"),
    }
    rows = {part: _read_lists(path) for part, path in paths.items() if path}
    log = Log.from_parts({part: Log.of(listed.lists()) for part, listed in rows.items()})
    bare = sum(int((listed.widths == 1).sum()) for listed in rows.values())
    return RawData(log, entity_triples(folder, log), set_aside=Counter({"lines with a user and no item": bare}))


def _read_lists(path: Path) -> NumberRows:
    """Other tools write `user item rating` in a train.txt, which must not pass for lists of items."""
    rows = read_number_rows(path)
    if rows.widths.min() == rows.widths.max() > 2:
        owners = rows.leading(("user",))
        again = owners["user"].to_pandas().duplicated().to_numpy()
        cause = "user {value} has a second line, so these look like ratings, not KGAT's lists of items"
        owners.refuse(again, "user", f"{cause}. Save them as interactions.csv, with a header")
    return rows


def read_graph(path: Path) -> Table:
    return read_number_rows(path).table(("head", "relation", "tail"))


def entity_triples(folder: Path, log: Log) -> Triples | None:
    """The folder's kg_final.txt, in which an item's number is its entity number."""
    path, items = find(folder, "kg_final.txt"), log.items.unique()
    return Triples.of_entities(read_graph(path), items, items) if path else None
