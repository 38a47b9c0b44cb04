"""One pair's subgraph: the user and the item as bars at the sides, and between them a line for each path.

The frame has a row for each node of each path, heaviest path first: path, node, name, type, and value, its shade.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from figures.lettering import wrapped

WIDTH = 3.2  # inches, as is every length here
_SIZE, _LINE, _PAD, _GAP = 5.0, 0.072, 0.03, 0.1
_BAR = 0.19
_SHADES = LinearSegmentedColormap.from_list("", ["#FFFFFF", "#F4873A"])  # light enough for black text


class _Layout(NamedTuple):
    boxes: dict[int, Rectangle]  # by node
    labels: dict[int, str]
    links: list[
        tuple[int, int, float, bool]
    ]  # two nodes, the height at which a long link runs, and if it is the heaviest
    height: float


def height(rows: pd.DataFrame) -> float:
    return _layout(rows).height


def subgraph(axes: Axes, rows: pd.DataFrame, looks: Any) -> None:
    layout = _layout(rows)
    for start, end, level, is_heaviest in layout.links:
        colour, width = ("black", 1.1) if is_heaviest else ("#888888", 0.45)
        route = _route(layout.boxes[start], layout.boxes[end], level)
        axes.plot(*zip(*route, strict=True), color=colour, linewidth=width, zorder=1 + is_heaviest)
    for node, box in layout.boxes.items():
        shade, kind = rows.loc[rows["node"] == node, ["value", "type"]].iloc[0]
        box.set(facecolor=_SHADES(float(shade)), edgecolor="#555555", linewidth=0.4, zorder=3)
        axes.add_patch(box).set_clip_on(False)
        turn = 90 * (box.get_height() == layout.height)
        text: dict[str, Any] = {"ha": "center", "va": "center", "rotation": turn, "linespacing": 1.0, "color": "black"}
        text["fontstyle"] = "normal" if kind in ("user", "item") else "italic"
        x, y = box.get_center()
        axes.text(x, y, layout.labels[node], fontsize=_SIZE, zorder=4, in_layout=False, **text)
    axes.set(xlim=(0, WIDTH), ylim=(layout.height, 0), xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    axes.xaxis.label.set_fontsize(6)


def _layout(rows: pd.DataFrame) -> _Layout:
    """A node stands where the heaviest of its paths has it. A path with nothing new to show takes no line."""
    if "node" not in rows or rows["node"].isna().all():
        return _Layout({}, {}, [], 0.6)
    paths = [list(own["node"]) for _, own in rows.groupby("path", sort=False)]
    names, ends = dict(zip(rows["node"], rows["name"], strict=True)), (paths[0][0], paths[0][-1])
    columns = {ends[0]: 0, ends[1]: max(3, *map(len, paths)) - 1}
    pitch = (WIDTH - 2 * _BAR - _GAP) / (columns[ends[1]] - 1)
    boxes, labels, links, drawn, top = {}, dict[int, str](), [], set(), 0.0
    for path in paths:
        new = {node: step for step, node in enumerate(path) if node not in columns}
        columns |= new
        labels |= {node: wrapped(names[node], pitch - _GAP - _PAD, _SIZE) for node in new}
        heights = {node: _PAD + _LINE * (labels[node].count("\n") + 1) for node in new}
        own = [pair for pair in pairwise(path) if frozenset(pair) not in drawn]
        drawn |= set(map(frozenset, own))
        long = [(start, end) for start, end in own if abs(columns[start] - columns[end]) > 1]
        tall = max(heights.values(), default=0.0) + _PAD * bool(new or long)
        # A path that turns back would pass behind its own boxes, so its long links run beneath them.
        turns = any(columns[start] >= columns[end] for start, end in pairwise(path))
        lanes = {link: top + tall + _PAD * (place + 0.5) for place, link in enumerate(long if turns else [])}
        for node, step in new.items():
            corner = _BAR + _GAP + (step - 1) * pitch, top + (tall - heights[node]) / 2
            boxes[node] = Rectangle(corner, pitch - _GAP, heights[node])
        links += [(*link, lanes.get(link, top + tall / 2), path is paths[0]) for link in own]
        top += tall + _PAD * len(lanes)
    top = max(top, 0.6)
    while any(wrapped(names[node], top - _PAD, _SIZE).count("\n") > 1 for node in ends):  # a bar holds two lines
        top += 0.1
    for node, left in zip(ends, (0, WIDTH - _BAR), strict=True):
        boxes[node], labels[node] = Rectangle((left, 0), _BAR, top), wrapped(names[node], top - _PAD, _SIZE)
    return _Layout(boxes, labels, links, top)


def _route(first: Rectangle, second: Rectangle, level: float) -> list[tuple[float, float]]:
    """From box to box. Past other columns it keeps to `level`, where there is no box."""
    left, right = sorted((first, second), key=Rectangle.get_x)
    (x0, x1), (y0, y1) = (left.get_x() + left.get_width(), right.get_x()), (left.get_center()[1], right.get_center()[1])
    is_near = x1 - x0 < 1.5 * _GAP
    if left.get_x() == 0:
        y0 = y1 if is_near else level
    if np.isclose(x1, WIDTH - _BAR):
        y1 = y0 if is_near else level
    if x1 < x0:  # in one column
        return [(x0, y0), (x0 + _GAP / 2, (y0 + y1) / 2), (x0, y1)]
    return [(x0, y0), *([] if is_near else [(x0 + _GAP, level), (x1 - _GAP, level)]), (x1, y1)]
