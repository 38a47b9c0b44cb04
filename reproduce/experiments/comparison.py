"""Every model on every dataset: Figure 4, its table, and the learning curves. They share their runs."""

from typing import Any

import numpy as np
import pandas as pd

from figures.notes import Detail
from hakg.protocol.metrics import LABELS, parse_metric
from reproduce.experiments.captions import INTERVALS, caption
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target
from reproduce.experiments.paper_tables import comparison_table
from reproduce.experiments.summaries import compared, direction_notes, merits, metric_label, metric_rows, star_note
from reproduce.options import CUTOFFS
from reproduce.study import Study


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

    main = study.main_metric
    curves = rows.assign(kind="curves", panel=data["metric"].map(LABELS) + "@N", x=data["n"], x_label="N")
    ranked = rows[rows["metric"] == main]
    ranking = ranked.assign(kind="ranking", panel="ranking", x_label=metric_label(main), merit=merits(ranked))
    figure = pd.concat([curves.assign(main=data["metric"] == parse_metric(main)[0]), ranking.assign(main=True)])
    notes = caption(study, cells, INTERVALS, *_stroke_notes(rows), *direction_notes(study.metrics))
    table = comparison_table(rows[rows["metric"].isin(study.metrics)])
    return Output(data, notes, table, figure, f"The comparison at cut-offs N = 1 to {longest}")


def _stroke_notes(rows: pd.DataFrame) -> list[str]:
    strokes = {"reference": "Dashed and hollow: strong references.", "modern": "Dotted: further graph models."}
    return [note for role, note in strokes.items() if role in set(rows.loc[~rows["focus"], "role"])]


def against_focus(
    study: Study, cells: list[Cell], metrics: list[str] | None = None, among: Any = slice(None)
) -> pd.DataFrame:
    focus = {cell.dataset: cell for cell in cells if cell.model.name == study.lineup.focus_name}
    return compared(study, cells, lambda cell: focus.get(cell.dataset), metrics, among)


def _table(study: Study, cells: list[Cell]) -> Output:
    frame = against_focus(study, cells)
    notes = ["Bold is the best, and the second is underlined.", *direction_notes(study.metrics)]
    if frame["gain"].notna().any():
        notes += [f"Improvement is {study.lineup.focus.label}'s over the best other model.", star_note("They differ")]
    notes.append(Detail("The CSV has every interval, and the gain and test against each model."))
    return Output(frame, caption(study, cells, *notes), comparison_table(frame))


def train_counts(cell: Cell) -> np.ndarray:
    return np.array(cell.records[0].result["train_counts"])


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
    return Output(frame, caption(study, cells, note, *_stroke_notes(frame), ranking=False), figure=figure)


FIG4 = Target("The comparison at each cut-off", every_model, _by_cutoff)
TABLE = Target("Overall comparison", every_model, _table)
CURVES = Target("Validation score by epoch", _learners, _learning_curves)
