"""Reading a file of separated cells, such as CSV, as people save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hakg.data.reading.folders import File, read_text
from hakg.data.reading.layout import Entry
from hakg.data.reading.table import SPELLINGS, Table, Unclear, Wanted, table_of
from hakg.data.reading.text import Column, column, equals, joined, tidied
from hakg.support.arrays import Ints
from hakg.support.errors import HakgError

SEPARATORS = ("\t", "::", ";", ",", "|", " ")
STAND_IN = "\x1f"  # for a separator that is longer than the parsers' one byte
HEADER_WITHIN = 50  # lines
BATCH = 2_000  # rows held as Python strings at a time


def read_table(path: File, required: Sequence[str], optional: Sequence[str] = (), entry: Entry | None = None) -> Table:
    """The named columns, trimmed, without the title above the header and without blank rows."""
    entry = entry or Entry(file=path.name)
    wanted, text = Wanted(required, optional, entry.places), read_text(path, entry.encoding)
    header_line, separator, header = find_header(text, wanted, entry)
    places = wanted.locate(header, f"{path}, line {header_line or 1}")
    if entry.header is None and any(type(place) is int for place in entry.places.values()):
        raise HakgError(f"{path}: its columns are given by position, so also state header = true or header = false.")
    body = "".join(text.split("\n", header_line)[header_line:]) if header_line else text
    del text
    if len(separator.encode()) > 1:
        body, separator = body.replace(separator, STAND_IN), STAND_IN
    shape = body, separator, len(header), header_line + 1, entry
    cells, lines = _regular_rows(*shape) or _irregular_rows(*shape, path)
    del body, shape
    cells = [(tidied if place in places.values() else pc.utf8_trim_whitespace)(v) for place, v in enumerate(cells)]
    unwanted = reduce(np.logical_and, (equals(values, "") for values in cells))
    if header_line and places:
        unwanted |= reduce(np.logical_and, (equals(cells[place], header[place]) for place in places.values()))
    table = table_of(str(path), header, cells, lines, places).where(~unwanted)
    if not len(table):
        raise HakgError(f"{path} is empty below its header on line {header_line}.")
    if (
        (entry.headless or entry.header)
        and required
        and all(Wanted().candidates([str(table.columns[r][0])], r) for r in required)
    ):
        raise HakgError(f"{path}, line {table.lines[0]}: this looks like a header. State header = true, and its names.")
    return table


def find_header(text: str, wanted: Wanted, entry: Entry) -> tuple[int, str, list[str]]:
    """The line, separator and cells that name the most columns; the earliest of equals. Line 0 means no header."""
    lines = [(n, line) for n, line in enumerate(text[:100_000].split("\n")[:HEADER_WITHIN], 1) if line.strip()]
    separators = [entry.separator] if entry.separator else SEPARATORS
    readings = [(n, mark, _cells(line, mark, entry)) for n, line in lines for mark in separators]
    widths = {mark: {len(cells) for _, other, cells in readings if other == mark} for mark in separators}
    roles = wanted.required or SPELLINGS

    def merit(reading: tuple[int, str, list[str]]) -> tuple[int, bool, bool, bool]:
        _, mark, cells = reading
        named = 0 if entry.headless else sum(any(cells[p] for p in wanted.candidates(cells, r)) for r in roles)
        splits = len(cells) > 1
        return named, splits and mark != " ", splits, len(widths[mark]) == 1

    if entry.headless:
        readings = readings[: len(separators)]
    line, separator, cells = max(readings, key=merit, default=(1, ",", [""]))
    if not entry.headless:
        return line, separator, cells
    return 0, separator, entry.header if isinstance(entry.header, list) else [str(n + 1) for n in range(len(cells))]


def _cells(line: str, separator: str, entry: Entry) -> list[str]:
    if len(separator) == 1 and entry.quotes is not False:
        with suppress(csv.Error):
            return [
                cell.strip() for cell in next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
            ]
    return [cell.strip() for cell in line.split(separator)]


def _regular_rows(
    body: str, separator: str, width: int, first_line: int, entry: Entry
) -> tuple[list[Column], Ints] | None:
    """Arrow is much faster than the csv module, but only where each line is one full row."""
    quoted = entry.quotes is not False
    if quoted and (' "' in body or body.count('"') % 2):
        return None
    if separator == " " and ("  " in body or "\n " in body or body.startswith(" ")):
        return None
    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, quote_char=quoted and '"', ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != body.count("\n") + (not body.endswith("\n")):
        return None
    return [values.combine_chunks() for values in table.columns], first_line + np.arange(len(table))


def _irregular_rows(
    body: str, separator: str, width: int, first_line: int, entry: Entry, path: File
) -> tuple[list[Column], Ints]:
    """Rows may be short, end in spare separators, or hold quoted cells that are padded or span lines."""
    quoted = entry.quotes is not False
    if quoted:
        body = re.sub(rf'" +(?=[\n{re.escape(separator.strip(" "))}]|\Z)', '"', body)
    text_lines = (line.group() for line in re.finditer(r".*\n|.+", body))
    reader = csv.reader(
        text_lines, delimiter=separator, skipinitialspace=True, strict=True, quotechar='"' if quoted else None
    )
    lines: list[int] = []
    shown = entry.separator or ("::" if separator == STAND_IN else separator)
    literal = "If quotes are ordinary characters here, state quotes = false in dataset.toml"

    def rows() -> Iterator[list[str]]:
        line = first_line
        try:
            for row in reader:
                next_line = first_line + reader.line_num
                if "".join(row[width:]).strip() or (len(row) < width and entry.headless and "".join(row).strip()):
                    advice = f" Put quotes around a cell that holds {shown!r}." if len(row) > width and quoted else ""
                    raise HakgError(f"{path}, line {line}: {len(row)} cells, but there are {width} columns.{advice}")
                if next_line > line + 1 and entry.quotes is None and _holds_rows(row, separator, width):
                    raise Unclear(
                        f"{path}, line {line}: a quote opens here and closes on line {next_line - 1}, around what "
                        f"look like rows. {literal}; if this is one cell, quotes = true."
                    )
                lines.append(line)
                yield row if len(row) == width else (row + [""] * width)[:width]
                line = next_line
        except csv.Error as error:
            raise HakgError(
                f"{path}, line {line}: a quote is not closed where its cell ends ({error}). {literal}."
            ) from None

    remaining, batches = rows(), [[column([])] * width]
    while batch := list(islice(remaining, BATCH)):
        batches.append([column(cells) for cells in zip(*batch, strict=True)])
    return [joined(*pieces) for pieces in zip(*batches, strict=True)], np.array(lines, np.int64)


def _holds_rows(row: list[str], separator: str, width: int) -> bool:
    """Whether most of the lines that one row spans would be full rows themselves, but for the quotes."""
    full = [line.count(separator) == width - 1 for line in separator.join(row).split("\n") if line.strip()]
    return len(full) > 1 and sum(full) > len(full) / 2
