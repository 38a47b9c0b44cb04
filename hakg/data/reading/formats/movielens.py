"""An unpacked MovieLens download of any release. Its genres are the graph."""

from collections.abc import Iterator
from pathlib import Path

from hakg.data.reading.delimited import read_table
from hakg.data.reading.folders import find, read_fields, require
from hakg.data.reading.formats.native import INTERACTION_COLUMNS
from hakg.data.reading.formats.ratings import read_ratings
from hakg.data.reading.raw import Log, RawData, Triples
from hakg.support.errors import HakgError

RATING_FILES = ("ratings.csv", "ratings.dat", "u.data")
NO_GENRE = ("", "(no genres listed)", "unknown")
# The flags that end each line of u.item.
FLAGS = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)


def read(folder: Path) -> RawData:
    ratings = require(folder, *RATING_FILES)
    has_header = ".csv" in ratings.name.lower()
    log = Log.of(read_table(ratings, *INTERACTION_COLUMNS)) if has_header else read_ratings(ratings)
    movies = find(folder, "movies.csv", "movies.dat", "u.item")
    if movies is None:
        return RawData(log)
    genres = ((item, genre.strip()) for item, listed in _genres(movies) for genre in listed)
    facts = ((item, "genre", genre) for item, genre in genres if genre.lower() not in NO_GENRE)
    return RawData(log, Triples.of_items(str(movies), facts))


def _genres(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The older releases are Latin-1 or UTF-8, and differ only in titles, which are not used."""
    name, flags = path.name.lower(), FLAGS.split()
    if name.startswith("movies.csv"):
        table = read_table(path, ("item", "genres"))
        for item, genres in zip(table["item"].to_pylist(), table.columns["genres"].to_pylist(), strict=True):
            yield item, genres.split("|")
    elif name.startswith("movies.dat"):
        for item, _, genres in read_fields(path, "::", 3, errors="replace"):
            yield item, genres.split("|")
    else:
        for item, *fields in read_fields(path, "|", 5 + len(flags), errors="replace"):
            if not set(fields[4:]) <= {"0", "1"}:
                raise HakgError(f"{path}: the line of item {item!r} must end in {len(flags)} genre flags, each 0 or 1.")
            yield item, [genre for genre, flag in zip(flags, fields[4:], strict=True) if flag == "1"]
