"""Every model on every dataset: Figures 4 and 5, their table, and the learning curves. They share their runs."""

import numpy as np
import pandas as pd

from hakg.protocol.metrics import METRICS, parse_metric
from hakg.protocol.statistics import sparsity_groups
from reproduce.experiments.captions import INTERVALS, caption
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target, by_dataset
from reproduce.experiments.summaries import compared, comparison_note, metric_label, metric_rows, metric_table
from reproduce.study import Study

CUTOFFS = 15


def every_model(study: Study) -> list[Cell]:
    return [Cell(study.runs(model, data)) for data in study.datasets for model in study.lineup.models]


def _by_cutoff(study: Study, cells: list[Cell]) -> Output:
    asked = [parse_metric(metric) for metric in study.metrics]
    longest = max(CUTOFFS, *(cutoff for _, cutoff in asked))
    cutoffs = sorted({*range(1, longest + 1, -(-longest // 50)), *(cutoff for _, cutoff in asked)})
    metrics = [f"{name}@{cutoff}" for name in dict.fromkeys(name for name, _ in asked) for cutoff in cutoffs]
    rows = pd.DataFrame([row for cell in cells for row in metric_rows(study, cell, metrics)])
    names, depths = zip(*map(parse_metric, rows["metric"]), strict=True)
    data = rows.assign(metric=names)
    data.insert(list(data).index("value"), "n", depths)

    ranked = study.main_metric
    curves = data.assign(kind="curves", panel=data["metric"].map(METRICS) + "@N", x=data["n"], x_label="N")
    ranking = rows[rows["metric"] == ranked].assign(kind="ranking", panel=metric_label(ranked), x_label="")
    table = metric_table(rows[rows["metric"].isin(study.metrics)], {"label": "Model"})
    own = [INTERVALS] + ["Dashed, hollow: references that are not in the paper."] * ("reference" in set(rows["role"]))
    return Output(data, caption(study, cells, *own), table, pd.concat([curves, ranking]))


def _table(study: Study, cells: list[Cell]) -> Output:
    focus = {cell.dataset: cell for cell in cells if cell.model.name == study.lineup.focus_name}
    frame = compared(study, cells, lambda cell: focus.get(cell.dataset))
    return Output(
        frame,
        caption(study, cells, comparison_note(study.lineup.focus.label if focus else "")),
        metric_table(frame, {"label": "Model"}),
    )


def train_counts(cell: Cell) -> np.ndarray:
    return np.array(cell.records[0].result["train_counts"])


def _by_sparsity(study: Study, cells: list[Cell]) -> Output:
    rows = []
    for group_cells in by_dataset(cells).values():
        first = min(group_cells, key=lambda cell: (not cell.records, cell.stale))
        if not first.records:
            rows += [row | {"tick": ""} for cell in group_cells for row in metric_rows(study, cell, study.metrics)]
            continue
        counts = train_counts(first)
        groups = sparsity_groups(counts)
        for group in np.unique(groups):
            own = counts[groups == group]
            density = own.sum() / (len(own) * first.records[0].result["items"])
            about = {"group": group + 1, "fewest": own.min(), "most": own.max(), "density": density}
            about["tick"] = f"Q{group + 1}\n{own.min()}–{own.max()}\n{density * 100:.2g}%\n{len(own):,}"
            for cell in group_cells:
                comparable = cell if cell.shares_users_with(first) else Cell(cell.runs)
                rows += [row | about for row in metric_rows(study, comparable, study.metrics, groups == group)]
    frame = pd.DataFrame(rows)
    figure = frame.assign(
        kind="steps", panel=frame["metric"].map(metric_label), x_label="Group, interactions, density, users"
    )
    note = "Users are cut into four groups with equal totals of training interactions."
    return Output(frame.drop(columns="tick"), caption(study, cells, note, INTERVALS), figure=figure)


def _learners(study: Study) -> list[Cell]:
    cells = [Cell(cell.runs[:1]) for cell in every_model(study) if cell.model.on_shared_loop]
    if not cells:
        raise NotApplicable("None of these models trains in epochs.")
    return cells


def _learning_curves(study: Study, cells: list[Cell]) -> Output:
    rows = []
    for cell in cells:
        curve = [epoch.validation for record in cell.records for epoch in record.log.epochs] or [np.nan]
        rows += [cell.columns(study) | {"epoch": number, "value": value} for number, value in enumerate(curve, 1)]
    frame = pd.DataFrame(rows)
    figure = frame.assign(kind="epochs", panel="Validation NDCG@10", x=frame["epoch"], x_label="Epoch")
    note = "A marker is at the epoch that was kept. Where steps are capped, an epoch sees part of the data."
    return Output(frame, caption(study, cells, note, ranking=False), figure=figure)


FIG4 = Target("Hit, NDCG and MRR at N = 1 to 15", every_model, _by_cutoff)
TABLE = Target("The comparison at one cut-off, with gains and tests", every_model, _table)
FIG5 = Target("The comparison in four groups of users, from sparse to dense", every_model, _by_sparsity)
CURVES = Target("Validation score by epoch", _learners, _learning_curves)
