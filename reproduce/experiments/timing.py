"""Table 3: training times, from runs that had the machine to themselves."""

from dataclasses import replace

import numpy as np
import pandas as pd

from figures.notes import Detail
from hakg.protocol.statistics import UNKNOWN, mean_interval
from hakg.support.arrays import Floats
from reproduce.execution.display import duration
from reproduce.experiments.captions import PLUS_MINUS, caption
from reproduce.experiments.cells import DISTURBED, Cell, NotApplicable, Output, Target
from reproduce.experiments.paper_tables import by_role, side_by_side
from reproduce.experiments.summaries import GAP, number
from reproduce.records import Record
from reproduce.study import Study


def on_one_machine(study: Study, cells: list[Cell]) -> list[Cell]:
    """Times from two machines never meet. Those of another are used if they are complete and ours are not."""

    def on(machine: str) -> list[Cell]:
        return [replace(cell, runs=[replace(run, machine=machine) for run in cell.runs]) for cell in cells]

    def stored(machine: str) -> bool:
        return all(study.store.get(run) for cell in on(machine) for run in cell.runs)

    others = sorted(study.store.machines(cells[0].runs[0])) if study.options.device == "auto" else []
    complete = [machine for machine in others if stored(machine)]
    usable = len(complete) == 1 and all(study.store.is_done(run) for cell in on(complete[0]) for run in cell.runs)
    return on(complete[0] if usable else study.machine)


def machine_note(cells: list[Cell]) -> str:
    return f"One run at a time, after a warm-up, on {cells[0].runs[0].machine}."


def whole_epochs(record: Record, stages: tuple[str, ...] = ("training", "sampling")) -> Floats:
    """Each epoch's seconds, scaled up to all the interactions where steps were capped."""
    return np.array([sum(epoch.seconds[stage] for stage in stages) / epoch.share for epoch in record.log.epochs])


def _cells(study: Study) -> list[Cell]:
    if not (models := study.lineup.among("bprmf", "neumf", "cke", "kprn", "kgat", "hakg", added=True)):
        raise NotApplicable("Imported scores have no training time.")
    return on_one_machine(
        study, [Cell(study.runs(model, data, task="timing")) for data in study.datasets for model in models]
    )


def times(record: Record) -> dict[str, float]:
    log = record.log
    own = {
        "parameters": record.result.get("parameters"),
        "scoring_seconds": record.seconds["task"],
        "peak_memory_gb": record.result["peak_memory"] / 1e9,
        "peak_gpu_memory_gb": record.result["peak_gpu_memory"] / 1e9,
    }
    if not log.epochs:
        return own | {"to_best_seconds": record.seconds["training"]}
    spent = [epoch.seconds["training"] + epoch.seconds["sampling"] for epoch in log.epochs]
    return own | {
        "setup_seconds": log.seconds["setup"],
        "epoch_seconds": whole_epochs(record).mean(),
        "sampling_seconds": whole_epochs(record, ("sampling",)).mean(),
        "epoch_share": log.epochs[0].share,
        "best_epoch": log.best_epoch,
        "to_best_seconds": log.seconds["setup"] + sum(spent[: log.best_epoch]),
        "pairs_per_second": sum(epoch.pairs for epoch in log.epochs) / sum(spent),
    }


_COLUMNS = {
    "parameters": "Parameters",
    "setup_seconds": "Set-up",
    "epoch_seconds": "Epoch",
    "sampling_seconds": "of it sampling",
    "pairs_per_second": "Pairs/s",
    "best_epoch": "Best epoch",
    "to_best_seconds": "To best epoch",
    "scoring_seconds": "Scoring",
    "peak_memory_gb": "Memory (GB)",
    "peak_gpu_memory_gb": "GPU (GB)",
}
_CONTESTED = ("epoch_seconds", "to_best_seconds")
_LAYOUTS = {
    "parameters": "{:,.0f}",
    "pairs_per_second": "{:,.0f}",
    "best_epoch": "{:.3g}",
    "peak_memory_gb": "{:.2f}",
    "peak_gpu_memory_gb": "{:.2f}",
}


def _reduce(study: Study, cells: list[Cell]) -> Output:
    rows = []
    for cell in cells:
        by_seed = pd.DataFrame(map(times, cell.records), columns=[*_COLUMNS, "epoch_share"], dtype=float)
        to_best = by_seed["to_best_seconds"]
        interval = mean_interval(to_best.to_numpy()[None]) if cell.records else UNKNOWN
        noise = {"to_best_spread": to_best.std(), "to_best_margin": interval.high - interval.value}
        rows.append(cell.columns(study) | by_seed.mean().to_dict() | noise | {"machine": cell.runs[0].machine})
    frame = pd.DataFrame(rows)
    shown = [name for name in _COLUMNS if name != "peak_gpu_memory_gb" or frame[name].max() > 0]
    own = [
        machine_note(cells),
        "Bold is the fastest, and the second is underlined. An epoch includes negatives, paths and any pass over "
        "triples. The time to the best epoch includes set-up and pre-training, and leaves out validation.",
        Detail("Scoring is of the test candidates."),
    ]
    if frame["dataset"].nunique() > 1:
        shown = ["parameters", *_CONTESTED]
        own[-1] = Detail("The CSV also has set-up, sampling, scoring and memory.")
    comparable = ~frame["marks"].str.contains(DISTURBED)
    entries = pd.concat(
        frame.assign(
            heading=_COLUMNS[name],
            text=[_text(row, name) for row in rows],
            merit=-frame[name].where(comparable & (name in _CONTESTED)),
        )
        for name in shown
    )
    table = side_by_side(by_role(entries.reset_index(drop=True)), {"label": "Model"})
    if frame["to_best_margin"].notna().any():
        own.append(PLUS_MINUS)
    if (frame["epoch_share"] < 1).any():
        own.append("≈ Extrapolated to a whole epoch from the profile's capped ones, which the best epoch counts.")
    return Output(frame, caption(study, cells, *own), table)


def _text(row: dict[str, float], name: str) -> str:
    if name in _LAYOUTS or np.isnan(row[name]):
        return number(row[name], _LAYOUTS.get(name, GAP))
    extrapolated = name in ("epoch_seconds", "sampling_seconds") and row["epoch_share"] < 1
    margin = f" ± {duration(row['to_best_margin'])}" if name == "to_best_seconds" and row["to_best_margin"] >= 0 else ""
    return "≈ " * extrapolated + duration(row[name]) + margin


TABLE3 = Target("Model size and training time", _cells, _reduce)
