"""What a target still needs, and how long that will take."""

from dataclasses import dataclass, replace
from typing import Any

from figures.tables import Table
from reproduce.execution.display import duration
from reproduce.execution.machine import cores
from reproduce.records import Record
from reproduce.runs import ALONE, Run
from reproduce.stale import stale_records
from reproduce.store import Store
from reproduce.study import Study
from reproduce.targets import needed

_START_SECONDS = 6.0  # a worker's imports
_SUBGRAPH_SECONDS_PER_PAIR, _SMALL_TASK_SECONDS = 2e-5, 3.0
_THREAD_GAIN = 0.75  # an epoch on t threads is about t ** this times faster
_SAME_SPEED = ("learning_rate", "l2", "max_epochs", "patience", "warm_scale")


@dataclass(frozen=True)
class Step:
    run: Run
    target: str
    condition: str
    state: str  # done, stale or missing
    reason: str
    seconds: float | None  # on one thread; None if unknown


def plan(study: Study, wanted: str) -> list[Step]:
    listed: dict[tuple[str, str], tuple[Run, str, str]] = {}
    for name, cells in sorted(needed(study, wanted).items(), key=lambda target: target[0] == "claims"):
        for cell in cells:
            condition = ", ".join(str(value) for value in cell.tags.values())
            for run in cell.runs:
                listed.setdefault(run.key, (run, name, condition))
    pending = {key: run for key, (run, _, _) in listed.items() if not study.store.is_done(run)}
    probes = Store(study.results / "cache" / "probes", study.snapshot)
    probed = {key: probe for key, run in pending.items() if (probe := _probe_for(study, run))}
    replace(study.runner, store=probes, scheduler=None).run(list(probed.values()))

    steps, trained = [], set[str]()
    for key, (run, name, condition) in listed.items():
        if key not in pending:
            steps.append(Step(run, name, condition, "done", "", 0.0))
            continue
        stale = next(iter(stale_records(study.store, run)), None) if not study.store.get(run) else None
        reason = stale[1] if stale else "the machine was shared" if study.store.get(run) else ""
        folder = study.store.attempt(run)
        has_weights = run.training_key in trained or bool(folder and (folder / "weights.safetensors").exists())
        trained.add(run.training_key)
        measured = probes.get(probed[key]) if key in probed else None
        seconds = _estimate(study, run, measured, stale[0] if stale else None, has_weights and run.task not in ALONE)
        steps.append(Step(run, name, condition, "stale" if reason else "missing", reason, seconds))
    return steps


def seconds_left(study: Study, steps: list[Step]) -> float:
    """On this machine, as the runner would lay the work out."""
    shared = [step for step in steps if step.seconds and step.run.task not in ALONE]
    total = sum((step.seconds or 0) / len(cores()) ** _THREAD_GAIN for step in steps if step.run.task in ALONE)
    total += _START_SECONDS * sum(step.run.task == "timing" and step.state != "done" for step in steps)
    if shared:
        slots, threads = study.runner.layout([step.run for step in shared])
        each = [(step.seconds or 0) / threads**_THREAD_GAIN for step in shared]
        total += _START_SECONDS + max(sum(each) / slots, max(each))
    return total


def plan_table(steps: list[Step]) -> Table:
    rows = [
        [
            step.target,
            str(step.run) + (f" ({step.condition})" if step.condition else ""),
            step.state + (f": {step.reason}" if step.reason else ""),
            "" if step.state == "done" else "unknown" if step.seconds is None else duration(step.seconds),
        ]
        for step in steps
    ]
    return Table(["Target", "Run", "State", "On one core"], rows, text_columns=3)


def _probe_for(study: Study, run: Run) -> Run | None:
    """Runs that differ only in what does not affect their speed share a probe."""
    if run.task == "subgraphs" or not (run.model.on_shared_loop or run.model.role != "added"):
        return None  # the only way to time a model with its own loop is to run all of it
    settings = run.settings | {name: run.model.defaults[name] for name in _SAME_SPEED if name in run.model.defaults}
    scoring = run.scoring if run.task in ("score", "timing") else study.scoring
    fields: dict[str, Any] = {"split": study.split, "seed": 0, "scoring": scoring, "machine": study.machine}
    return replace(run, settings=settings, data=replace(run.data, graph="true"), task="probe", **fields)


def _estimate(study: Study, run: Run, probe: Record | None, earlier: Record | None, has_weights: bool) -> float | None:
    if run.task == "subgraphs":
        return 10 * _SMALL_TASK_SECONDS + _SUBGRAPH_SECONDS_PER_PAIR * len(run.data.dataset.users) * run.data.share
    if probe is None:
        return sum(earlier.seconds.values()) * earlier.environment["threads"] ** _THREAD_GAIN if earlier else None
    cost = {name: seconds * probe.environment["threads"] ** _THREAD_GAIN for name, seconds in probe.result.items()}
    task = cost["scoring"] if run.task in ("score", "timing") else _SMALL_TASK_SECONDS
    if not run.model.on_shared_loop or has_weights:
        return cost["setup"] + task
    expected = study.profile.expected_epochs.get(run.model.name, 4 * run.settings["patience"])
    epochs = min(run.settings["max_epochs"], len(earlier.log.epochs) if earlier else expected)
    return cost["setup"] + epochs * cost["epoch"] + task
