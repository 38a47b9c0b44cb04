"""Run the benchmarks and print their table. It is also written to results/bench.md and bench.csv."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from benchmarks import bridged_models, on_gpu, other_models, path_models, scale, whole_runs
from benchmarks.measure import Row
from figures import tables
from hakg import HakgError, load_dataset, make_split
from hakg.protocol.parts import Split
from hakg.support.atomic import write_atomically
from reproduce.commands import out
from reproduce.execution import machine
from reproduce.execution.display import console, duration

DATASETS = ["ml-100k", "mi-1m", "last-fm", "yelp"]
ON_EACH: dict[str, Callable[[Split], Iterator[Row]]] = {
    "hakg": path_models.hakg,
    "paths": path_models.paths,
    "kprn": path_models.kprn,
    "recbole": other_models.recbole,
    "bridged": bridged_models.bridged,
    "kgin": bridged_models.kgin,
    "others": other_models.others,
    "gpu": on_gpu.steps,
    "runs": lambda split: whole_runs.early_stopping(split.dataset.name),
}
ONCE = {"scale": ("generated", scale.growth), "fig4": ("ml-100k", whole_runs.figure_4), "plan": ("", whole_runs.plan)}
GROUPS = [*ON_EACH, *ONCE]


def main(
    datasets: Annotated[list[str] | None, typer.Option("--dataset")] = None,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(GROUPS))] = None,
) -> None:
    if unknown := set(only or []) - {*GROUPS}:
        sys.exit(f"Error: there is no benchmark {unknown.pop()!r}. They are {', '.join(GROUPS)}.")
    other_models.prepare_process(len(machine.cores()))
    table = tables.Table(["Data", "Work", "Against", "Remark", "Ours", "Theirs", "Ratio", "Target"], text_columns=4)
    notes = [f"{machine.hardware('cpu')}, {len(machine.cores())} threads."]
    for name, row in _rows(datasets or [], only or (list(ON_EACH)[:-1] if datasets else GROUPS)):
        table.rows.append([name, row.work, row.against, row.remark, _time(row.ours), *_comparison(row)])
        console.print("  ".join(table.rows[-1]))
        write_atomically(Path("results/bench.md"), tables.markdown(table, "Speed, side by side", notes).encode())
        write_atomically(Path("results/bench.csv"), tables.csv(pd.DataFrame(table.rows, columns=table.header)).encode())
    out.print(tables.terminal(table), *notes)


def _rows(datasets: list[str], groups: list[str]) -> Iterator[tuple[str, Row]]:
    for group in groups:
        usual = ["last-fm", "yelp"] if group == "runs" else DATASETS
        for name in [ONCE[group][0]] if group in ONCE else datasets or usual:
            try:
                meter = machine.LoadMeter()
                rows = list(ONCE[group][1]() if group in ONCE else ON_EACH[group](make_split(load_dataset(name))))
                shared = " Other programs shared the machine." * meter.disturbed()
                yield from ((name, row._replace(remark=row.remark + shared)) for row in rows)
            except HakgError as error:
                console.print(f"Skipped {group} on {name}: {error}")


def _comparison(row: Row) -> list[str]:
    if np.isnan(row.theirs):
        return [""] * 3
    if np.isnan(row.most):
        ratio, target, met = row.theirs / row.ours, f"{row.target:g}×", row.theirs >= row.target * row.ours
    else:
        ratio, target, met = row.ours / row.theirs, f"under {row.most:g}×", row.ours < row.most * row.theirs
    return [_time(row.theirs), f"{ratio:,.{2 if ratio < 10 else 0}f}×", target + " missed" * (not met)]


def _time(seconds: float) -> str:
    if seconds >= 1:
        return duration(seconds)
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(main)
app()
