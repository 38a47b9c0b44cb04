"""Variants of a model: the ablations and sweeps that its adapter declares, and the control with a false graph."""

from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd

from reproduce.adapters import Adapter
from reproduce.experiments.captions import INTERVALS, caption
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target
from reproduce.experiments.summaries import compared, comparison_note, metric_label, metric_rows, metric_table
from reproduce.runs import GraphKind
from reproduce.study import Study

GRAPHS: dict[GraphKind, str] = {"true": "true", "shuffled": "shuffled", "none": "no attributes"}


def ablation_cells(study: Study, model: Adapter | None = None) -> list[Cell]:
    model, cells = model or study.lineup.focus, []
    if not model.ablations:
        raise NotApplicable(f"{model.name} declares no `ablations`.")
    for data in study.datasets:
        cells.append(full := Cell(study.runs(model, data), {"variant": model.label}))
        for name, changes in model.ablations.items():
            runs = study.runs(model, data, changes)
            if runs[0].key != full.runs[0].key:
                cells.append(Cell(runs, {"variant": model.label + ("" if name.startswith("-") else " ") + name}))
    return cells


def _ablation(study: Study, cells: list[Cell]) -> Output:
    full = {cell.dataset: cell for cell in reversed(cells)}
    frame = compared(study, cells, lambda cell: full[cell.dataset])
    shown = set(frame["variant"])
    meanings = [
        f"{name}: {', '.join(f'{key} = {value}' for key, value in changes.items())}"
        for name, changes in study.lineup.focus.ablations.items()
        if any(variant.endswith(name) for variant in shown)
    ]
    notes = caption(study, cells, f"Variants: {'; '.join(meanings)}.", comparison_note("the full model"))
    return Output(frame, notes, metric_table(frame, {"variant": "Variant"}))


def sweep_cells(study: Study, model: Adapter | None = None, only: str | None = None) -> list[Cell]:
    model, only = model or study.lineup.focus, only or study.options.sweep
    sweeps = {name: axes for name, axes in model.sweeps.items() if only in (None, name)}
    if not sweeps:
        known = f" named {only!r}. It has: {', '.join(model.sweeps)}" if model.sweeps else ""
        raise NotApplicable(f"{model.name} declares no `sweeps`{known}.")
    budget, cells = _budget(study, model), []
    for data, (name, axes) in product(study.datasets, sweeps.items()):
        for values in product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            cells.append(Cell(study.runs(model, data, point, budget), {"sweep": name, **_axis_tags(point)}))
    return cells


def _budget(study: Study, model: Adapter) -> dict[str, object]:
    """One that was sized for a model cuts no other short."""
    return study.profile.sweeps_of.get(model.name, {}) | (study.profile.sweeps if model.on_shared_loop else {})


def _axis_tags(point: dict[str, object]) -> dict[str, object]:
    names = (("setting", "at"), ("second_setting", "second_at"))
    return {
        tag: each
        for tags, pair in zip(names, point.items(), strict=False)
        for tag, each in zip(tags, pair, strict=True)
    }


def _sweep(study: Study, cells: list[Cell]) -> Output:
    rows, drawn = [], []
    alone = len({cell.tags["sweep"] for cell in cells}) == 1
    main = study.main_metric
    for cell in cells:
        tags, flat = cell.tags, "second_setting" not in cell.tags
        for row in metric_rows(study, cell, study.metrics):
            rows.append(row)
            if row["metric"] == main or (alone and flat):
                look = {
                    "panel": f"{tags['sweep']} {row['metric']}",
                    "x_label": tags["setting"],
                    "tick": str(tags["at"]),
                }
                if flat:
                    drawn.append(row | look | {"kind": "steps", "y_label": metric_label(row["metric"])})
                else:
                    drawn.append(
                        row
                        | look
                        | {"kind": "heat", "y_label": tags["second_setting"], "y_tick": str(tags["second_at"])}
                    )
    own = [f"{cells[0].model.label}, with its other settings held at the profile's.", INTERVALS]
    if any("second_setting" in cell.tags for cell in cells):
        own.append(f"Cells show {metric_label(main)} and the half-width of its interval.")
    if budget := _budget(study, cells[0].model):
        own.append(f"Budget: {', '.join(f'{key} = {value}' for key, value in budget.items())}.")
    return Output(pd.DataFrame(rows), caption(study, cells, *own), figure=pd.DataFrame(drawn))


def _paper_sweep(name: str, study: Study) -> list[Cell]:
    return sweep_cells(study, study.lineup.model("hakg"), name)


def _control_cells(study: Study) -> list[Cell]:
    models = [model for model in study.lineup.models if model.uses_graph]
    if not models:
        raise NotApplicable("None of these models declares uses_graph = True.")
    return [
        Cell(study.runs(model, replace(data, graph=kind)), {"graph": words})
        for data, model, (kind, words) in product(study.datasets, models, GRAPHS.items())
    ]


def _control(study: Study, cells: list[Cell]) -> Output:
    true = {(cell.dataset, cell.model.name): cell for cell in reversed(cells)}
    frame = compared(study, cells, lambda cell: true[cell.dataset, cell.model.name])
    note = "The shuffle keeps every node's degree in each relation. Interactions are the same in all three."
    table = metric_table(frame, {"label": "Model", "graph": "Graph"}, best_within="label")
    return Output(frame, caption(study, cells, note, comparison_note("the true graph")), table)


ABLATION = Target("Ablations of the focus model", ablation_cells, _ablation)
SWEEP = Target("The focus model's declared sweeps", sweep_cells, _sweep)
FIG8 = Target("HAKG by the number of paths, K", partial(_paper_sweep, "paths"), _sweep)
FIG9 = Target("HAKG by the number of layers, L", partial(_paper_sweep, "layers"), _sweep)
FIG10 = Target("HAKG by the number of attention heads, m", partial(_paper_sweep, "heads"), _sweep)
FIG11 = Target("HAKG by the sizes of entity and type embeddings", partial(_paper_sweep, "sizes"), _sweep)
CONTROL = Target("Each graph model with the true graph, a shuffled one and none", _control_cells, _control)
