"""Sweeps as figures. Every point meets the same users, so each is drawn against the default with a paired interval."""

import re
from itertools import groupby
from typing import Any

import pandas as pd

from figures.notes import Detail
from reproduce.adapters import Adapter
from reproduce.experiments.captions import caption, settings_text
from reproduce.experiments.cells import Cell, Output, by_dataset, dataset_title
from reproduce.experiments.summaries import compared, direction, direction_notes, metric_label, number, shared_marks
from reproduce.runs import differing
from reproduce.study import Study


def budget(study: Study, model: Adapter) -> dict[str, Any]:
    """One that was sized for a model cuts no other short."""
    return study.profile.sweeps_of.get(model.name, {}) | (study.profile.sweeps if model.on_shared_loop else {})


def reduce_sweeps(study: Study, cells: list[Cell]) -> Output:
    model = cells[0].model
    sweeps = [list(own) for _, own in groupby(cells, lambda cell: (cell.dataset, cell.tags["sweep"]))]
    references = {cell: reference for own in sweeps for reference in [reference_point(study, own)] for cell in own}
    frames = [compared(study, own, references.get) for own in sweeps]
    alone = len({cell.tags["sweep"] for cell in cells}) == 1
    figure = pd.concat(_panels(study, own, frame, alone) for own, frame in zip(sweeps, frames, strict=True))
    kinds = set(figure["kind"])
    notes = [_LEGENDS[kind] for kind in _LEGENDS if kind in kinds] + direction_notes(study.metrics)
    if strays := [own for own in sweeps if differing(_point(references[own[0]]), _default(study, own[0]))]:
        names = ", ".join(dict.fromkeys(own[0].tags["sweep"] for own in strays))
        notes.append(f"Where the default is not among the points ({names}), the first stands in for it.")
    notes = caption(study, cells, *notes, *_settings_notes(study, cells))
    by = " and ".join(model.titles.get(name, name) for name in _point(cells[0])) if alone else "its settings"
    by = re.sub(r"(^|(?<= and ))[A-Z](?=[a-z])", lambda first: first[0].lower(), by)
    return Output(pd.concat(frames, ignore_index=True), notes, figure=figure, title=f"{model.label} by {by}")


_LEGENDS = {
    "steps": "The ring and the dashed line mark the default. Bars are 95% intervals of the difference from it, "
    "paired by user.",
    "heat": "The default is framed. ± is the half-width of a 95% interval of the difference from it, paired by user. "
    "Orange is better and blue is worse.",
}


def _point(cell: Cell) -> dict[str, Any]:
    return {name: cell.runs[0].settings[name] for name in cell.runs[0].varied}


def _default(study: Study, cell: Cell) -> dict[str, Any]:
    """The swept settings, as the model has them in every other figure."""
    usual = study.runs(cell.model, cell.runs[0].data)[0].settings
    return {name: usual.get(name) for name in _point(cell)}


def reference_point(study: Study, sweep: list[Cell]) -> Cell:
    default = _default(study, sweep[0])
    return next((cell for cell in sweep if not differing(_point(cell), default)), sweep[0])


def _panels(study: Study, sweep: list[Cell], frame: pd.DataFrame, alone: bool) -> pd.DataFrame:
    titles = [sweep[0].model.titles.get(name, name) for name in _point(sweep[0])]
    margin = frame["difference_high"] - frame["difference"]
    shared = shared_marks(frame)
    rows = frame.assign(
        marks=["".join(mark for mark in marks if mark not in shared) for marks in frame["marks"]],
        is_default=frame["is_reference"],
        panel=frame["sweep"] + " " + frame["metric"],
        x_label=titles[0],
        tick=[str(cell.tags["at"]) for cell in sweep for _ in study.metrics],
        main=frame["metric"] == study.main_metric,
        low=frame["value"] - margin,
        high=frame["value"] + margin,
        heading=frame["dataset_title"] + shared,
    )
    if len(titles) == 1:
        return rows.assign(kind="steps", y_label=frame["metric"].map(metric_label))[rows["main"] | alone]
    rows, metric = rows[rows["main"]], study.main_metric
    margins = [f"\n±{each:.3f}" * pd.notna(each) for each in margin[rows.index]]
    return rows.assign(
        kind="heat",
        heading=rows["dataset_title"] + f", {metric_label(metric)}{shared}",
        y_label=titles[1],
        y_tick=[str(cell.tags["second_at"]) for cell in sweep],
        text=[number(value, "{:.3f}") for value in rows["value"]] + rows["marks"] + margins,
        shade=direction(metric) * rows["difference"] / max(rows["difference"].abs().max(), margin[rows.index].max()),
        is_best=False,
    )


def _settings_notes(study: Study, cells: list[Cell]) -> list[str]:
    """What the runs really had: the defaults of all that the model sweeps, the budget, and the rest as a detail."""
    model, alike, details = cells[0].model, dict[str, list[str]](), list[str]()
    limits = budget(study, model)
    main = dict.fromkeys([*(name for axes in model.sweeps.values() for name in axes), *limits])
    for own in by_dataset(cells).values():
        data = own[0].runs[0].data
        usual = study.runs(model, data, budget=limits)[0].settings
        alike.setdefault(settings_text(model, {name: usual.get(name) for name in main}), []).append(
            dataset_title(study, data)
        )
        if rest := {name: usual.get(name) for name in differing(usual, model.defaults) if name not in main}:
            details.append(Detail(f"Also on {dataset_title(study, data)}: {settings_text(model, rest)}."))
        if apart := {name for cell in own for name in differing(cell.runs[0].settings, usual | _point(cell))}:
            names = "; ".join(model.titles.get(name, name) for name in sorted(apart))
            details.append(f"On {dataset_title(study, data)}, some points were tuned apart in: {names}.")
    where = {text: f" on {', '.join(titles)}" * (len(alike) > 1) for text, titles in alike.items()}
    return [*(f"Unless varied{on}: {text}." for text, on in where.items()), *details]
