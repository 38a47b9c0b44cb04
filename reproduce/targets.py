"""Every target by name, and the making of them: run what is missing, reduce, write."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from figures import tables
from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.experiments import (
    claims,
    comparison,
    datasets,
    embeddings,
    path_search,
    ratios,
    scaling,
    timing,
    tuning,
    variants,
)
from reproduce.experiments.cells import Cell, NotApplicable, Output, with_records
from reproduce.sources import ROOT, digest
from reproduce.study import Study

TARGETS = {
    "claims": claims.VERDICTS,
    "table2-datasets": datasets.TABLE2,
    "fig4": comparison.FIG4,
    "table-comparison": comparison.TABLE,
    "fig5": comparison.FIG5,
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
    "tune": tuning.TUNE,
}
EVERYTHING = ("all", "report")


@dataclass
class Made:
    outputs: dict[str, Output] = field(default_factory=dict)
    files: dict[str, list[Path]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


def needed(study: Study, wanted: str) -> dict[str, list[Cell]]:
    """The cells of a target, or of each one that `all` includes."""
    if wanted not in EVERYTHING:
        if wanted not in TARGETS:
            close = get_close_matches(wanted, [*TARGETS, *EVERYTHING], n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The targets: {', '.join([*TARGETS, *EVERYTHING])}."
            raise HakgError(f"There is no target {wanted!r}. {hint}")
        return {wanted: TARGETS[wanted].cells(study)}
    left_out = {"tune"} | ({"fig-sweep"} if study.focus.name == "hakg" else set())  # Figures 8 to 11 are its sweeps
    found = {}
    for name in (name for name in TARGETS if name not in left_out):
        with suppress(NotApplicable):
            found[name] = TARGETS[name].cells(study)
    return found


def make(study: Study, wanted: str, at_hand: bool = False) -> Made:
    """With `at_hand` nothing is trained, and gaps and stale runs are marked."""
    targets, made = needed(study, wanted), Made()
    if not at_hand:
        made.failures = study.runner().run([run for cells in targets.values() for cell in cells for run in cell.runs])
    made.failures += study.catalogue.broken.values()
    for name, cells in targets.items():
        filled = [with_records(study, cell, allow_stale=at_hand) for cell in cells]
        if made.failures and filled and not any(cell.records for cell in filled):
            continue  # an empty figure must not replace a good one
        made.outputs[name] = TARGETS[name].reduce(study, filled)
        made.files[name] = write(study, name, made.outputs[name])
    if wanted in EVERYTHING:
        from reproduce.report import write_report

        titles = {name: TARGETS[name].title for name in made.outputs}
        made.files["report"] = [write_report(study, titles, made.outputs)]
    return made


def write(study: Study, name: str, output: Output) -> list[Path]:
    data = output.data.drop(columns=["marks", "focus"], errors="ignore").assign(profile=study.profile.name)
    texts = {"csv": tables.csv(data)}
    if output.figure is None:
        assert output.table
        parts = output.table, TARGETS[name].title, output.notes
        texts |= {"md": tables.markdown(*parts), "tex": tables.latex(*parts)}
    for suffix, text in texts.items():
        write_atomically(study.output / f"{name}.{suffix}", text.encode())
    pictures = [] if output.figure is None else _draw(study, name, output)
    return [*pictures, *(study.output / f"{name}.{suffix}" for suffix in texts)]


def _draw(study: Study, name: str, output: Output) -> list[Path]:
    """Drawing takes seconds, so it is skipped when neither the numbers nor the drawing code have changed."""
    assert output.figure is not None
    code = [file.read_text("utf-8") for file in sorted((ROOT / "figures").glob("*.py"))]
    files = [study.output / f"{name}.{suffix}" for suffix in ("pdf", "png")]

    def state() -> str:
        return digest([drawn, [file.exists() and zlib.crc32(file.read_bytes()) for file in files]])

    drawn = digest([tables.csv(output.figure), output.notes, code])
    stamp = study.results / "cache" / "drawn" / study.profile.name / name
    if not stamp.exists() or stamp.read_text() != state():
        from figures.page import render

        for suffix, content in render(output.figure, output.notes).items():
            write_atomically(study.output / f"{name}.{suffix}", content)
        write_atomically(stamp, state().encode())
    return files
