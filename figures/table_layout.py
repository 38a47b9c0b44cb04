"""Fitting a table to a two-column article without shrinking it below footnote size.

It takes one column if it can, and else both. Then its text wraps, and then its groups of columns go one under another.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from figures.latex import COLUMN, PAGE, PAGE_HEIGHT, Span, breakable, ems, lines
from figures.notes import MARKS
from figures.tables import Table

_BOLD = 1.15
_RULE, AFTER_WRAPPED = 5.0, 2  # points: a rule with its space, and the space under a row of several lines


class Size(NamedTuple):
    command: str
    font: float  # points in ACM's class, as are the next
    line: float
    padding: float  # on each side of a column
    unwrapped: float  # the width up to which a cell of text stays on one line


SMALL, FOOTNOTE = Size("small", 8, 10, 4, 110), Size("footnotesize", 7, 8, 3, 110)
_TIGHT = Size("footnotesize", 7, 8, 2.5, 48)


class Block(NamedTuple):
    """One tabular: some of the table's columns and rows."""

    widths: dict[int, float]  # by column
    rows: range


class Layout(NamedTuple):
    span: Span
    size: Size
    floats: list[list[Block]]


def lay_out(table: Table, title: str, note: str) -> Layout:
    """The first of those that take the fewest floats."""
    layouts = (_in_floats(table, title, note, *each) for each in _fitting(table))
    return min(layouts, key=lambda layout: len(layout.floats))


def _in_floats(table: Table, title: str, note: str, span: Span, size: Size, parts: list[dict[int, float]]) -> Layout:
    room = (
        PAGE_HEIGHT - 36 - 11 * lines(f"Table 10: {title} (continued)", 10, span.width) - 8 * lines(note, 7, span.width)
    )
    floats, left = list[list[Block]](), 0.0
    for widths in parts:
        head = 4 * _RULE + size.line * (_header_lines(table, widths, size) + 2 * bool(table.groups))
        heights = [_row_height(table, row, widths, size) for row in range(len(table.rows))]
        for rows in _runs_within(heights, room - head, table.rules):
            height = head + sum(heights[row] for row in rows)
            if height > left:
                floats.append([])
                left = room
            floats[-1].append(Block(widths, rows))
            left -= height
    return Layout(span, size, floats)


def number_and_marks(cell: str) -> tuple[str, str]:
    number = cell.rstrip(MARKS)
    return number, cell[len(number) :]


def marks_ems(table: Table, column: int) -> float:
    """Marks hang to the right of a column of numbers, so that its digits line up."""
    if column < table.text_columns:
        return 0.0
    return max((ems(number_and_marks(cells[column])[1]) for cells in table.rows), default=0.0)


def cell_ems(table: Table, row: int, column: int) -> float:
    cell = table.rows[row][column]
    return ems(cell if column < table.text_columns else number_and_marks(cell)[0]) * _weight(table, row, column)


def heading(text: str) -> str:
    """NDCG@10 may take two lines."""
    return text.replace("@", "\u200b@")


def _fitting(table: Table) -> list[tuple[Span, Size, list[dict[int, float]]]]:
    every = list(range(len(table.header)))
    choices = (COLUMN, SMALL), (COLUMN, FOOTNOTE), (PAGE, SMALL), (PAGE, FOOTNOTE), (PAGE, _TIGHT)
    whole = [(span, size, [widths]) for span, size in choices if (widths := _widths(table, every, span, size))]
    return whole or [(PAGE, FOOTNOTE, _parts(table))]


def _parts(table: Table) -> list[dict[int, float]]:
    """As few as fit. Each repeats the first columns, and a group stays whole if it can."""
    keys = list(range(min(2, table.text_columns)))
    rest = range(len(keys), len(table.header))
    groups = [list(own) for _, own in groupby(rest, lambda column: table.groups[column] if table.groups else column)]
    for units in (groups, [[column] for column in rest]):
        for count in range(2, len(units) + 1):
            shares = np.array_split(range(len(units)), count)
            parts = [_widths(table, keys + [c for unit in own for c in units[unit]], PAGE, FOOTNOTE) for own in shares]
            if all(parts):
                return parts
    return [dict.fromkeys([*keys, column], PAGE.width / 3.1) for column in rest]


def _widths(table: Table, columns: list[int], span: Span, size: Size) -> dict[int, float]:
    """Each column gets the least that it needs, then headings are unwrapped, then text. Empty if they do not fit."""
    needs = size.font * np.array([_needs(table, column, size) for column in columns]).T
    room, widths = span.width - 2 * size.padding * (len(columns) - 1), needs[0]
    if widths.sum() > room:
        return {}
    for wanted in needs[1:]:
        if wanted.sum() > room:
            widths = widths + (wanted - widths) * (room - widths.sum()) / (wanted.sum() - widths.sum())
            break
        widths = wanted
    return dict(zip(columns, widths.tolist(), strict=True))


def _needs(table: Table, column: int, size: Size) -> tuple[float, float, float]:
    """In ems: the least, with its heading on one line, and with nothing wrapped."""
    rows, title, hanging = range(len(table.rows)), heading(table.header[column]), marks_ems(table, column)
    whole = least = max((cell_ems(table, row, column) for row in rows), default=0.0)
    if column < table.text_columns:
        words = (_longest_word(table.rows[row][column]) * _weight(table, row, column) for row in rows)
        least = max(min(whole, size.unwrapped / size.font), *words, 0.0)
    least = max(least, _longest_word(title)) + hanging
    return least, max(least, ems(title) + hanging), max(whole, ems(title)) + hanging


def _longest_word(text: str) -> float:
    return max(map(ems, re.split("[ \u200b]", breakable(text))))


def _weight(table: Table, row: int, column: int) -> float:
    return _BOLD if (row, column) in table.bold else 1.0


def _header_lines(table: Table, widths: dict[int, float], size: Size) -> int:
    return max(lines(table.header[column], size.font, width) for column, width in widths.items())


def _row_height(table: Table, row: int, widths: dict[int, float], size: Size) -> float:
    wrapped = [
        size.line * lines(table.rows[row][column], 1.1 * size.font, width) + AFTER_WRAPPED
        for column, width in widths.items()
        if size.font * cell_ems(table, row, column) > width + 0.01
    ]
    return max(wrapped, default=size.line) + 0.5 + _RULE * (row in table.rules)


def _runs_within(heights: list[float], room: float, rules: set[int]) -> Iterator[range]:
    """A run ends at a rule, if one is near."""
    first = 0
    for row in range(len(heights)):
        if sum(heights[first : row + 1]) > room and row > first:
            end = max(rules.intersection(range(max(first + 1, row - 4), row + 1)), default=row)
            yield range(first, end)
            first = end
    yield range(first, len(heights))
