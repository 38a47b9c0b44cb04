"""A figure as a page of panels: a band for each dataset, one legend, and the notes beneath."""

import io
import textwrap

import matplotlib
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from figures import panels, style

_NOTE_SIZE, _NOTE_WIDTH = 6, 155


def render(frame: pd.DataFrame, notes: list[str]) -> dict[str, bytes]:
    """The PDF and the PNG, by suffix."""
    with matplotlib.rc_context(style.settings()):
        figure, files = draw(frame, notes), {}
        for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, dpi=200, metadata=metadata)
            files[suffix] = buffer.getvalue()
        return files


def draw(frame: pd.DataFrame, notes: list[str]) -> Figure:
    """One panel for each dataset and `panel`, drawn as its `kind` says.

    Every row has dataset, panel, kind, x_label, value, model, label, role, focus and marks.
    """
    looks = style.looks(frame)
    grid = _arrange(frame)
    columns = max(map(len, grid))
    with_legend = len(looks) > 1 and "clusters" not in set(frame["kind"])
    labels = [panels.short(look.label) + panels.marks(frame[frame["model"] == model]) for model, look in looks.items()]
    legend_columns = max(1, min(8, len(labels), int(108 / (4.5 + max(map(len, labels))))))
    width = style.PAGE_WIDTH if columns > 1 or len(looks) > 3 else style.PAGE_WIDTH * 0.55
    note = textwrap.fill(" ".join(notes), int(_NOTE_WIDTH * width / style.PAGE_WIDTH))
    note_height = 0.08 + 0.105 * (note.count("\n") + 1)
    band = 2.1 if "ranking" not in set(frame["kind"]) else max(2.3, 0.65 + 0.125 * len(looks))
    height = band * len(grid) + note_height + with_legend * (0.1 + 0.15 * -(-len(labels) // legend_columns))

    figure = Figure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    figure.get_layout_engine().set(rect=(0, note_height / height, 1, 1 - note_height / height))  # type: ignore[union-attr, call-arg]
    ratios = [0.62 if rows["kind"].iloc[0] == "ranking" else 1 for rows in max(grid, key=len)]
    cells = figure.add_gridspec(len(grid), columns, width_ratios=ratios)
    for row, band_rows in enumerate(grid):
        for column, rows in enumerate(band_rows):
            axes, first = figure.add_subplot(cells[row, column]), rows.iloc[0]
            axes.set(xlabel=first["x_label"], ylabel=first.get("y_label", first["panel"]))
            axes.set_title(_title(first, columns), loc="left")
            panels.KINDS[first["kind"]](axes, rows, looks)
            if rows["value"].isna().all():
                axes.text(0.5, 0.5, "not run", transform=axes.transAxes, ha="center", color="#777777")
    if with_legend:
        handles = [Line2D([], [], **look.line()) for look in looks.values()]
        figure.legend(
            handles, labels, loc="outside upper center", ncols=legend_columns, columnspacing=1.3, handletextpad=0.5
        )
    figure.text(0.008, 0.04 / height, note, fontsize=_NOTE_SIZE, color="#333333", va="bottom")
    return figure


def _arrange(frame: pd.DataFrame) -> list[list[pd.DataFrame]]:
    """Rows of panels. Datasets with one panel each stand side by side, and a long band wraps."""
    bands = [[rows for _, rows in own.groupby("panel", sort=False)] for _, own in frame.groupby("dataset", sort=False)]
    if len(bands[0]) == 1:
        bands = [[band[0] for band in bands]]
    most = 4 if {"ranking", "clusters"} & set(frame["kind"]) else 3
    width = -(-len(bands[0]) // -(-len(bands[0]) // most))
    return [band[first : first + width] for band in bands for first in range(0, len(band), width)]


def _title(first: pd.Series, columns: int) -> str:
    dataset = panels.short(first["dataset"], (12 if first["kind"] == "ranking" else 76 // columns))
    if first["kind"] == "clusters":
        return f"{panels.short(first['label'], 18)}{first['marks']}\n{dataset}"
    return dataset
