"""Reducing cells to metrics with intervals, gains and tests."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hakg.protocol import statistics
from hakg.protocol.metrics import LABELS, parse_metric
from hakg.support.arrays import Floats
from reproduce.experiments.captions import protocol
from reproduce.experiments.cells import Cell
from reproduce.study import Study

GAP = "–"
_LOWER_IS_BETTER = {"gini"}
_PAIRED = ("gain", "gain_low", "gain_high", "difference", "difference_low", "difference_high", "p")


def metric_label(metric: str) -> str:
    name, cutoff = parse_metric(metric)
    return f"{LABELS[name]}@{cutoff}"


def direction(metric: str) -> int:
    return -1 if parse_metric(metric)[0] in _LOWER_IS_BETTER else 1


def merits(frame: pd.DataFrame) -> pd.Series:
    """The values, turned so that higher is better."""
    return frame["value"] * frame["metric"].map(direction)


def direction_notes(metrics: list[str]) -> list[str]:
    lower = dict.fromkeys(LABELS[parse_metric(metric)[0]] for metric in metrics if direction(metric) < 0)
    return [f"A lower {name} is better." for name in lower]


def metric_rows(study: Study, cell: Cell, metrics: list[str], among: Any = slice(None)) -> list[dict[str, Any]]:
    """A row for each metric: its mean and interval on all users, or those that `among` selects."""
    about, rows = cell.columns(study) | {"protocol": protocol([cell])}, []
    users = len(cell.ranks[0].evaluated[among]) if cell.records else np.nan
    for metric in metrics:
        found = dict.fromkeys(("value", "low", "high", "spread", "users"), np.nan)
        if cell.records and not np.isnan(scores := cell.scores(metric, among)).any():
            spread = scores.mean(1).std(ddof=1) if len(scores) > 1 else np.nan
            found = statistics.mean_interval(scores)._asdict() | {"spread": spread, "users": users}
        rows.append(about | {"metric": metric} | found)
    return rows


def compared(
    study: Study,
    cells: list[Cell],
    reference: Callable[[Cell], Cell | None],
    metrics: list[str] | None = None,
    among: Any = slice(None),
) -> pd.DataFrame:
    """`metric_rows`, each paired with its reference: the reference's relative gain, the row's difference, and a test.

    Holm's correction runs over the comparisons of one dataset and metric. Of two variants of a model, one with a single
    seed takes the other's seed variance.
    """
    rows = []
    for cell in cells:
        ours = reference(cell)
        for row in metric_rows(study, cell, metrics or study.metrics, among):
            paired, metric = dict.fromkeys(_PAIRED, np.nan), row["metric"]
            if ours and ours is not cell and ours.shares_users_with(cell):
                both = ours.scores(metric, among), cell.scores(metric, among)
                repeated = max(both, key=len) if ours.model is cell.model else None
                paired |= _paired(*both, (repeated, repeated), direction(metric))
            rows.append(row | {"is_reference": ours is cell} | paired)
    return with_holm(pd.DataFrame(rows), ["dataset", "metric"])


def with_holm(frame: pd.DataFrame, within: list[str]) -> pd.DataFrame:
    """Adds `p_holm`: each `p`, corrected among the rows that agree in these columns."""
    families = frame.dropna(subset="p").groupby(within)["p"]
    return frame.assign(p_holm=families.transform(lambda family: statistics.holm(family.to_numpy())))


def _paired(ours: Floats, theirs: Floats, repeats: statistics.Repeats, sign: int) -> dict[str, float]:
    """A gain is positive where ours is better. One number for all users, such as coverage, cannot be tested."""
    if np.isnan(ours).any() or np.isnan(theirs).any():
        return {}
    gain, *ends = (sign * each for each in statistics.relative_gain(ours, theirs, repeats=repeats))
    difference = statistics.difference(theirs, ours, repeats=repeats)
    p_value = statistics.p_value(ours, theirs, repeats) if ours.shape[1] > 1 else np.nan
    return dict(zip(_PAIRED, (gain, *ends[::sign], *difference, p_value), strict=True))


def shared_marks(frame: pd.DataFrame) -> str:
    """Those of every row that has runs."""
    marks = list(frame.loc[frame["seeds"] > 0, "marks"])
    return "".join(mark for mark in dict.fromkeys("".join(marks)) if all(mark in each for each in marks))


def stars(frame: pd.DataFrame) -> pd.Series:
    return (frame["p_holm"] < 0.05).map({True: "*", False: ""})


def star_note(what: str) -> str:
    return f"*\u00a0{what} (p < 0.05, two-sided, paired by user, with Holm's correction)."


def number(value: float, layout: str) -> str:
    return GAP if pd.isna(value) else layout.format(value).replace("-", "−")


def percent(share: float) -> str:
    return number(share, "{:+.1%}")
