"""Making a dataset from pandas DataFrames."""

import pandas as pd

from hakg.data.dataset import Dataset
from hakg.data.reading import triples as graphs
from hakg.data.reading.assembly import assemble
from hakg.data.reading.entries import known_ids
from hakg.data.reading.layout import Entry, Graph, Interactions, Layout
from hakg.data.reading.logs import read_log
from hakg.data.reading.pairs import Filters
from hakg.data.reading.raw import Notes, RawData
from hakg.data.reading.table import Table, Wanted
from hakg.data.reading.typed import frame_table
from hakg.support.errors import HakgError


def from_frames(
    interactions: pd.DataFrame,
    triples: pd.DataFrame | None = None,
    name: str = "data",
    min_rating: float | None = None,
    core: int | None = None,
) -> Dataset:
    """The frames have the columns of interactions.csv and triples.csv, and give the same dataset as those files."""
    filters, notes, graph = Filters(min_rating, core), Notes(), None
    log = read_log(_table(interactions, "interactions", Interactions), notes)
    if triples is not None and len(log.users):
        table, known = _table(triples, "triples", Graph), known_ids(log)
        graph = graphs.with_item_heads(graphs.stated_triples(table, Layout()), known, table.origin)
        graphs.check_match(graph, known, table.origin)
        graphs.note_lookalikes(graph, known, table.origin, notes)
    return assemble(RawData(log, graph, notes=notes), name, filters, "DataFrames")


def _table(frame: pd.DataFrame, role: str, kind: type[Entry]) -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise HakgError(f"The {role} must be a pandas DataFrame, not {type(frame).__name__}.")
    return frame_table(frame, Wanted(kind.REQUIRED, kind.OPTIONAL), f"the {role} frame")
