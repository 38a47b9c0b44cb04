"""Named columns of text that know where each row came from, and the header spellings that name them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from hakg.data.reading.text import Column, Mask, equals
from hakg.support.arrays import Ints
from hakg.support.errors import HakgError

# Besides a column's own name, alone or followed by "id".
SPELLINGS = {
    "user": ("uid", "customer", "customerid", "reviewerid", "visitorid"),
    "item": ("iid", "movie", "movieid", "product", "productid", "businessid", "trackid", "artistid", "bookid", "asin"),
    "timestamp": ("time", "date", "datetime", "ts", "createdat", "eventtime", "unixtime", "unixreviewtime"),
    "head": ("subject", "source", "h"),
    "relation": ("predicate", "r"),
    "tail": ("object", "target", "t"),
    "head_type": ("subjecttype", "sourcetype"),
    "tail_type": ("objecttype", "targettype"),
}


@dataclass(frozen=True)
class Table:
    origin: str
    columns: dict[str, Column]
    lines: Ints  # each row's line in its file, or its position in its frame
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Column:
        """A column that must have a value in every row."""
        self.refuse(equals(self.columns[name], ""), name, f"the {name} is missing. Fill it in or remove the row")
        return self.columns[name]

    def where(self, kept: Mask) -> Self:
        if kept.all():
            return self
        columns = {name: values.filter(kept) for name, values in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[kept])

    def refuse(self, bad: Mask, name: str, cause: str) -> None:
        """Stop at the first bad row, if any. In `cause`, {value} stands for its cell in the named column."""
        if bad.any():
            row, others = int(bad.argmax()), int(bad.sum()) - 1
            cause = cause.replace("{value}", repr(self.columns[name][row].as_py()[:60]))
            more = f" ({others:,} more like it)" if others else ""
            raise HakgError(f"{self.origin}, {self.unit} {self.lines[row]}{more}: {cause}.")


def columns_named(header: Sequence[str], name: str) -> list[int]:
    """The places in a header that spell `name`. Its own name outranks the other spellings."""
    spelt, own = [_plain(cell) for cell in header], _plain(name)
    for spellings in ((own,), (own + "id",), SPELLINGS.get(name, ())):
        if places := [place for place, cell in enumerate(spelt) if cell in spellings]:
            return places
    return []


def locate_columns(
    header: Sequence[str], required: Sequence[str], optional: Sequence[str], origin: str
) -> dict[str, int]:
    located = {}
    for name in (*required, *optional):
        places = columns_named(header, name)
        if len(places) > 1:
            first, second = (header[place] for place in places[:2])
            raise HakgError(f"{origin}: both {first!r} and {second!r} could be the {name}. Name just one {name!r}.")
        if places:
            located[name] = places[0]
        elif name in required:
            found = ", ".join(repr(cell[:30]) for cell in header[:12])
            raise HakgError(f"{origin}: no {name!r} column among {found}. The header needs {', '.join(required)}.")
    return located


def _plain(cell: str) -> str:
    """Without case, punctuation, a RecBole type (`:token`) or a note in brackets."""
    return re.sub(r":.*|\(.*\)|[\W_]", "", cell.lower())
