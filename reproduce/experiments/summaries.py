"""Reducing cells to metrics with intervals, gains and tests, and laying those out as a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from figures.tables import Table
from hakg.protocol import statistics
from hakg.protocol.metrics import METRICS, parse_metric
from reproduce.experiments.captions import PLUS_MINUS, protocol
from reproduce.experiments.cells import Cell
from reproduce.study import Study

GAP = "–"


def metric_label(metric: str) -> str:
    name, cutoff = parse_metric(metric)
    return f"{METRICS[name]}@{cutoff}"


def metric_rows(study: Study, cell: Cell, metrics: list[str], among: Any = slice(None)) -> list[dict[str, Any]]:
    """A row for each metric: its mean and interval on all users, or those that `among` selects."""
    about, rows = cell.columns(study) | {"protocol": protocol([cell])}, []
    for metric in metrics:
        found = dict.fromkeys(("value", "low", "high", "spread", "users"), np.nan)
        if cell.records:
            scores = cell.scores(metric)[:, among]
            spread = scores.mean(1).std(ddof=1) if len(scores) > 1 else np.nan
            found = statistics.mean_interval(scores)._asdict() | {"spread": spread, "users": scores.shape[1]}
        rows.append(about | {"metric": metric} | found)
    return rows


def compared(study: Study, cells: list[Cell], reference: Callable[[Cell], Cell | None]) -> pd.DataFrame:
    """`metric_rows`, with the reference's relative gain over each cell and a paired test.

    Holm's correction runs over the comparisons of one dataset and metric.
    """
    rows = []
    for cell in cells:
        ours = reference(cell)
        for row in metric_rows(study, cell, study.metrics):
            gain, p_value = statistics.UNKNOWN, np.nan
            if ours and ours is not cell and ours.shares_users_with(cell):
                pair = ours.scores(row["metric"]), cell.scores(row["metric"])
                gain, p_value = statistics.relative_gain(*pair), statistics.p_value(*pair)
            rows.append(row | {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high, "p": p_value})
    frame = pd.DataFrame(rows)
    families = frame.dropna(subset="p").groupby(["dataset", "metric"])["p"]
    return frame.assign(p_holm=families.transform(lambda family: statistics.holm(family.to_numpy())))


def comparison_note(reference: str) -> str:
    gains = (
        f" Gain is {reference}'s relative to that row; * marks p < 0.05 in a two-sided test, paired by user, "
        "with Holm's correction within each dataset and column."
    )
    return f"Bold is the best. {PLUS_MINUS}{gains * bool(reference)}"


def metric_table(frame: pd.DataFrame, names: dict[str, str], gains: bool = True, best_within: str = "dataset") -> Table:
    """A line for each distinct value of the `names` columns, which map to their headings."""
    metrics = list(dict.fromkeys(frame["metric"]))
    gains = gains and "gain" in frame and bool(frame["gain"].notna().any())
    header = ["Dataset", *names.values()]
    table = Table(header + [h for m in metrics for h in [metric_label(m), *["Gain"] * gains]], text_columns=len(header))
    best = frame.groupby(list({"dataset", best_within, "metric"}))["value"].transform("max") == frame["value"]
    section = None
    for _, rows in frame.assign(best=best).groupby(["dataset", "model", *names], sort=False):
        first = rows.iloc[0]
        if table.rows and section != (first["dataset"], first[best_within], first["role"] == "reference"):
            table.rules.add(len(table.rows))
        section = first["dataset"], first[best_within], first["role"] == "reference"
        line = [first["dataset"], *(str(first[name]) for name in names)]
        line[-1] += first["marks"]
        for _, row in rows.iterrows():
            if row["best"]:
                table.bold.add((len(table.rows), len(line)))
            margin = row["high"] - row["value"]
            line.append(number(row["value"], "{:.4f}") + (f" ± {margin:.4f}" if np.isfinite(margin) else ""))
            if gains:
                line.append(percent(row["gain"]) + "*" * bool(row["p_holm"] < 0.05) if np.isfinite(row["gain"]) else "")
        table.rows.append(line)
    return table


def number(value: float, layout: str) -> str:
    return GAP if pd.isna(value) else layout.format(value)


def percent(share: float) -> str:
    return number(share, "{:+.1%}").replace("-", "−")
