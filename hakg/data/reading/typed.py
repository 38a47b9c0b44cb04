"""Reading columns that already have types: DataFrames and Parquet files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from hakg.data.reading import folders
from hakg.data.reading.table import MEASURES, Table, Wanted, sample_rows
from hakg.data.reading.text import Column, column, tidied
from hakg.support.errors import HakgError


def read_parquet(path: folders.File, wanted: Wanted) -> Table:
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(folders.read_bytes(path)))
        stored = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        if max(stored, 8 * file.metadata.num_rows * file.metadata.num_columns) > folders.MAX_BYTES:
            raise folders.too_large(path)
        frame = file.read(use_threads=False).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise HakgError(f"{path} cannot be read as Parquet: {error}") from None
    return frame_table(frame, wanted, str(path))


def frame_table(frame: pd.DataFrame, wanted: Wanted, origin: str) -> Table:
    frame = frame.reset_index([level for level in frame.index.names if level and level not in frame.columns])
    header = [str(label) for label in frame.columns]
    places = wanted.locate(header, origin)
    cells = {role: frame.iloc[:, place] for role, place in places.items()}
    columns = {role: _measure(c) if role in ("timestamp", "rating") else _text(c) for role, c in cells.items()}
    table = Table(origin, columns, np.arange(len(frame)), "row").where(frame.notna().any(axis=1).to_numpy())
    if not len(table):
        raise HakgError(f"{origin} is empty.")
    for role, values in cells.items():
        if role not in MEASURES and pd.api.types.is_float_dtype(values):
            rounded = np.spacing(np.abs(values.to_numpy(na_value=np.nan)))[table.lines] > 1
            table.refuse(rounded, role, f"the {role} {{value}} is too long for a float to keep. Read ids as text")
    sample = frame.iloc[sample_rows(len(frame))]
    others = (place for place in range(len(header)) if place not in places.values())
    return replace(table, unused={header[place]: _text(sample.iloc[:, place]) for place in others})


def _measure(values: pd.Series) -> Column:
    """Floats and dates need no parsing."""
    typed = pd.api.types.is_float_dtype(values) or pd.api.types.is_datetime64_any_dtype(values)
    array = pa.chunked_array(pa.array(values)).combine_chunks() if typed else _text(values)
    if pa.types.is_float32(array.type):  # through its spelling, or 4.1 would fall below 4.1
        return array.cast(pa.string()).cast(pa.float64())
    return array.cast(pa.timestamp("s")) if pa.types.is_date(array.type) else array


def _text(values: pd.Series) -> Column:
    """As a CSV file would spell them, but 7.0 as 7: pandas turns whole numbers into floats at the least excuse."""
    if pd.api.types.is_integer_dtype(values) or isinstance(values.dtype, pd.StringDtype):
        return tidied(pa.chunked_array(pa.array(values)).cast(pa.large_string()).combine_chunks().fill_null(""))
    try:
        places, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):  # cells that hold lists
        places, distinct = pd.factorize(values.map(lambda cell: "|".join(map(str, np.ravel(cell))), "ignore"))
    spelt = [int(v) if isinstance(v, float | np.floating) and v.is_integer() else v for v in distinct]
    return tidied(column(["", *map(str, spelt)])).take(places + 1)
