"""A grid search on validation. Trials are ordinary runs, and none of them is scored on test items."""

import json
import random
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from figures.tables import Table
from hakg.protocol.evaluation import VALIDATION_METRIC
from reproduce.adapters import Adapter
from reproduce.experiments.captions import protocol
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target, by_dataset
from reproduce.experiments.summaries import metric_rows
from reproduce.study import Study
from reproduce.tuned import Choice, add_choices, protocol_name


def trial_settings(model: Adapter, most: int) -> list[dict[str, Any]]:
    """The whole grid, or a seeded sample of it."""
    points = [dict(zip(model.grid, values, strict=True)) for values in product(*model.grid.values())]
    return points if len(points) <= most else random.Random(0).sample(points, most)


def _cells(study: Study) -> list[Cell]:
    if not (models := [model for model in study.models if model.grid]):
        raise NotApplicable("None of these models declares a `grid`.")
    cells, scoring = [], study.scoring.model_copy(update={"part": "validation"})
    for data, model in product(study.datasets, models):
        base, usual = study.runs(model, data, scoring=scoring)[0], study.untuned_settings(model, data)
        # The profile's own point competes too, so tuning cannot do worse than not tuning.
        points = [{}, *trial_settings(model, study.options.trials)]
        trials = {(run := replace(base, settings=usual | point)).key: (run, point) for point in reversed(points)}
        cells += [Cell([run], {"trial": json.dumps(point)}) for run, point in reversed(trials.values())]
    return cells


def _reduce(study: Study, cells: list[Cell]) -> Output:
    rows, choices = [], []
    table = Table(["Dataset", "Model", "Chosen", "Trials", "Validation NDCG@10"], text_columns=3)
    for dataset, own in by_dataset(cells).items():
        for model in dict.fromkeys(cell.model for cell in own):
            trials = [cell for cell in own if cell.model is model]
            done = [cell for cell in trials if cell.records and not cell.stale]
            best = max(done, key=lambda cell: cell.scores(VALIDATION_METRIC).mean(), default=None)
            rows += [metric_rows(study, cell, [VALIDATION_METRIC])[0] | {"chosen": cell is best} for cell in trials]
            if best:
                run, score, point = (
                    best.runs[0],
                    float(best.scores(VALIDATION_METRIC).mean()),
                    json.loads(best.tags["trial"]),
                )
                subject = {"model": model.name, "dataset": dataset, "data": run.data.dataset.digest}
                named = protocol_name(run.split, run.scoring)
                choices.append(Choice(**subject, protocol=named, validation=score, trials=len(done), settings=point))
                words = ", ".join(f"{key} = {value}" for key, value in point.items()) or "the profile's settings"
                table.rows.append(
                    [dataset, model.label + best.marks, words, f"{len(done)} of {len(trials)}", f"{score:.4f}"]
                )
    add_choices(study.output / "tuned.toml", choices, study.results / "locks" / "tuned")
    notes = [
        f"Profile {study.profile.name}.",
        *(f"{name}: {protocol(own)}." for name, own in by_dataset(cells).items()),
    ]
    notes.append("Each model tries its grid and the profile's own point. Later runs use tuned.toml. † Not converged.")
    return Output(pd.DataFrame(rows), notes, table)


TUNE = Target("Settings chosen on validation", _cells, _reduce)
