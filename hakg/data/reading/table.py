"""Named columns that know where each row came from, and the header spellings that name them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from hakg.data.reading.text import Column, Mask, blank
from hakg.support.arrays import Ints
from hakg.support.errors import HakgError

# Besides a column's own name, alone or followed by "id".
SPELLINGS = {
    "user": ("uid", "customer", "customerid", "reviewerid", "visitorid"),
    "item": ("iid", "movie", "movieid", "product", "productid", "businessid", "trackid", "artistid", "bookid", "asin"),
    "timestamp": ("time", "date", "datetime", "ts", "createdat", "eventtime", "unixtime", "unixreviewtime"),
    "rating": ("ratings", "stars", "overall"),
    "head": ("subject", "source", "h"),
    "relation": ("predicate", "r"),
    "tail": ("object", "target", "t"),
    "head_type": ("subjecttype", "sourcetype"),
    "tail_type": ("objecttype", "targettype"),
    "name": ("title", "movietitle", "booktitle", "itemname"),
}
MEASURES = ("rating", "label", "timestamp")  # every other column holds ids or words
SAMPLE = 1_000  # rows


class Unclear(HakgError):
    """A refusal that a dataset.toml can settle."""


@dataclass(frozen=True)
class Table:
    """Columns are text, except that a frame's times and ratings keep their type."""

    origin: str
    columns: dict[str, Column]
    lines: Ints  # each row's line in its file, or its position in its frame
    unit: str = "line"
    unused: dict[str, Column] = field(default_factory=dict)  # a sample of each other column, under its header

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Column:
        """A column that must have a value in every row."""
        self.refuse(blank(self.columns[name]), name, f"the {name} is missing. Fill it in or remove the row")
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
            cause = cause.replace("{value}", repr(str(self.columns[name][row])[:60]))
            more = f" ({others:,} more like it)" if others else ""
            raise HakgError(f"{self.origin}, {self.unit} {self.lines[row]}{more}: {cause}.")


@dataclass(frozen=True)
class Wanted:
    """The columns to take from a table, by their role."""

    required: Sequence[str] = ()
    optional: Sequence[str] = ()
    stated: Mapping[str, Any] = field(default_factory=dict)  # a name, a position from 1, or False for none

    def candidates(self, header: Sequence[str], role: str) -> list[int]:
        """The places in a header that could hold a role. Its own name outranks the other spellings."""
        stated, spelt = self.stated.get(role), [_plain(cell) for cell in header]
        if isinstance(stated, int):
            return [stated - 1] if 0 < stated <= len(header) else []
        if stated in header:
            return [place for place, cell in enumerate(header) if cell == stated]
        own = _plain(stated or role)
        for spellings in [(own,)] if stated else [(own,), (own + "id",), SPELLINGS.get(role, ())]:
            if places := [place for place, cell in enumerate(spelt) if cell and cell in spellings]:
                return places
        return []

    def locate(self, header: Sequence[str], origin: str) -> dict[str, int]:
        taken = {place for role in self.stated for place in self.candidates(header, role)}
        located = {}
        for role in (*self.required, *self.optional):
            places = [place for place in self.candidates(header, role) if role in self.stated or place not in taken]
            if len(places) > 1:
                first, second = (header[place] for place in places[:2])
                raise Unclear(f"{origin}: both {first!r} and {second!r} could be the {role}. Name just one {role!r}.")
            if places:
                located[role] = places[0]
            elif role in self.required or self.stated.get(role):
                found = ", ".join(repr(cell[:30]) for cell in header[:12])
                needs = ", ".join(self.required)
                raise Unclear(f"{origin}: no {self.stated.get(role, role)!r} column among {found}. It needs {needs}.")
        if len(set(ids := [located[role] for role in self.required])) < len(ids):
            raise HakgError(f"{origin}: {' and '.join(self.required)} must be different columns.")
        return located


def sample_rows(length: int) -> slice:
    """Spread over the whole table, as a log may be sorted by any column."""
    return slice(None, None, 2 * (length // SAMPLE // 2) + 1)


def table_of(origin: str, header: Sequence[str], cells: Sequence[Column], lines: Ints, places: dict[str, int]) -> Table:
    others = [place for place in range(len(header)) if place not in places.values()]
    unused = {header[place] or str(place + 1): cells[place][sample_rows(len(lines))] for place in others}
    return Table(origin, {role: cells[place] for role, place in places.items()}, lines, unused=unused)


def _plain(cell: str) -> str:
    """Without case, punctuation, a RecBole type (`:token`) or a note in brackets."""
    return re.sub(r":.*|\(.*\)|[\W_]", "", cell.lower())
