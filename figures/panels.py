"""The kinds of panel. Each draws its rows of the frame on one Axes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from figures import subgraph
from figures.lettering import inches, wrapped
from figures.style import GROUP_COLOURS, GROUP_MARKERS, Look

Looks = dict[str, Look]

_LINE, _LONGEST_LABEL = 0.1, 0.72  # inches
_SHADES = LinearSegmentedColormap.from_list("", ["#8DBBDB", "#FFFFFF", "#F7A872"])  # light enough for black text


class Kind(NamedTuple):
    """How a panel is drawn, and the inches that it needs for its rows."""

    draw: Callable[[Axes, pd.DataFrame, Looks], None]
    width: Callable[[pd.DataFrame], float] = lambda rows: 1.65  # the least, of its Axes
    height: Callable[[pd.DataFrame], float] = lambda rows: 1.55
    margin: Callable[[pd.DataFrame], float] = lambda rows: 0.55  # for labels at its sides
    needs_a_legend: bool = False


def marks(rows: pd.DataFrame) -> str:
    """The footnote marks that these rows have earned."""
    return "".join(dict.fromkeys("".join(rows["marks"])))


def curves(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Lines over a numeric x. Markers are staggered so that neighbours stay apart, and the focus has its interval."""
    for place, (model, own) in enumerate(rows.groupby("model", sort=False)):
        look, every = looks[str(model)], max(1, min(len(looks) // 3, len(own) // 3), len(own) // 8)
        axes.plot(own["x"], own["value"], markevery=(place % every, every), **look.line())
        if look.focus and "low" in own:
            axes.fill_between(own["x"], own["low"], own["high"], color=look.colour, alpha=0.13, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))


def epochs(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Curves of very different lengths, on a logarithmic x."""
    for model, own in rows.groupby("model", sort=False):
        axes.plot(own["x"], own["value"], markevery=[int(own["value"].fillna(0).argmax())], **looks[str(model)].line())
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3), numticks=12))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def steps(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Values with intervals at a few labelled places. Several models stand side by side, and a default is ringed."""
    places = {tick: place for place, tick in enumerate(dict.fromkeys(rows["tick"]))}
    models = list(dict.fromkeys(rows["model"]))
    spread = min(0.72, 0.1 * (len(models) - 1))
    for shift, model in zip(np.linspace(-spread / 2, spread / 2, len(models)), models, strict=True):
        own, look = rows[rows["model"] == model], looks[model]
        x, line = own["tick"].map(places) + shift, look.line()
        if len(models) > 4 and not look.focus:
            line |= {"linestyle": "none", "markersize": 0.85 * line["markersize"]}
        axes.vlines(x, own["low"], own["high"], color=look.colour, linewidth=0.7)
        axes.plot(x, own["value"], **line)
    for tick, value in rows.loc[rows["is_default"], ["tick", "value"]].to_numpy() if "is_default" in rows else ():
        axes.axhline(value, color="#555555", linewidth=0.6, linestyle=(0, (3, 2)))
        axes.plot(places[tick], value, "o", markersize=8, fillstyle="none", color="black", markeredgewidth=0.7)
        axes.margins(y=0.08)
    labels = [tick + (marks(rows[rows["tick"] == tick]) if len(models) == 1 else "") for tick in places]
    _label_columns(axes, labels)
    axes.set_xlim(-0.5, len(places) - 0.5)
    axes.grid(False, axis="x")
    if "annotation" in rows:
        axes.margins(y=0.16)
        for tick, text in rows[["tick", "annotation"]].dropna().to_numpy():
            axes.text(places[tick], 0.99, text, transform=axes.get_xaxis_transform(), ha="center", va="top", fontsize=6)


def ranking(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Every model on a line of its own, with its interval. The highest `merit` comes first."""
    ordered = rows.sort_values("merit", ascending=False, kind="stable")
    edges = _label_rows(axes, ordered)
    for place, row in zip((edges[:-1] + edges[1:]) / 2, ordered.to_dict("records"), strict=True):
        axes.hlines(place, row["low"], row["high"], color=looks[row["model"]].colour, linewidth=0.8)
        axes.plot(row["value"], place, **looks[row["model"]].line())
    axes.margins(x=0.1)
    axes.xaxis.set_major_locator(MaxNLocator(2))


def groups(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """A line for each model and a column for each `group`, with the focus framed."""
    edges = _label_rows(axes, rows)
    _cells(axes, rows, "model", "group", edges)
    for place in np.flatnonzero(rows.drop_duplicates("model")["focus"]):
        _frame(axes, 0, edges[place], rows["group"].nunique(), edges[place + 1] - edges[place])


def heat(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """A value over two settings, with the default framed."""
    across, up = (list(dict.fromkeys(rows[column])) for column in ("tick", "y_tick"))
    _cells(axes, rows, "y_tick", "tick", np.arange(len(up) + 1))
    axes.set_yticks(np.arange(len(up)) + 0.5, [wrapped(tick, 0.45, 6.5) for tick in up])
    for tick, y_tick in rows.loc[rows["is_default"], ["tick", "y_tick"]].to_numpy():
        _frame(axes, across.index(tick), up.index(y_tick), 1, 1)


def clusters(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Points by owner. The large outlined point of each kind is the user."""
    for _, own in rows.dropna(subset="value").groupby("owner"):
        kind = int(own["owner"].iloc[0]) % len(GROUP_COLOURS)
        for is_user, points in own.groupby("is_user"):
            size, edge = (42, 0.8) if is_user else (7, 0)
            look: dict[str, Any] = {"color": GROUP_COLOURS[kind], "marker": GROUP_MARKERS[kind], "edgecolors": "black"}
            axes.scatter(points["x"], points["value"], s=size, linewidths=edge, zorder=3 + is_user, **look)
    axes.set(xticks=[], yticks=[], ylabel="")
    axes.spines[:].set(visible=True, color="#BBBBBB")


def power_law(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Measured points and their fitted line, on logarithmic axes."""
    look = looks[rows["model"].iloc[0]]
    axes.plot(rows["x"], rows["value"], **look.line(linestyle="none"))
    axes.plot(rows["x"], rows["fitted"], color=look.colour, linewidth=0.8)
    axes.set(xscale="log", yscale="log")
    ticks = rows.dropna(subset="value").groupby("x")["value"].mean()
    labelled = ticks.index
    if len(labelled) > 5:  # labels would collide, so take the points nearest to even steps
        labelled = labelled[labelled.get_indexer(np.geomspace(labelled[0], labelled[-1], 4), "nearest")].unique()
    axes.set_xticks(labelled, [f"{x:,.0f}" for x in labelled])
    axes.set_yticks(
        heights := np.geomspace(ticks.min(), ticks.max(), 4),
        [f"{y:,.3g}" if y < 100 else f"{y:,.0f}" for y in heights],
    )
    axes.minorticks_off()
    axes.text(0.03, 0.97, rows["annotation"].iloc[0] + marks(rows), transform=axes.transAxes, va="top")


def _row_labels(rows: pd.DataFrame) -> list[str]:
    by_model = rows.groupby("model", sort=False)
    return [wrapped(own["label"].iloc[0] + marks(own), _LONGEST_LABEL, 6.5) for _, own in by_model]


def _rows_height(rows: pd.DataFrame) -> float:
    return max(0.6, _LINE * sum(label.count("\n") + 1 for label in _row_labels(rows)))


def _rows_margin(rows: pd.DataFrame) -> float:
    return 0.2 + max(inches(label, 6.5) for label in _row_labels(rows))


def _label_rows(axes: Axes, rows: pd.DataFrame) -> np.ndarray:
    """Names the models from the top down, and returns the edges of their lines."""
    labels = _row_labels(rows)
    edges = np.cumsum([0, *(label.count("\n") + 1 for label in labels)])
    axes.set_yticks((edges[:-1] + edges[1:]) / 2, labels, linespacing=1)
    for label, focus in zip(axes.get_yticklabels(), rows.drop_duplicates("model")["focus"], strict=True):
        label.set_fontweight("bold" if focus else "normal")
    axes.set(ylim=(edges[-1], 0), ylabel="")
    return edges


def _label_columns(axes: Axes, labels: list[str], shift: float = 0) -> None:
    """Long ones are turned, so that neighbours stay apart."""
    size = 5.5 if any("\n" in label for label in labels) else 6.5
    turned = max(inches(label, size) for label in labels) * len(labels) > 1.9 and size > 6
    shown = [wrapped(label, 0.6, size) for label in labels] if turned else labels
    axes.set_xticks(np.arange(len(labels)) + shift, shown, fontsize=size, rotation=90 * turned)


def _cells(axes: Axes, rows: pd.DataFrame, line: str, column: str, edges: np.ndarray) -> None:
    """Each row's `text`, on its `shade` from -1 to 1, in bold if it `is_best`."""
    ys, xs = (pd.factorize(rows[each])[0] for each in (line, column))
    ticks, shades = list(rows.drop_duplicates(column)["tick"]), np.zeros((ys.max() + 1, xs.max() + 1))
    shades[ys, xs] = rows["shade"].fillna(0)
    sides = np.arange(len(ticks) + 1)
    axes.pcolormesh(sides, edges, shades, cmap=_SHADES, vmin=-1, vmax=1, edgecolors="white", linewidth=0.4)
    size = min(5.5, 30 / len(ticks))
    for y, x, text, is_best in zip(ys, xs, rows["text"], rows["is_best"], strict=True):
        look: dict[str, Any] = {"fontsize": size, "fontweight": "bold" if is_best else "normal", "color": "black"}
        axes.text(x + 0.5, edges[y : y + 2].mean(), text, ha="center", va="center_baseline", in_layout=False, **look)
    _label_columns(axes, ticks, 0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.grid(False)


def _frame(axes: Axes, x: float, y: float, width: float, tall: float) -> None:
    axes.add_patch(Rectangle((x, y), width, tall, fill=False, edgecolor="black", linewidth=0.7, clip_on=False))


KINDS = {
    "curves": Kind(curves, lambda rows: 1.0, lambda rows: 1.05, needs_a_legend=True),
    "epochs": Kind(epochs, needs_a_legend=True),
    "steps": Kind(steps, height=lambda rows: 1.15, needs_a_legend=True),
    "ranking": Kind(ranking, lambda rows: 0.72, _rows_height, _rows_margin),
    "groups": Kind(groups, lambda rows: 0.29 * rows["group"].nunique(), _rows_height, _rows_margin),
    "heat": Kind(heat),
    "clusters": Kind(clusters, lambda rows: 1.45, margin=lambda rows: 0.15),
    "power_law": Kind(power_law, height=lambda rows: 1.3),
    "subgraph": Kind(subgraph.subgraph, lambda rows: subgraph.WIDTH, subgraph.height, lambda rows: 0.1),
}
