"""A table as booktabs floats, in the layout that fits it."""

from itertools import groupby

from figures import latex
from figures.latex import ems, escape
from figures.notes import printed
from figures.table_layout import AFTER_WRAPPED, Block, Size, cell_ems, heading, lay_out, marks_ems, number_and_marks
from figures.tables import Table


def latex_table(table: Table, name: str, title: str, notes: list[str]) -> str:
    note = " ".join(printed(notes))
    span, size, floats = lay_out(table, title, note)
    parts = [
        [
            rf"\begin{{table{span.star}}}[tp]\centering",
            *latex.caption("tab", name, title, part),
            rf"\{size.command}\setlength{{\tabcolsep}}{{{size.padding:g}pt}}",
            *(line for block in blocks for line in _tabular(table, block, size)),
            rf"\parbox{{\linewidth}}{{\footnotesize {escape(note)}}}",
            rf"\end{{table{span.star}}}",
        ]
        for part, blocks in enumerate(floats)
    ]
    return latex.file("booktabs", notes, parts)


def _tabular(table: Table, block: Block, size: Size) -> list[str]:
    hanging = {column: marks_ems(table, column) for column in block.widths}

    def line(row: int | None) -> str:
        cells = (_cell(table, row, column, width, hanging[column], size) for column, width in block.widths.items())
        text = " & ".join(cells)
        return text + r" \\" + rf"\addlinespace[{AFTER_WRAPPED}pt]" * (r"\parbox[t]" in text)

    body = []
    for row in block.rows:
        body += [r"\midrule"] * (row in table.rules or row == block.rows.start) + [line(row)]
    columns = "".join("lr"[column >= table.text_columns] for column in block.widths)
    return [
        rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        r"\toprule",
        *(_groups(table, block, size) if table.groups else []),
        line(None),
        *body,
        r"\bottomrule",
        r"\end{tabular}\par\medskip",
    ]


def _cell(table: Table, row: int | None, column: int, width: float, hanging: float, size: Size) -> str:
    """A row of None is the header."""
    is_text, width = column < table.text_columns, width - hanging * size.font
    whole = table.header[column] if row is None else table.rows[row][column]
    text, marks = (whole, "") if is_text or row is None else number_and_marks(whole)
    wraps = size.font * (ems(text) if row is None else cell_ems(table, row, column)) > width + 0.01
    text = escape(heading(text) if row is None and wraps else text)
    text = rf"\textbf{{{text}}}" if (row, column) in table.bold else text
    text = rf"\underline{{\smash{{{text}}}}}" if (row, column) in table.underlined else text
    if wraps:
        text = _box(text, width, "b" if row is None else "t", "raggedright" if is_text else "raggedleft")
    return text + rf"\makebox[{hanging * size.font:.1f}pt][l]{{{escape(marks)}}}" * bool(hanging)


def _groups(table: Table, block: Block, size: Size) -> list[str]:
    cells, rules, first = [], [], 1
    for name, own in groupby(block.widths, lambda column: table.groups[column]):
        widths = [block.widths[column] for column in own]
        room, last = sum(widths) + 2 * size.padding * (len(widths) - 1), first + len(widths) - 1
        text = escape(name) if size.font * ems(name) <= room else _box(escape(name), room, "b", "centering")
        is_last = last == len(block.widths)
        cells.append(
            rf"\multicolumn{{{len(widths)}}}{{c{'@{}' * is_last}}}{{{text}}}" if name else "&" * (last - first)
        )
        rules += [rf"\cmidrule({'l' if is_last else 'lr'}){{{first}-{last}}}"] * bool(name)
        first = last + 1
    return [" & ".join(cells) + r" \\", "".join(rules)]


def _box(text: str, width: float, position: str, alignment: str) -> str:
    return rf"\parbox[{position}]{{{width:.1f}pt}}{{\{alignment}\strut {text}\strut}}"
