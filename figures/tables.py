"""A table of text as Markdown, booktabs LaTeX or terminal output, and a frame as CSV. Text stays text in each."""

import re
from dataclasses import dataclass, field

import pandas as pd
import rich.box
import rich.table
from rich.text import Text

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "]": "{]}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "*": "{*}", "\n": " "},
    **{"±": r"$\pm$", "†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}", "≈": r"$\approx$", "×": r"$\times$"},
    **{"–": "--", "−": "$-$", "≥": r"$\geq$", "≤": r"$\leq$", "ρ": r"$\rho$", "∞": r"$\infty$"},
}


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    text_columns: int = 1  # on the left; the rest hold numbers
    bold: set[tuple[int, int]] = field(default_factory=set)  # (row, column)
    rules: set[int] = field(default_factory=set)  # rows with a line above them


def markdown(table: Table, title: str, notes: list[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).replace("\n", " ")

    body = [
        [f"**{escape(cell)}**" if (row, column) in table.bold else escape(cell) for column, cell in enumerate(cells)]
        for row, cells in enumerate(table.rows)
    ]
    alignment = ["---" if column < table.text_columns else "--:" for column in range(len(table.header))]
    lines = ["| " + " | ".join(cells) + " |" for cells in ([*map(escape, table.header)], alignment, *body)]
    return "\n\n".join([f"**{escape(title)}**", "\n".join(lines), escape(" ".join(notes))]) + "\n"


def latex(table: Table, title: str, notes: list[str]) -> str:
    """A float that needs the booktabs and graphicx packages. It shrinks to the line's width if it must."""

    def escape(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in text)

    wide = [any(len(cells[column]) > 45 for cells in table.rows) for column in range(len(table.header))]
    columns = "".join("p{6cm}" if long else "lr"[column >= table.text_columns] for column, long in enumerate(wide))
    lines = [" & ".join(map(escape, table.header)) + r" \\", r"\midrule"]
    for row, cells in enumerate(table.rows):
        texts = [
            rf"\textbf{{{escape(cell)}}}" if (row, k) in table.bold else escape(cell) for k, cell in enumerate(cells)
        ]
        lines += [r"\midrule"] * (row in table.rules) + [" & ".join(texts) + r" \\"]
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}[t]\centering\small",
            rf"\caption{{{escape(title)}.}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escape(' '.join(notes))}}}",
            r"\end{table}",
            "",
        ]
    )


def terminal(table: Table) -> rich.table.Table:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, name in enumerate(table.header):
        shown.add_column(Text(name), justify="left" if column < table.text_columns else "right", overflow="fold")
    for row, cells in enumerate(table.rows):
        texts = [Text(cell, "bold" if (row, column) in table.bold else "") for column, cell in enumerate(cells)]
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
