"""Reducing cells to metrics with intervals, gains and tests, and laying those out as a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from figures.tables import Table
from hakg.protocol import statistics
from hakg.protocol.metrics import METRICS, parse_metric
from reproduce.experiments.captions import protocol
from reproduce.experiments.cells import Cell
from reproduce.study import Study

GAP = "–"


def metric_label(metric: str) -> str:
    name, cutoff = parse_metric(metric)
    return f"{METRICS[name]}@{cutoff}"


def metric_rows(study: Study, cell: Cell, metrics: list[str], among: Any = slice(None)) -> list[dict[str, Any]]:
    """A row for each metric: its mean and interval over users (or those `among` selects), and its spread over seeds."""
    rows = [cell.columns(study) | {"protocol": protocol([cell]), "metric": metric} for metric in metrics]
    if not cell.records:
        return [row | dict.fromkeys(("value", "low", "high", "spread", "users"), np.nan) for row in rows]
    by_seed = np.array([[record.ranks.per_user(metric)[among] for metric in metrics] for record in cell.records])
    spreads = by_seed.mean(2).std(0, ddof=1) if len(by_seed) > 1 else np.full(len(metrics), np.nan)
    estimates = statistics.mean_intervals(by_seed.mean(0).T)
    return [
        row | estimate._asdict() | {"spread": spread, "users": by_seed.shape[2]}
        for row, estimate, spread in zip(rows, estimates, spreads, strict=True)
    ]


def compared(study: Study, cells: list[Cell], reference: Callable[[Cell], Cell | None]) -> pd.DataFrame:
    """`metric_rows`, with the reference's relative gain over each cell and a paired test.

    Holm's correction runs over the comparisons of one dataset and metric.
    """
    rows = []
    for cell in cells:
        ours = reference(cell)
        for row in metric_rows(study, cell, study.metrics):
            gain, p_value = statistics.Estimate(np.nan, np.nan, np.nan), np.nan
            if ours and ours is not cell and ours.shares_users_with(cell):
                pair = ours.per_user(row["metric"]), cell.per_user(row["metric"])
                gain, p_value = statistics.relative_gain(*pair), statistics.paired_t_test(*pair)
            rows.append(row | {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high, "p": p_value})
    frame = pd.DataFrame(rows)
    families = frame.dropna(subset="p").groupby(["dataset", "metric"])["p"]
    return frame.assign(p_holm=families.transform(lambda family: statistics.holm(family.to_numpy())))


def comparison_note(reference: str) -> str:
    return (
        f"Bold is the best. ± is the standard deviation over seeds, or with one seed the half-width of a 95% bootstrap "
        f"interval over users. Gain is {reference}'s relative to that row; * marks p < 0.05 in a two-sided paired "
        "t-test over users, with Holm's correction within each dataset and column."
    )


def metric_table(frame: pd.DataFrame, names: dict[str, str], gains: bool = True, best_within: str = "dataset") -> Table:
    """A line for each distinct value of the `names` columns, which map to their headings."""
    metrics = list(dict.fromkeys(frame["metric"]))
    gains = gains and "gain" in frame and bool(frame["gain"].notna().any())
    header = ["Dataset", *names.values()]
    table = Table(header + [h for m in metrics for h in [metric_label(m), *["Gain"] * gains]], text_columns=len(header))
    best = frame.groupby(list({"dataset", best_within, "metric"}))["value"].transform("max") == frame["value"]
    several_seeds, section = frame["spread"].notna().any(), None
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
            spread = row["spread"] if several_seeds else (row["high"] - row["low"]) / 2
            line.append(number(row["value"], "{:.4f}") + (f" ± {spread:.4f}" if np.isfinite(spread) else ""))
            if gains:
                line.append(percent(row["gain"]) + "*" * bool(row["p_holm"] < 0.05) if np.isfinite(row["gain"]) else "")
        table.rows.append(line)
    return table


def number(value: float, layout: str) -> str:
    return GAP if pd.isna(value) else layout.format(value)


def percent(share: float) -> str:
    return number(share, "{:+.1%}").replace("-", "−")
