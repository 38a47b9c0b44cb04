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
from reproduce.identity.fingerprints import digest
from reproduce.runs import differing
from reproduce.study import Study
from reproduce.tuned import Choice, protocol_name


def trial_settings(model: Adapter, most: int) -> list[dict[str, Any]]:
    """The whole grid, or a seeded sample of it."""
    points = [dict(zip(model.grid, values, strict=True)) for values in product(*model.grid.values())]
    return points if len(points) <= most else random.Random(0).sample(points, most)


def _cells(study: Study) -> list[Cell]:
    if not (models := [model for model in study.lineup.models if model.grid]):
        raise NotApplicable("None of these models declares a `grid`.")
    cells, scoring = list[Cell](), study.scoring.model_copy(update={"part": "validation"})
    for data, model in product(study.datasets, models):
        split = study.split.model_copy(update={"refit": False})
        base, usual = study.runs(model, data, split=split, scoring=scoring)[0], study.configuration.untuned(model, data)
        # The profile's own point and the one in use compete too, so tuning can only gain.
        in_use = {name: base.settings[name] for name in differing(base.settings, usual)}
        points = [{}, *trial_settings(model, study.options.trials), in_use]
        trials: dict[tuple[str, str], Cell] = {}
        for point in points:
            run = replace(base, settings=usual | point, varied=tuple(point))
            trials.setdefault(run.key, Cell([run], {"trial": json.dumps(point)}))
        cells += trials.values()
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
            in_use = study.configuration.tuned(model, trials[0].runs[0].data, study.split)
            if best and any(not differing(cell.runs[0].settings, in_use) for cell in done):
                run, score, point = (
                    best.runs[0],
                    float(best.scores(VALIDATION_METRIC).mean()),
                    json.loads(best.tags["trial"]),
                )
                subject = {"model": model.name, "dataset": dataset, "data": run.data.dataset.digest}
                named = protocol_name(run.split, run.scoring)
                untuned = {name: digest(value) for name, value in study.configuration.untuned(model, run.data).items()}
                choices.append(
                    Choice(
                        **subject, protocol=named, validation=score, trials=len(done), settings=point, profile=untuned
                    )
                )
                words = ", ".join(f"{key} = {value}" for key, value in point.items()) or "the profile's settings"
                table.rows.append(
                    [dataset, model.label + best.marks, words, f"{len(done)} of {len(trials)}", f"{score:.4f}"]
                )
    study.configuration.add(choices)
    notes = [
        f"Profile {study.profile.name}.",
        *(f"{name}: {protocol(own)}." for name, own in by_dataset(cells).items()),
    ]
    notes.append(
        "Each model tries its grid, the profile's point and the one in use. Later runs use tuned.toml. † Not converged."
    )
    return Output(pd.DataFrame(rows), notes, table)


TUNE = Target("Settings chosen on validation", _cells, _reduce)
