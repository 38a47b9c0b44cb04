"""Variants of a model: the ablations and sweeps that its adapter declares, and the control with a false graph."""

from dataclasses import replace
from functools import partial
from itertools import product

from reproduce.adapters import Adapter
from reproduce.experiments.captions import caption, settings_text
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target, with_repeats
from reproduce.experiments.paper_tables import variants_table
from reproduce.experiments.summaries import compared, direction_notes, star_note
from reproduce.experiments.sweeps import budget, reduce_sweeps, reference_point
from reproduce.runs import GraphKind
from reproduce.study import Study

GRAPHS: dict[GraphKind, str] = {"true": "true", "shuffled": "shuffled", "none": "no attributes"}


def ablation_cells(study: Study, model: Adapter | None = None) -> list[Cell]:
    model, cells = model or study.lineup.focus, []
    if not model.ablations:
        raise NotApplicable(f"{model.name} declares no `ablations`.")
    for data in study.datasets:
        cells.append(full := with_repeats(study, Cell(study.runs(model, data), {"variant": model.label})))
        for name, changes in model.ablations.items():
            runs = study.runs(model, data, changes)
            if runs[0].key != full.runs[0].key:
                cells.append(Cell(runs, {"variant": _variant_label(model, name)}))
    return cells


def _ablation(study: Study, cells: list[Cell]) -> Output:
    full = {cell.dataset: cell for cell in reversed(cells)}
    frame = compared(study, cells, lambda cell: full[cell.dataset])
    model, shown = cells[0].model, set(frame["variant"])
    meanings = [
        f"{name} ({settings_text(model, changes)})"
        for name, changes in model.ablations.items()
        if _variant_label(model, name) in shown
    ]
    own = [f"Variants: {', '.join(meanings)}."] * bool(meanings) + _difference_notes(study, "the full model")
    table = variants_table(frame, {"variant": "Variant"}, study.main_metric)
    return Output(frame, caption(study, cells, *own), table, title=f"Ablations of {model.label}")


def _variant_label(model: Adapter, name: str) -> str:
    return model.label + ("" if name.startswith("-") else " ") + name


def _difference_notes(study: Study, reference: str) -> list[str]:
    return [
        "Bold is the best, and the second is underlined.",
        *direction_notes(study.metrics),
        f"Δ is the difference from {reference}, ± the half-width of its 95% interval, paired by user.",
        star_note(f"Differs from {reference}"),
    ]


def sweep_cells(study: Study, model: Adapter | None = None, only: str | None = None) -> list[Cell]:
    model, only = model or study.lineup.focus, only or study.options.sweep
    sweeps = {name: axes for name, axes in model.sweeps.items() if only in (None, name)}
    if not sweeps:
        known = f" named {only!r}. It has: {', '.join(model.sweeps)}" if model.sweeps else ""
        raise NotApplicable(f"{model.name} declares no `sweeps`{known}.")
    cells = []
    for data, (name, axes) in product(study.datasets, sweeps.items()):
        points = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
        sweep = [
            Cell(study.runs(model, data, point, budget(study, model)), {"sweep": name, **_axis_tags(point)})
            for point in points
        ]
        reference = reference_point(study, sweep)
        cells += [with_repeats(study, cell) if cell is reference else cell for cell in sweep]
    return cells


def _axis_tags(point: dict[str, object]) -> dict[str, object]:
    names = (("setting", "at"), ("second_setting", "second_at"))
    return {
        tag: each
        for tags, pair in zip(names, point.items(), strict=False)
        for tag, each in zip(tags, pair, strict=True)
    }


def _paper_sweep(name: str, study: Study) -> list[Cell]:
    return sweep_cells(study, study.lineup.model("hakg"), name)


def _control_cells(study: Study) -> list[Cell]:
    wanted = study.lineup.models if study.lineup.focus_name == "hakg" else study.lineup.among()
    if not (models := [model for model in wanted if model.uses_graph]):
        raise NotApplicable("None of these models declares uses_graph = True.")
    cells = (
        Cell(study.runs(model, replace(data, graph=kind)), {"graph": words})
        for data, model, (kind, words) in product(study.datasets, models, GRAPHS.items())
    )
    return [cell if cell.is_variant else with_repeats(study, cell) for cell in cells]


def _control(study: Study, cells: list[Cell]) -> Output:
    true = {(cell.dataset, cell.model.name): cell for cell in reversed(cells)}
    frame = compared(study, cells, lambda cell: true[cell.dataset, cell.model.name])
    note = "The shuffle keeps every node's degree in each relation. Interactions are the same in all three."
    table = variants_table(frame, {"label": "Model", "graph": "Graph"}, study.main_metric, contests="model")
    return Output(frame, caption(study, cells, note, *_difference_notes(study, "the true graph")), table)


ABLATION = Target("Ablations of the focus model", ablation_cells, _ablation)
SWEEP = Target("The focus model's declared sweeps", sweep_cells, reduce_sweeps)
FIG8 = Target("HAKG by the number of paths, K", partial(_paper_sweep, "paths"), reduce_sweeps)
FIG9 = Target("HAKG by the number of layers, L", partial(_paper_sweep, "layers"), reduce_sweeps)
FIG10 = Target("HAKG by the number of attention heads, m", partial(_paper_sweep, "heads"), reduce_sweeps)
FIG11 = Target("HAKG by the sizes of entity and type embeddings", partial(_paper_sweep, "sizes"), reduce_sweeps)
CONTROL = Target("The true graph against a shuffled one and none", _control_cells, _control)
