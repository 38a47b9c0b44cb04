"""The log that NCF, MovieLens and others share: user, item, rating and time, with no header."""

from pathlib import Path

from hakg.data.reading.number_rows import read_number_rows
from hakg.data.reading.raw import Log


def read_ratings(path: Path) -> Log:
    """Any rating is an interaction. The last column, or the last two, may be absent."""
    return Log.of(read_number_rows(path).table(("user", "item"), ("rating", "timestamp")))
