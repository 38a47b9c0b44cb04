"""Making a dataset from pandas DataFrames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hakg.data.dataset import Dataset
from hakg.data.reading.assembly import assemble
from hakg.data.reading.formats import native
from hakg.data.reading.table import Table, locate_columns
from hakg.data.reading.text import Column, column, tidied
from hakg.support.errors import HakgError


def from_frames(interactions: pd.DataFrame, triples: pd.DataFrame | None = None, name: str = "data") -> Dataset:
    """The frames have the columns of interactions.csv and triples.csv, and give the same dataset as those files."""
    log = _table(interactions, "interactions", *native.INTERACTION_COLUMNS)
    graph = None if triples is None else _table(triples, "triples", *native.TRIPLE_COLUMNS)
    return assemble(native.from_tables(log, graph), name, "DataFrames")


def _table(frame: pd.DataFrame, role: str, required: Sequence[str], optional: Sequence[str]) -> Table:
    origin = f"the {role} frame"
    if not isinstance(frame, pd.DataFrame):
        raise HakgError(f"The {role} must be a pandas DataFrame, not {type(frame).__name__}.")
    frame = frame.reset_index([level for level in frame.index.names if level and level not in frame.columns])
    places = locate_columns([str(label) for label in frame.columns], required, optional, origin)
    cells = {name: frame.iloc[:, place] for name, place in places.items()}
    columns = {name: tidied(_text(_ranked(c) if name == "timestamp" else c)) for name, c in cells.items()}
    table = Table(origin, columns, np.arange(len(frame)), "row").where(frame.notna().any(axis=1).to_numpy())
    if not len(table):
        raise HakgError(f"The {role} frame is empty.")
    for name, values in cells.items():
        if name != "timestamp":
            rounded = _may_be_rounded(values)
            table.refuse(
                rounded[table.lines], name, f"the {name} {{value}} is too long for a float to keep. Read ids as text"
            )
    return table


def _ranked(times: pd.Series) -> pd.Series:
    """Times that are already typed need no parsing, and only their order matters."""
    typed = pd.api.types.is_float_dtype(times) or pd.api.types.is_datetime64_any_dtype(times)
    return times.rank(method="dense").astype("Int64") if typed else times


def _text(values: pd.Series) -> Column:
    """As a CSV file would spell them, but 7.0 as 7: pandas turns whole numbers into floats at the least excuse."""
    if pd.api.types.is_integer_dtype(values) or isinstance(values.dtype, pd.StringDtype):
        return pa.chunked_array(pa.array(values)).cast(pa.large_string()).combine_chunks().fill_null("")
    places, distinct = pd.factorize(values)
    spelt = [int(v) if isinstance(v, float | np.floating) and v.is_integer() else v for v in distinct]
    return column(["", *map(str, spelt)]).take(places + 1)


def _may_be_rounded(values: pd.Series) -> np.ndarray:
    if not pd.api.types.is_float_dtype(values):
        return np.zeros(len(values), bool)
    return np.spacing(np.abs(values.to_numpy(na_value=np.nan))) > 1
