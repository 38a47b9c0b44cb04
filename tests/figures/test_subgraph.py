from itertools import combinations, pairwise

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from figures import style, subgraph


@pytest.mark.parametrize("seed", range(3))
def test_each_link_is_drawn_once_and_passes_behind_no_box(seed):
    """Few nodes, so that paths share them at different steps."""
    rng = np.random.default_rng(seed)
    paths = [[0, *rng.choice(range(2, 20), rng.integers(6), replace=False), 1] for _ in range(15)]
    names = {node: "A long title " * (1 + node % 3) + str(node) for node in range(20)}
    steps = [(rank, node, names[node], "item", node / 20) for rank, path in enumerate(paths) for node in path]
    rows = pd.DataFrame(steps, columns=["path", "node", "name", "type", "value"])
    with matplotlib.rc_context(style.settings()):
        FigureCanvasAgg(figure := Figure((subgraph.WIDTH, subgraph.height(rows)), 200))
        subgraph.subgraph(axes := figure.add_axes((0, 0, 1, 1)), rows, {})
        for text, box in zip(axes.texts, axes.patches, strict=True):
            assert all(map(box.get_window_extent().padded(2).contains, *text.get_window_extent().corners().T))
    boxes = {
        int(text.get_text().split()[-1]): box.get_bbox() for text, box in zip(axes.texts, axes.patches, strict=True)
    }
    assert not any(first.overlaps(second) for first, second in combinations(boxes.values(), 2))
    joined = []
    for line in axes.lines:
        assert not any(line.get_path().intersects_bbox(box.padded(-0.002), filled=False) for box in boxes.values())
        ends = line.get_xydata()[[0, -1]]
        joined.append(sorted(node for node, box in boxes.items() for end in ends if box.padded(0.002).contains(*end)))
    assert sorted(joined) == sorted(map(list, {tuple(sorted(link)) for path in paths for link in pairwise(path)}))
