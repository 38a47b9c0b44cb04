"""Run the benchmarks and print their table. It is also written to results/bench.md."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks import other_models, path_models, scale
from benchmarks.measure import Row
from figures import tables
from hakg import HakgError, load_dataset, make_split
from hakg.data.reading.named import NAMED
from hakg.support.atomic import write_atomically
from reproduce.commands import out
from reproduce.execution import machine
from reproduce.execution.display import console, duration

GROUPS = {
    "hakg": path_models.hakg,
    "kprn": path_models.kprn,
    "recbole": other_models.recbole,
    "others": other_models.others,
}


def main(
    datasets: Annotated[list[str] | None, typer.Option("--dataset")] = None,
    only: Annotated[list[str] | None, typer.Option(help=f"{', '.join(GROUPS)} or scale.")] = None,
) -> None:
    if unknown := set(only or []) - {*GROUPS, "scale"}:
        sys.exit(f"Error: there is no benchmark {unknown.pop()!r}. They are {', '.join(GROUPS)} and scale.")
    other_models.prepare_process(len(machine.cores()))
    meter = machine.LoadMeter()
    table = tables.Table(["Data", "Work", "Against", "Remark", "Ours", "Theirs", "Ratio", "Target"], text_columns=4)
    for name, row in _rows(datasets or list(NAMED), only or [*GROUPS, *["scale"] * (not datasets)]):
        ratio, compared = row.theirs / row.ours, np.isfinite(row.theirs)
        verdict = [
            _time(row.theirs),
            f"{ratio:,.{2 if ratio < 10 else 0}f}×",
            f"{row.target:g}×" + " missed" * bool(ratio < row.target),
        ]
        table.rows.append(
            [name, row.work, row.against, row.remark, _time(row.ours), *(verdict if compared else [""] * 3)]
        )
        console.print("  ".join(table.rows[-1]))
    notes = [f"{machine.hardware('cpu')}, {len(machine.cores())} threads."]
    notes += ["Other programs shared the machine: run it again."] * meter.disturbed()
    out.print(tables.terminal(table), *notes)
    write_atomically(Path("results/bench.md"), tables.markdown(table, "Speed, side by side", notes).encode())


def _rows(datasets: list[str], groups: list[str]) -> Iterator[tuple[str, Row]]:
    for name in datasets:
        for group in (group for group in GROUPS if group in groups):
            try:
                yield from ((name, row) for row in GROUPS[group](make_split(load_dataset(name))))
            except HakgError as error:
                console.print(f"Skipped {group} on {name}: {error}")
    if "scale" in groups:
        yield from (("generated", row) for row in scale.large_graph())


def _time(seconds: float) -> str:
    if seconds >= 1:
        return duration(seconds)
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(main)
app()
