"""A figure as pages of panels, one or two columns wide: a band for each dataset, under one legend."""

import io
import warnings
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.lines import Line2D
from matplotlib.text import Text

from figures import fonts, latex, panels, style
from figures.lettering import inches, wrapped

DPI = 200
_WIDEST_PANEL = 3.33  # inches, as is every length here

Row = list[pd.DataFrame]  # the panels that stand side by side


class _Legend(NamedTuple):
    labels: list[str]
    columns: int
    height: float


def render(frame: pd.DataFrame, name: str, title: str, notes: list[str]) -> dict[str, bytes]:
    """By file name: a PDF and its LaTeX for two columns, the same for one, and a PNG that holds its notes.

    One column has room only for the rows that are `main`, if the frame says which those are.
    """
    words = frame.select_dtypes(include=["object", "str"]).astype(str).fillna("").to_numpy().ravel()
    families, files = fonts.families("".join({*words, *notes})), dict[str, bytes]()
    narrow = frame[frame["main"]] if "main" in frame else frame
    with matplotlib.rc_context(style.settings() | {"font.family": families}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # refused below, by name
        for stem, span, rows in ((name, latex.PAGE, frame), (f"{name}-column", latex.COLUMN, narrow)):
            pages = draw(rows, span.width / latex.POINTS_AN_INCH, latex.room_for_figure(span, title, notes))
            shown = [*pages, _notes(notes, pages[0].get_figwidth())] if span is latex.PAGE else pages
            fonts.require([text.get_text() for page in shown for text in page.findobj(Text)], families)
            files |= {f"{stem}.png": _png(shown)} if span is latex.PAGE else {}
            files[f"{stem}.pdf"] = _pdf(pages)
            files[f"{stem}.tex"] = latex.figure(stem, title, notes, span, [p.get_figwidth() for p in pages]).encode()
    return files


def draw(frame: pd.DataFrame, width: float, height: float) -> list[Figure]:
    """One panel for each dataset and `panel`, drawn as its `kind` says, on as many pages of this size as it takes.

    Every row has dataset, dataset_title, panel, kind, x_label, value, model, label, role, focus and marks.
    """
    looks, rows = style.looks(frame), _arrange(frame, width)
    width = min(width, _WIDEST_PANEL * max(map(len, rows)) + 0.15 * max(0, len(looks) - 4))
    labels = [wrapped(look.label + panels.marks(frame[frame["model"] == m]), 1.25) for m, look in looks.items()]
    legend = _legend(labels, width)
    pages: list[list[Row]] = [[]]
    for row in rows:
        if pages[-1] and _page_height([*pages[-1], row], legend) > height:
            pages.append([])
        pages[-1].append(row)
    return [_page(own, looks, legend, width, height) for own in pages]


def _page(rows: list[Row], looks: panels.Looks, legend: _Legend, width: float, tallest: float) -> Figure:
    height = min(tallest, _page_height(rows, legend))
    figure = Figure(figsize=(width, height), dpi=DPI, layout="constrained")
    FigureCanvasAgg(figure)
    sections = [list(own) for _, own in groupby(rows, lambda row: all(map(_is_ranking, row)))]
    places = figure.add_gridspec(len(sections), height_ratios=[sum(map(_axes_height, own)) for own in sections])
    for number, section in enumerate(sections):
        shares = [0.62 if _is_ranking(panel) else 1 for panel in max(section, key=len)]
        heights = list(map(_axes_height, section))
        cells = places[number].subgridspec(len(section), len(shares), width_ratios=shares, height_ratios=heights)
        for line, column, panel in _numbered(section):
            axes, first = figure.add_subplot(cells[line, column]), panel.iloc[0]
            room = width / len(shares) - _kind(panel).margin(panel)
            axes.set_xlabel(wrapped(first["x_label"], room))
            axes.set_ylabel(wrapped(first.get("y_label", first["panel"]), heights[line]))
            axes.set_title(wrapped(first.get("heading", first["dataset_title"]), room, 7.5), loc="left")
            _kind(panel).draw(axes, panel, looks)
            if panel["value"].isna().all():
                axes.set(xticks=[], yticks=[])
                axes.minorticks_off()
                axes.text(0.5, 0.5, "not run", transform=axes.transAxes, ha="center", color="#777777")
    if _shows(legend, rows):
        handles = [Line2D([], [], **look.line()) for look in looks.values()]
        spacing = {"columnspacing": 1.0, "handletextpad": 0.4, "labelspacing": 0.3, "borderpad": 0}
        figure.legend(handles, legend.labels, loc="outside upper center", ncols=legend.columns, **spacing)
    return figure


def _arrange(frame: pd.DataFrame, width: float) -> list[Row]:
    """Datasets with one panel each stand side by side, and a long band wraps."""
    bands = [[rows for _, rows in own.groupby("panel", sort=False)] for _, own in frame.groupby("dataset", sort=False)]
    rankings = []
    if len(bands) > 1:  # they are tall, and would make every band so
        rankings = [panel for band in bands for panel in band if _is_ranking(panel)]
        bands = [[panel for panel in band if not _is_ranking(panel)] for band in bands]
    if max(map(len, bands)) == 1:
        bands = [[panel for band in bands for panel in band]]
    rows = []
    for band in filter(None, [*bands, rankings]):
        most = max(1, int(width / np.mean([_kind(each).width(each) + _kind(each).margin(each) for each in band])))
        count = -(-len(band) // -(-len(band) // most))
        rows += [band[first : first + count] for first in range(0, len(band), count)]
    return rows


def _numbered(rows: list[Row]) -> Iterator[tuple[int, int, pd.DataFrame]]:
    return ((line, column, panel) for line, row in enumerate(rows) for column, panel in enumerate(row))


def _kind(panel: pd.DataFrame) -> panels.Kind:
    return panels.KINDS[panel["kind"].iloc[0]]


def _is_ranking(panel: pd.DataFrame) -> bool:
    return panel["kind"].iloc[0] == "ranking"


def _axes_height(row: Row) -> float:
    return max(_kind(panel).height(panel) for panel in row)


def _page_height(rows: list[Row], legend: _Legend) -> float:
    ticks = sum(max(str(panel.iloc[0].get("tick")).count("\n") for panel in row) for row in rows)
    return sum(map(_axes_height, rows)) + 0.5 * len(rows) + 0.1 * ticks + legend.height * _shows(legend, rows)


def _shows(legend: _Legend, rows: list[Row]) -> bool:
    return len(legend.labels) > 1 and any(_kind(panel).needs_a_legend for row in rows for panel in row)


def _legend(labels: list[str], width: float) -> _Legend:
    """With as many columns as fit."""
    sizes = np.array([(inches(label) + 0.34, label.count("\n") + 1) for label in labels])
    for columns in range(len(labels), 0, -1):
        parts = np.array_split(sizes, columns)
        if sum(part[:, 0].max() for part in parts) <= width:
            break
    return _Legend(labels, columns, 0.1 + 0.13 * max(part[:, 1].sum() for part in parts))


def _notes(notes: list[str], width: float) -> Figure:
    text = wrapped(" ".join(notes), width - 0.2, 6)
    figure = Figure(figsize=(width, 0.08 + 0.105 * (text.count("\n") + 1)), dpi=DPI)
    FigureCanvasAgg(figure)
    figure.text(0.05 / width, 0.5, text, fontsize=6, color="#333333", va="center")
    return figure


def _png(figures: list[Figure]) -> bytes:
    """One under another."""
    pictures, buffer = [], io.BytesIO()
    for figure in figures:
        figure.canvas.draw()
        figure.set_layout_engine("none")  # spares the PDF a second layout
        pictures.append(np.asarray(figure.canvas.buffer_rgba()))  # type: ignore[attr-defined]
    imsave(buffer, np.concatenate(pictures), format="png", dpi=DPI)
    return buffer.getvalue()


def _pdf(pages: list[Figure]) -> bytes:
    buffer = io.BytesIO()
    with PdfPages(buffer, metadata={"CreationDate": None}) as document:
        for page in pages:
            document.savefig(page)
    return buffer.getvalue()
