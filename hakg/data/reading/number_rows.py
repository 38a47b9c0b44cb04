"""Reading files that are rows of numbers with no column names, as most research code writes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from hakg.data.reading.folders import File, read_text
from hakg.data.reading.table import MEASURES, Table, Unclear, Wanted, table_of
from hakg.data.reading.text import Column, column, equals, matches
from hakg.support.arrays import Ints, groups_of

NUMBER = r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?"


@dataclass(frozen=True)
class NumberRows:
    """Every number in a file, as text. Row k is cells[starts[k]:starts[k + 1]]."""

    origin: str
    cells: Column
    starts: Ints
    lines: Ints

    @property
    def widths(self) -> Ints:
        return np.diff(self.starts)

    def leading(self, names: Sequence[str]) -> Table:
        """The first cells of each row, under these names."""
        self._refuse(self.widths < len(names), f"expected {', '.join(names)}")
        columns = {name: self.cells.take(self.starts[:-1] + place) for place, name in enumerate(names)}
        return _with_whole_ids(Table(self.origin, columns, self.lines))

    def table(self, wanted: Wanted, names: Sequence[str] = ()) -> Table:
        """Rows of one width. The last of the columns that `names` lists may be absent."""
        width = max(len(wanted.required), int(np.bincount(self.widths).argmax()))
        header = list(names[:width]) or [str(place + 1) for place in range(width)]
        self._refuse(self.widths != len(header), f"expected {', '.join(header) if names else f'{width} numbers'}")
        cells = [self.cells.take(self.starts[:-1] + place) for place in range(len(header))]
        return _with_whole_ids(table_of(self.origin, header, cells, self.lines, wanted.locate(header, self.origin)))

    def lists(self, skip: int = 0) -> Table:
        """Each row is a user, `skip` other cells, then any number of items. The table has a row for each item."""
        rows = groups_of(self.starts)
        listed = np.arange(len(rows)) - self.starts[rows] > skip
        columns = {"user": self.cells.take(self.starts[rows[listed]]), "item": self.cells.filter(listed)}
        return _with_whole_ids(Table(self.origin, columns, self.lines[rows[listed]]))

    def _refuse(self, bad: np.ndarray, expected: str) -> None:
        if bad.any():
            row = bad.argmax()
            raise Unclear(f"{self.origin}, line {self.lines[row]}: {expected}, but found {self.widths[row]} numbers.")


def read_number_rows(path: File, encoding: str = "utf-8", punctuation: str = "") -> NumberRows:
    """Spaces, tabs, `;`, `|`, `::` or commas may separate the numbers. Lines of words above them are a title."""
    text = read_text(path, encoding)
    commas = "" if "\t" in text or ";" in text else ","  # beside those, a comma marks decimals
    for mark in ("::", *';|"\xa0', *commas, *punctuation):
        text = text.replace(mark, " ")
    split = pc.ascii_split_whitespace(pc.split_pattern(column([text]), "\n").flatten())
    cells, lines = split.flatten(), groups_of(split.offsets.to_numpy()) + 1
    filled = ~equals(cells, "")
    cells, lines = cells.filter(filled), lines[filled]

    is_word = ~pc.ascii_is_decimal(cells).to_numpy(zero_copy_only=False)
    is_word[is_word] = ~matches(cells.filter(is_word), NUMBER)
    top = _end_of_title(is_word, lines)
    if top == len(cells):
        raise Unclear(f"{path} has no rows of numbers. For ids that are text, read it as a table of pairs.")
    cells, lines = cells[top:], lines[top:]
    Table(str(path), {"cell": cells}, lines).refuse(is_word[top:], "cell", "{value} is not a number")
    starts = _row_starts(lines)
    return NumberRows(str(path), cells, starts, lines[starts[:-1]])


def _row_starts(lines: Ints) -> Ints:
    """Where each line's cells start, then their total."""
    return np.flatnonzero(np.concatenate([[len(lines) > 0], lines[1:] != lines[:-1], [True]]))


def _end_of_title(is_word: np.ndarray, lines: Ints) -> int:
    """The first cell of the first line that starts with a number, or that holds only numbers after one word."""
    starts = _row_starts(lines)
    if len(starts) < 2:
        return 0
    words = np.add.reduceat(is_word, starts[:-1], dtype=np.int64)
    is_data = ~is_word[starts[:-1]] | ((words == 1) & (np.diff(starts) > 2))
    return int(starts[np.append(is_data, True).argmax()])


def _with_whole_ids(table: Table) -> Table:
    for name, values in table.columns.items():
        if name not in MEASURES:
            whole = pc.ascii_is_decimal(values).to_numpy(zero_copy_only=False)
            table.refuse(~whole, name, f"the {name} {{value}} is not a whole number")
    return table
