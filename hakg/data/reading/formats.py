"""The layouts that a folder's file names tell without a dataset.toml."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hakg.data.reading.entries import read_entry
from hakg.data.reading.folders import File, fits, plain_name
from hakg.data.reading.layout import Names
from hakg.data.reading.number_rows import read_number_rows
from hakg.data.reading.table import Unclear
from hakg.support.errors import HakgError

PART_WORDS = {"train": ("train", "training"), "validation": ("valid", "val", "validation", "dev"), "test": ("test",)}
TELLING_NAMES = "interactions.csv, train.csv, *.inter, ratings_final.txt, train.txt, *.train.rating or ratings.dat"
TABLES = ("csv", "tsv", "parquet")
RATING_ROWS = {"numbers": True, "header": ["user", "item", "rating", "timestamp"]}
TRIPLE_ROWS = {"numbers": True, "header": ["head", "relation", "tail"]}
GENRES = (
    "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical Mystery "
    "Romance Sci-Fi Thriller War Western"
)


@dataclass
class Found:
    """A folder's files, and the sections of a dataset.toml that they add up to."""

    folder: File
    files: Sequence[str]
    sections: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    kind: str = ""
    companions: list[str] = field(default_factory=list)  # files that the format's publishers ship and do not train on
    assumed: list[str] = field(default_factory=list)

    def find(self, *patterns: str) -> str | None:
        """Any second file that fits stays unread, and so is refused later."""
        return min((name for name in self.files if fits(name, *patterns)), key=len, default=None)

    def add(self, section: str, *patterns: str, **keys: Any) -> str | None:
        if file := self.find(*patterns):
            self.sections.setdefault(section, []).append({"file": file, **keys})
        return file

    def add_split(self, *patterns: str, **keys: Any) -> bool:
        """In each pattern, {} stands for a part's name."""
        spelt = {part: [p.format(word) for p in patterns for word in words] for part, words in PART_WORDS.items()}
        if not (train := self.find(*spelt["train"])):
            return False
        if not self.find(*spelt["test"]):
            raise Unclear(f"{self.folder} has {train} but lacks {spelt['test'][0]}.")
        for part in spelt:
            self.add("interactions", *spelt[part], part=part, **keys)
        return True


def recognise(folder: File, files: Sequence[str]) -> Found:
    """By the first format that fits. Its kind is "" if none does."""
    found = Found(folder, files)
    found.kind = next((kind for kind, describe in FORMATS.items() if describe(found)), "")
    if not {"triples", "links"} & set(found.sections):
        found.add("triples", *(f"triples.{suffix}" for suffix in TABLES))
    return found


def _ours(found: Found) -> bool:
    return bool(found.add("interactions", *(f"interactions.{suffix}" for suffix in TABLES)))


def _ours_in_parts(found: Found) -> bool:
    return found.add_split(*(f"{{}}.{suffix}" for suffix in TABLES))


def _recbole(found: Found) -> bool:
    numbered = [file for number in (1, 2, 3) if (file := found.find(f"*.part{number}.inter"))]
    if len(numbered) == 3 and not found.find("*.train.inter"):
        found.sections["interactions"] = [{"file": f, "part": p} for f, p in zip(numbered, PART_WORDS, strict=True)]
        found.assumed.append(f"{', '.join(numbered)} are training, validation and test, in that order.")
    elif not (found.add_split("*.{}.inter") or found.add("interactions", "*.inter")):
        return False
    whole = plain_name(found.sections["interactions"][0]["file"]).rsplit(".", 2)[0] + ".inter"
    found.companions += [whole] * (len(found.sections["interactions"]) > 1)
    found.add("triples", "*.kg")
    if found.add("links", "*.link"):  # with no graph, these tables are the only attributes, and must not be passed over
        found.companions += ["*.item", "*.user"]
        if items := found.find("*.item"):
            with suppress(HakgError):
                read_entry(found.folder, Names(file=items, quotes=False))
                found.add("names", "*.item", quotes=False)
                found.assumed.append(f"Only the names in {items} are used.")
    return True


def _kgcn(found: Found) -> bool:
    if not found.add("interactions", "ratings_final.txt", numbers=True, header=["user", "item", "label"], label=3):
        return False
    found.companions += ["*.npy", "user_artists.dat", "ratings.csv", "ratings.dat", "bx-book-ratings.csv"]
    if found.add("triples", "kg_final.txt", shared_ids=True, **TRIPLE_ROWS):
        found.companions += ["kg.txt", "kg*_rehashed.txt", "item_index2entity_id*.txt"]
    return True


def _kgat(found: Found) -> bool:
    if not found.add_split("{}.txt", lists=True):
        return False
    found.add("triples", "kg_final.txt", shared_ids=True, **TRIPLE_ROWS)
    for key, file in (("user", "user_list.txt"), ("item", "item_list.txt"), ("attribute", "entity_list.txt")):
        found.add("names", file, remap_list=True, **{key: 2})
    found.companions += ["relation_list.txt", "*.npz"]
    return True


def _ncf(found: Found) -> bool:
    if not found.add_split("*.{}.rating", **RATING_ROWS):
        return False
    for entry in found.sections["interactions"][1:]:
        widths = np.bincount(read_number_rows(found.folder / entry["file"]).widths)
        # A ratings file with a damaged row is still one.
        if np.count_nonzero(widths) > 1 and widths[2:5].max() <= widths.sum() / 2:
            del entry["numbers"], entry["header"]
            entry["lists"] = True
            found.assumed.append(f"Each line of {entry['file']} is a user and their items.")
    found.add("negatives", "*.test.negative")
    return True


def _movielens(found: Found) -> bool:
    if not (
        found.add("interactions", "ratings.csv") or found.add("interactions", "ratings.dat", "u.data", **RATING_ROWS)
    ):
        return False
    genres = {"relations": {"genre": "genres"}, "split": "|", "missing": ["(no genres listed)", "unknown"]}
    encoding = "utf-8" if found.find("tags.dat") else "latin-1"  # only the 10M release has tags.dat
    flags = ["item", "title", "released", "video", "url", "unknown", *GENRES.split()]
    releases: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
        ("movies.csv", {}, genres),
        ("movies.dat", {"separator": "::", "header": ["item", "title", "genres"], "encoding": encoding}, genres),
        ("u.item", {"separator": "|", "header": flags, "encoding": "latin-1"}, {"flags": {"genre": GENRES.split()}}),
    ]
    for file, form, attributes in releases:
        form |= {"quotes": False} if form else {}
        if "attributes" not in found.sections and (movies := found.add("attributes", file, **form, **attributes)):
            with suppress(HakgError):
                read_entry(found.folder, Names(file=movies, **form))
                found.add("names", file, **form)
    found.companions += ["tags.*", "links.csv", "genome-*.csv", "users.dat", "u.[gimou]*", "u?.base", "u?.test"]
    return True


FORMATS: dict[str, Callable[[Found], bool]] = {
    "CSV": _ours,
    "RecBole": _recbole,
    "KGCN": _kgcn,
    "KGAT": _kgat,
    "NCF": _ncf,
    "MovieLens": _movielens,
    "Split CSV": _ours_in_parts,
}
