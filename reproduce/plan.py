"""What a target still needs, and how long that will take."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from figures.tables import Table
from hakg.data.planted import communities
from hakg.protocol.splits import make_split
from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.execution.display import duration
from reproduce.execution.machine import cores
from reproduce.execution.process import Process
from reproduce.identity.fingerprints import digest
from reproduce.records import Record
from reproduce.runs import ALONE, Run
from reproduce.stale import stale_records
from reproduce.store import Store
from reproduce.study import Study
from reproduce.targets import needed
from reproduce.tasks.probe import pair_costs

_START_SECONDS = 6.0  # a worker's imports
_SUBGRAPH_SECONDS_PER_PAIR, _SMALL_TASK_SECONDS = 2e-5, 3.0
_THREAD_GAIN = 0.75  # an epoch on t threads is about t ** this times faster
_SAME_SPEED = ("learning_rate", "l2", "max_epochs", "patience", "warm_scale", "epoch_steps", "validation_users")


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
    variants = {key: pending[key] for key, probe in probed.items() if _speed(pending[key]) != _speed(probe)}
    with ThreadPoolExecutor(1) as pool:
        costing = pool.submit(_pair_costs, study, [run for key in variants for run in (variants[key], probed[key])])
        replace(study.runner, store=probes, scheduler=None).run(list(probed.values()))
    costs = costing.result()

    steps, trained = [], set[str]()
    for key, (run, name, condition) in listed.items():
        if key not in pending:
            steps.append(Step(run, name, condition, "done", "", 0.0))
            continue
        stale = next(iter(stale_records(study.store, run)), None) if not study.store.get(run) else None
        reason = stale.reason if stale else "the machine was shared" if study.store.get(run) else ""
        folder = study.store.attempt(run)
        has_weights = run.training_key in trained or bool(folder and (folder / "weights.safetensors").exists())
        trained.add(run.training_key)
        measured = probes.get(probed[key]) if key in probed else None
        extra = costs.get(_speed(run), 0.0) - costs.get(_speed(probed[key]), 0.0) if key in variants else 0.0
        seconds = _estimate(
            study, run, measured, extra, stale.record if stale else None, has_weights and run.task not in ALONE
        )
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
    """One for each model and dataset. Its variants and other splits are worked out from that."""
    if run.task == "subgraphs" or not (run.model.on_shared_loop or run.model.role != "added"):
        return None  # the only way to time a model with its own loop is to run all of it
    data = next(each for each in study.datasets if each.name == run.data.name)
    return study.runs(run.model, data, task="probe", machine=study.machine)[0]


def _speed(run: Run) -> str:
    """Names the settings that bear on what a pair costs."""
    return digest([run.model.name, {name: value for name, value in run.settings.items() if name not in _SAME_SPEED}])


def _pair_costs(study: Study, runs: list[Run]) -> dict[str, float]:
    """By `_speed`. Measured on planted data, so only their differences are used."""
    costs: dict[str, float] = {}
    for model in {run.model for run in runs if run.model.on_shared_loop}:
        wanted = {_speed(run): run.settings for run in runs if run.model is model}
        file, process = study.results / "cache" / "probes" / f"{digest([sorted(wanted), model.code])}.json", Process()
        try:
            costs |= json.loads(file.read_bytes())
        except (OSError, ValueError):
            split = make_split(communities(groups=2, users_each=60, items_each=60))
            with suppress(HakgError):  # the runs themselves will report it
                own = process.call(pair_costs, model.file, list(wanted.values()), split, with_torch=True)
                costs |= (found := dict(zip(wanted, own, strict=True)))
                write_atomically(file, json.dumps(found).encode())
        finally:
            process.stop()
    return costs


def _estimate(
    study: Study, run: Run, probe: Record | None, extra: float, earlier: Record | None, has_weights: bool
) -> float | None:
    """`extra` is what a training pair costs beyond the probe's. Scoring is about a third of a step."""
    interactions, settings = len(run.data.dataset.users) * run.data.share, run.settings
    if run.task == "subgraphs":
        return 10 * _SMALL_TASK_SECONDS + _SUBGRAPH_SECONDS_PER_PAIR * interactions
    if probe is None:
        return sum(earlier.seconds.values()) * earlier.environment["threads"] ** _THREAD_GAIN if earlier else None
    found, on_one = probe.result, probe.environment["threads"] ** _THREAD_GAIN
    scored = found["scoring"] * on_one + max(extra / 3, -0.9 * found["scoring"])
    task = scored * found["scored"] if run.task in ("score", "timing") else _SMALL_TASK_SECONDS
    if not run.model.on_shared_loop or has_weights:
        return found["setup"] * on_one + task
    capped = (settings["epoch_steps"] or np.inf) * settings["batch_size"] * found["pairs_a_batch"]
    pairs = min(interactions * (found["rows_an_interaction"] or 1 + settings["negatives"]), capped)
    validated = min(found["validation_users"], settings["validation_users"] or np.inf) * (run.split.negatives + 1)
    trained = found["training"] * on_one + max(extra, -0.9 * found["training"])
    expected = study.profile.expected_epochs.get(run.model.name, 4 * settings["patience"])
    epochs = min(settings["max_epochs"], len(earlier.log.epochs) if earlier else expected) * (1 + run.split.refit)
    return found["setup"] * on_one + epochs * (found["epoch"] * on_one + pairs * trained + validated * scored) + task
