"""NCF's folders: NAME.train.rating, NAME.test.rating and the fixed negatives in NAME.test.negative."""

from pathlib import Path

import pyarrow.compute as pc

from hakg.data.dataset import TEST, TRAIN, VALIDATION
from hakg.data.reading.folders import find, require
from hakg.data.reading.formats.ratings import read_ratings
from hakg.data.reading.number_rows import read_number_rows
from hakg.data.reading.raw import Log, Negatives, RawData
from hakg.data.reading.text import Column, constant, places_in


def read(folder: Path) -> RawData:
    paths = {
        TRAIN: require(folder, "*.train.rating"),
        VALIDATION: find(folder, "*.valid.rating"),
        TEST: require(folder, "*.test.rating"),
    }
    logs = {part: read_ratings(path) for part, path in paths.items() if path}
    path = find(folder, "*.test.negative")
    return RawData(Log.from_parts(logs), negatives=_read_negatives(path, logs[TEST]) if path else None)


def _read_negatives(path: Path, test: Log) -> Negatives:
    """Each line is `(user,test item)` and then the negatives."""
    rows = read_number_rows(path, punctuation="(),")
    held_out, listed = rows.leading(("user", "item")), rows.lists(skip=1)
    strangers = places_in(_pairs(held_out["user"], held_out["item"]), _pairs(test.users, test.items)) < 0
    held_out.refuse(strangers, "item", "{value} is not this user's item in the .test.rating file")
    return Negatives(str(path), listed["user"], listed["item"])


def _pairs(users: Column, items: Column) -> Column:
    return pc.binary_join_element_wise(users, items, constant(" ", len(users)))
