"""The kinds of panel. Each draws its rows of the frame on one Axes."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from figures.style import GROUP_COLOURS, GROUP_MARKERS, Look

Looks = dict[str, Look]


def marks(rows: pd.DataFrame) -> str:
    """The footnote marks that these rows have earned."""
    return "".join(dict.fromkeys("".join(rows["marks"])))


def short(label: str, width: int = 26) -> str:
    return label if len(label) <= width else label[: width - 1] + "…"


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
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def steps(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Values with intervals at a few labelled places. Several models stand side by side."""
    places = {tick: place for place, tick in enumerate(dict.fromkeys(rows["tick"]))}
    models = list(dict.fromkeys(rows["model"]))
    spread = min(0.72, 0.1 * (len(models) - 1))
    for shift, model in zip(np.linspace(-spread / 2, spread / 2, len(models)), models, strict=True):
        own, look = rows[rows["model"] == model], looks[model]
        x, line = own["tick"].map(places) + shift, look.line()
        if len(models) > 4:
            line |= {"linestyle": "none", "markersize": 0.85 * line["markersize"]}
        axes.vlines(x, own["low"], own["high"], color=look.colour, linewidth=0.55, alpha=0.75)
        axes.plot(x, own["value"], **line)
    labels = [tick + (marks(rows[rows["tick"] == tick]) if len(models) == 1 else "") for tick in places]
    axes.set_xticks(range(len(places)), labels, fontsize=5.5 if "\n" in labels[0] else 6.5)
    axes.set_xlim(-0.5, len(places) - 0.5)
    axes.grid(False, axis="x")
    if "annotation" in rows:
        axes.margins(y=0.16)
        for tick, text in rows[["tick", "annotation"]].dropna().to_numpy():
            axes.text(places[tick], 0.99, text, transform=axes.get_xaxis_transform(), ha="center", va="top", fontsize=6)


def ranking(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Every model on a line of its own, best first, with its interval."""
    ordered = rows.sort_values("value", ascending=False, kind="stable")
    for place, (model, value, low, high) in enumerate(ordered[["model", "value", "low", "high"]].to_numpy()):
        axes.hlines(place, low, high, color=looks[model].colour, linewidth=0.8)
        axes.plot(value, place, **looks[model].line())
    labels = [short(label, 14) + mark for label, mark in ordered[["label", "marks"]].to_numpy()]
    axes.set_yticks(range(len(ordered)), labels)
    for label, focus in zip(axes.get_yticklabels(), ordered["focus"], strict=True):
        label.set_fontweight("bold" if focus else "normal")
    axes.set_ylim(len(ordered) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.set(xlabel=rows["panel"].iloc[0], ylabel="")


def heat(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """A value over two settings, each cell with the half-width of its interval."""
    margins = (rows["high"] - rows["low"]) / 2
    texts = [f"{v:.3f}{mark}\n±{m:.3f}" for v, m, mark in zip(rows["value"], margins, rows["marks"], strict=True)]
    order = {"index": list(dict.fromkeys(rows["y_tick"]))[::-1], "columns": list(dict.fromkeys(rows["tick"]))}
    values, labels = (
        rows.assign(text=texts).pivot(index="y_tick", columns="tick", values=column).reindex(**order)
        for column in ("value", "text")
    )
    if values.notna().any(axis=None):
        size = float(np.clip(axes.bbox.width / axes.figure.dpi * 13 / values.shape[1], 4.5, 7))
        sns.heatmap(
            values, annot=labels, fmt="", cmap="cividis", cbar=False, linewidths=0.5, annot_kws={"size": size}, ax=axes
        )
    axes.set(xlabel=rows["x_label"].iloc[0], ylabel=rows["y_label"].iloc[0])
    axes.tick_params(length=0, labelrotation=0)
    axes.grid(False)


def clusters(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Points by owner. The large outlined point of each kind is the user."""
    for _, own in rows.dropna(subset="value").groupby("owner"):
        kind = int(own["owner"].iloc[0]) % len(GROUP_COLOURS)
        for is_user, points in own.groupby("is_user"):
            size, edge = (42, 0.8) if is_user else (7, 0)
            look: dict[str, Any] = {"color": GROUP_COLOURS[kind], "marker": GROUP_MARKERS[kind], "edgecolors": "black"}
            axes.scatter(points["x"], points["value"], s=size, linewidths=edge, zorder=3 + is_user, **look)
    axes.set(xticks=[], yticks=[], ylabel="", xlabel=rows["x_label"].iloc[0])
    axes.xaxis.label.set_fontsize(6.5)
    axes.spines[:].set(visible=True, color="#BBBBBB")


def power_law(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
    """Measured points and their fitted line, on logarithmic axes."""
    look = looks[rows["model"].iloc[0]]
    axes.plot(rows["x"], rows["value"], **look.line(linestyle="none"))
    axes.plot(rows["x"], rows["fitted"], color=look.colour, linewidth=0.8)
    if rows["value"].notna().any():
        axes.set(xscale="log", yscale="log")
        ticks = rows.dropna(subset="value").groupby("x")["value"].mean()
        axes.set_xticks(ticks.index, [f"{x:,.0f}" for x in ticks.index])
        axes.set_yticks(
            heights := np.geomspace(ticks.min(), ticks.max(), 4),
            [f"{y:,.3g}" if y < 100 else f"{y:,.0f}" for y in heights],
        )
        axes.minorticks_off()
    axes.text(0.03, 0.97, rows["annotation"].iloc[0] + marks(rows), transform=axes.transAxes, va="top")


KINDS = {panel.__name__: panel for panel in (curves, epochs, steps, ranking, heat, clusters, power_law)}
