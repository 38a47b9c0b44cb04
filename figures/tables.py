"""A table of text as Markdown or terminal output, and a frame as CSV. Text stays text in each."""

import re
from dataclasses import dataclass, field

import pandas as pd
import rich.box
import rich.table
from rich.text import Text


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    text_columns: int = 1  # on the left; the rest hold numbers
    bold: set[tuple[int, int]] = field(default_factory=set)  # (row, column)
    rules: set[int] = field(default_factory=set)  # rows with a line above them
    underlined: set[tuple[int, int]] = field(default_factory=set)
    groups: list[str] = field(default_factory=list)  # for each column, the heading that it shares with its neighbours

    def full_header(self, separator: str) -> list[str]:
        groups = self.groups or [""] * len(self.header)
        return [separator.join(filter(None, pair)) for pair in zip(groups, self.header, strict=True)]


def markdown(table: Table, title: str, notes: list[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).replace("\n", " ")

    def styled(place: tuple[int, int], text: str) -> str:
        return f"**{text}**" if place in table.bold else f"<ins>{text}</ins>" if place in table.underlined else text

    body = [[styled((row, k), escape(cell)) for k, cell in enumerate(cells)] for row, cells in enumerate(table.rows)]
    alignment = ["---" if column < table.text_columns else "--:" for column in range(len(table.header))]
    header = [*map(escape, table.full_header(" "))]
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, alignment, *body)]
    return "\n\n".join([f"**{escape(title)}**", "\n".join(lines), escape(" ".join(notes))]) + "\n"


def terminal(table: Table) -> rich.table.Table:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, name in enumerate(table.full_header("\n")):
        shown.add_column(Text(name), justify="left" if column < table.text_columns else "right", overflow="fold")
    for row, cells in enumerate(table.rows):
        texts = [
            Text(cell, "bold" if (row, k) in table.bold else "underline" if (row, k) in table.underlined else "")
            for k, cell in enumerate(cells)
        ]
        shown.add_row(*texts, end_section=row + 1 in table.rules)
    return shown


def csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return "'" + cell if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    texts = frame.select_dtypes(include=["object", "str"]).map(inert)
    return frame.assign(**{str(name): column for name, column in texts.items()}).to_csv(
        index=False, float_format="%.6g"
    )
