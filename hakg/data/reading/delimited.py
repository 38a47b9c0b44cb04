"""Reading a file with a header, such as CSV, as people save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hakg.data.reading.folders import read_text
from hakg.data.reading.table import Table, columns_named, locate_columns
from hakg.data.reading.text import Column, column, equals, joined, tidied
from hakg.support.arrays import Ints
from hakg.support.errors import HakgError

SEPARATORS = ",\t;| "
HEADER_WITHIN = 50  # lines
BATCH = 2_000  # rows held as Python strings at a time


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """The named columns, trimmed, without the title above the header and without blank rows."""
    text = read_text(path)
    header_line, separator, header = _find_header(text, required)
    places = locate_columns(header, required, optional, f"{path}, line {header_line}")
    body = "".join(text.split("\n", header_line)[header_line:])
    del text
    cells, lines = _regular_rows(body, separator, len(header), header_line + 1) or _irregular_rows(
        body, separator, len(header), header_line + 1, path
    )
    cells = [(tidied if place in places.values() else pc.utf8_trim_whitespace)(v) for place, v in enumerate(cells)]
    blank = reduce(np.logical_and, (equals(values, "") for values in cells))
    header_again = reduce(np.logical_and, (equals(cells[place], header[place]) for place in places.values()))
    table = Table(str(path), {name: cells[place] for name, place in places.items()}, lines)
    table = table.where(~(blank | header_again))
    if not len(table):
        raise HakgError(f"{path} is empty below its header on line {header_line}.")
    return table


def _find_header(text: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The line, separator and cells that name the most required columns; the earliest of equals."""
    readings = [
        (
            number,
            separator,
            [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))],
        )
        for number, line in enumerate(text[:100_000].split("\n")[:HEADER_WITHIN], 1)
        if line.strip()
        for separator in SEPARATORS
    ]

    def merit(reading: tuple[int, str, list[str]]) -> tuple[int, bool]:
        _, separator, header = reading
        return sum(bool(columns_named(header, name)) for name in required), separator != " " and len(header) > 1

    return max(readings, key=merit, default=(1, ",", [""]))


def _regular_rows(body: str, separator: str, width: int, first_line: int) -> tuple[list[Column], Ints] | None:
    """Arrow is much faster than the csv module, but only where each line is one full row."""
    if separator == " " or ' "' in body or body.count('"') % 2:
        return None
    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != body.count("\n") + (not body.endswith("\n")):
        return None
    return [values.combine_chunks() for values in table.columns], first_line + np.arange(len(table))


def _irregular_rows(body: str, separator: str, width: int, first_line: int, path: Path) -> tuple[list[Column], Ints]:
    """Rows may be short, end in spare separators, or hold quoted cells that are padded or span lines."""
    body = re.sub(rf'" +(?=[\n{separator.strip(" ")}]|\Z)', '"', body)
    text_lines = (line.group() for line in re.finditer(r".*\n|.+", body))
    reader = csv.reader(text_lines, delimiter=separator, skipinitialspace=True, strict=True)
    lines: list[int] = []

    def rows() -> Iterator[list[str]]:
        line = first_line
        try:
            for row in reader:
                if "".join(row[width:]).strip():
                    raise HakgError(
                        f"{path}, line {line}: {len(row)} cells, but the header has {width}. "
                        f"Put quotes around a cell that holds {separator!r}."
                    )
                lines.append(line)
                yield row if len(row) == width else (row + [""] * width)[:width]
                line = first_line + reader.line_num
        except csv.Error as error:
            raise HakgError(f"{path}, line {line}: a quote is not closed where its cell ends ({error}).") from None

    remaining, batches = rows(), [[column([])] * width]
    while batch := list(islice(remaining, BATCH)):
        batches.append([column(cells) for cells in zip(*batch, strict=True)])
    return [joined(*pieces) for pieces in zip(*batches, strict=True)], np.array(lines, np.int64)
