"""Every target by name, and the making of them: run what is missing, reduce, write."""

from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from hakg.support.errors import HakgError
from reproduce import outputs
from reproduce.experiments import (
    breakdowns,
    claims,
    comparison,
    datasets,
    embeddings,
    explanations,
    path_search,
    ratios,
    scaling,
    timing,
    tuning,
    variants,
)
from reproduce.experiments.cells import Cell, NotApplicable, Output, with_records
from reproduce.runs import split_of
from reproduce.study import Study

TARGETS = {
    "claims": claims.VERDICTS,
    "table2-datasets": datasets.TABLE2,
    "fig4": comparison.FIG4,
    "table-comparison": comparison.TABLE,
    "fig5": breakdowns.FIG5,
    "fig-items": breakdowns.ITEMS,
    "fig6": ratios.FIG6,
    "fig7": embeddings.FIG7,
    "table3-timing": timing.TABLE3,
    "table4-ablation": variants.ABLATION,
    "table-subgraphs": path_search.SUBGRAPHS,
    "fig8": variants.FIG8,
    "fig9": variants.FIG9,
    "fig10": variants.FIG10,
    "fig11": variants.FIG11,
    "fig-sweep": variants.SWEEP,
    "fig-scaling": scaling.SCALING,
    "table-graph-control": variants.CONTROL,
    "fig-curves": comparison.CURVES,
    "fig-explain": explanations.FIGURE,
    "table-faithfulness": explanations.FAITHFULNESS,
    "tune": tuning.TUNE,
    "tune-variants": tuning.VARIANTS,
}
EVERYTHING = ("all", "report")
_HAKGS_OWN = {"claims", "table-subgraphs", "fig8", "fig9", "fig10", "fig11"}  # the figures are its fig-sweep


@dataclass
class Made:
    outputs: dict[str, Output] = field(default_factory=dict)
    files: dict[str, list[Path]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


def needed(study: Study, wanted: str, failures: list[str] | None = None) -> dict[str, list[Cell]]:
    """The cells of a target, or of each one that `all` includes. With `failures`, one that cannot be split is noted."""
    if wanted not in (*TARGETS, *EVERYTHING):
        close = get_close_matches(wanted, [*TARGETS, *EVERYTHING], n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The targets: {', '.join([*TARGETS, *EVERYTHING])}."
        raise HakgError(f"There is no target {wanted!r}. {hint}")
    found = _everything(study, failures) if wanted in EVERYTHING else {wanted: TARGETS[wanted].cells(study)}
    trained = {cell.model.name for cells in found.values() for cell in cells if cell.model.file}
    if idle := set(study.store.rerun) - trained:
        raise HakgError(f"{wanted} does not train {idle.pop()!r}. It trains {', '.join(sorted(trained)) or 'nothing'}.")
    return found


def _everything(study: Study, failures: list[str] | None) -> dict[str, list[Cell]]:
    left_out = {"tune", "tune-variants"} | ({"fig-sweep"} if study.lineup.focus_name == "hakg" else _HAKGS_OWN)
    found = {}
    for data in study.datasets:
        split_of(data, study.split)  # without this one, nothing can run
    for name in (name for name in TARGETS if name not in left_out):
        try:
            cells = TARGETS[name].cells(study)
            if all(run.key for cell in cells for run in cell.runs):  # a share or a ratio may leave too little to split
                found[name] = cells
        except NotApplicable:
            continue
        except HakgError as error:
            if failures is None:
                raise
            failures.append(f"{name}: {error}")
    return found


def make(study: Study, wanted: str, at_hand: bool = False) -> Made:
    """With `at_hand` nothing is trained, and gaps and stale runs are marked."""
    if at_hand and study.options.rerun:
        raise HakgError("--at-hand trains nothing, so it cannot go with --rerun.")
    made = Made()
    targets = needed(study, wanted, made.failures)
    while not at_hand:
        cells = [cell for cells in targets.values() for cell in cells]
        made.failures += study.runner.run([run for cell in cells if cell.settled for run in cell.runs])
        if all(cell.settled for cell in cells):
            break
        targets = needed(study, wanted)
    made.failures += study.catalogue.broken.values()
    kept = []
    for name, cells in targets.items():
        filled = [with_records(study, cell, allow_stale=at_hand) for cell in cells]
        is_empty = bool(filled) and not any(cell.records for cell in filled)
        kept += [name] * (is_empty and outputs.has_numbers(study, name))
        if name in kept or (is_empty and made.failures):
            continue
        output = TARGETS[name].reduce(study, filled)
        made.outputs[name] = replace(output, title=output.title or TARGETS[name].title)
        try:
            made.files[name] = outputs.write(study, name, made.outputs[name], filled)
        except outputs.NotDrawn as error:
            made.failures.append(str(error))
    if kept:
        made.failures.append(f"There are no runs for {', '.join(kept)}, so what was drawn before is left as it is.")
    elif wanted in EVERYTHING:
        from reproduce.report import write_report

        made.files["report"] = [write_report(study, {name: made.outputs[name] for name in made.files})]
    return made
