"""Choosing settings on validation, with as many trials for every model. No trial is scored on test items.

A search keeps no state of its own: it is replayed from the stored trials, and so resumes wherever it was.
"""

import json
from dataclasses import replace
from itertools import groupby, product
from typing import Any

import numpy as np
import pandas as pd

from figures.tables import Table
from hakg.protocol.evaluation import VALIDATION_METRIC
from reproduce import search
from reproduce.adapters import Adapter
from reproduce.experiments.captions import protocol
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target, by_dataset, dataset_title
from reproduce.experiments.summaries import GAP, metric_label, number
from reproduce.identity.fingerprints import digest
from reproduce.runs import Data, differing
from reproduce.study import Study
from reproduce.tuned import Choice, protocol_name, variant_name

EDGE = "▲"


def _models(study: Study) -> list[Cell]:
    if not (models := [model for model in study.lineup.models if model.grid]):
        raise NotApplicable("None of these models declares a `grid`.")
    return [cell for data, model in product(study.datasets, models) for cell in _trials(study, model, data, {})]


def _variants(study: Study) -> list[Cell]:
    model = study.lineup.focus
    if not (model.grid and model.tuned_apart):
        raise NotApplicable(f"{model.name} declares no `grid` and `tuned_apart`.")
    return [
        cell
        for data, variant in product(study.datasets, model.tuned_apart)
        if study.configuration.variant_of(model, data, study.split, variant)
        for cell in _trials(study, model, data, variant)
    ]


def _trials(study: Study, model: Adapter, data: Data, variant: dict[str, Any]) -> list[Cell]:
    """Those beyond the first round that is not stored are only guesses, for `plan`."""
    split = study.split.model_copy(update={"refit": False})
    scoring = study.scoring.model_copy(update={"part": "validation"})
    in_use = study.runs(model, data, variant, split=split, scoring=scoring, task="trial")[0]
    usual = study.configuration.untuned(model, data, split, variant)

    def trial(point: dict[str, Any], place: int, bar: list[float], settled: bool) -> Cell:
        run = replace(in_use, settings=usual | point, varied=(*variant, *point), details={"bar": bar})
        tags = {"subject": variant_name(model, variant), "number": place, "trial": json.dumps(point)}
        return Cell([run], tags, settled=settled)

    cells, history, points, settled = list[Cell](), list[search.Trial](), [dict[str, Any]()], True
    while points:  # the profile's own point goes first, and sets the first bar
        bar = search.bar(history)
        cells += (latest := [trial(point, len(cells) + k + 1, bar, settled) for k, point in enumerate(points)])
        for run in (cell.runs[0] for cell in latest):
            record = study.store.get(run)
            settled &= record is not None or run.key in study.runner.failed
            curve = [epoch.validation for epoch in record.log.epochs] if record else []
            point = {name: run.settings.get(name) for name in model.grid}
            history.append(search.Trial(point, record.result["validation"] if record else None, curve))
        points = search.next_points(model.grid, history, search.ROUND)[: study.options.trials - len(cells)]
    if all(differing(cell.runs[0].settings, in_use.settings) for cell in cells):  # an earlier choice defends its place
        cells.append(trial({name: in_use.settings[name] for name in differing(in_use.settings, usual)}, 0, [], True))
    return cells


def _value(cell: Cell) -> float:
    found = cell.records[0].result["validation"] if cell.records and not cell.stale else None
    return np.nan if found is None else found


def _reduce(study: Study, cells: list[Cell]) -> Output:
    rows, choices, metric = [], [], f"Validation {metric_label(VALIDATION_METRIC)}"
    table = Table(["Dataset", "Model", "Chosen", "Trials", "Stopped", "Before", metric], text_columns=3)
    for (dataset, subject), group in groupby(cells, lambda cell: (cell.dataset, cell.tags["subject"])):
        trials = list(group)
        model, run = trials[0].model, trials[0].runs[0]
        variant = next((each for each in model.tuned_apart if variant_name(model, each) == subject), {})
        done = [cell for cell in trials if cell.records and not cell.stale]
        best = max((cell for cell in done if _value(cell) >= 0), key=_value, default=None)
        stopped = [cell for cell in done if np.isnan(_value(cell))]
        point = json.loads(best.tags["trial"]) if best else {}
        values = {name: best.runs[0].settings[name] for name in model.grid} | best.records[0].log.chosen if best else {}
        edges = [name for name, axis in model.grid.items() if search.at_an_edge(axis, values.get(name))]
        for cell in trials:
            fate = {"stopped": cell in stopped, "chosen": cell is best, "at_edge": " ".join(edges) * (cell is best)}
            if cell.settled:
                rows.append(cell.columns(study) | {"metric": VALIDATION_METRIC, "value": _value(cell)} | fate)
        count = sum(cell.tags["number"] > 0 for cell in done)
        wanted = sum(cell.tags["number"] > 0 for cell in trials)
        words = ", ".join(f"{name} = {value}{EDGE * (name in edges)}" for name, value in values.items()) or GAP
        scores = [number(_value(cell) if cell else np.nan, "{:.4f}") for cell in (trials[0], best)]
        label = model.label + subject.removeprefix(model.name) + (best.marks if best else "")
        table.rows.append(
            [dataset_title(study, run.data), label, words, f"{count} of {wanted}", str(len(stopped)), *scores]
        )
        in_use = study.configuration.tuned(model, run.data, run.split, variant)
        if best and any(not differing(cell.runs[0].settings, in_use) for cell in done):
            untuned = study.configuration.untuned(model, run.data, run.split, variant)
            about = {"model": subject, "dataset": dataset, "data": run.data.dataset.digest}
            choices.append(
                Choice(
                    **about,
                    protocol=protocol_name(run.split, run.scoring),
                    validation=_value(best),
                    trials=count,
                    settings=point,
                    profile={name: digest(value) for name, value in untuned.items()},
                )
            )
    study.configuration.add(choices)
    notes = [f"Profile {study.profile.name}."]
    notes += [f"{dataset_title(study, own[0].runs[0].data)}: {protocol(own)}." for own in by_dataset(cells).values()]
    notes.append(
        f"Each model has {study.options.trials} trials, or all that its grid allows. The first is the profile's own "
        f"point, whose score is under Before. {EDGE}\u00a0At or beyond the edge of its range. †\u00a0Not converged."
    )
    return Output(pd.DataFrame(rows), notes, table)


TUNE = Target("Settings chosen on validation", _models, _reduce)
VARIANTS = Target("Settings chosen on validation for the focus model's variants", _variants, _reduce)
