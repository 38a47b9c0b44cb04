"""One training and the measurements that use it, as done inside a worker."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

from hakg.data import derived, planted
from hakg.data.dataset import Dataset
from hakg.protocol.evaluation import evaluate
from hakg.protocol.fitting import fit
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Progress, Recommender
from hakg.protocol.splits import make_split
from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from hakg.support.threads import dedicate_process, use_threads
from reproduce.adapters import load_class
from reproduce.execution import machine
from reproduce.execution.readings import Readings
from reproduce.records import Record, ranks_as_result
from reproduce.runs import ALONE, Data, Run
from reproduce.sources import ROOT, fingerprints

Report = Callable[..., None]  # ("progress", stage, done, total) or ("record", index of the run, record)


@dataclass(frozen=True)
class Job:
    runs: list[Run]  # all with one training key
    device: str
    threads: int


def derive(data: Data) -> Dataset:
    dataset = data.dataset if data.share == 1 else derived.user_share(data.dataset, data.share)
    if data.graph == "true":
        return dataset
    return derived.shuffled_graph(dataset) if data.graph == "shuffled" else derived.without_attributes(dataset)


def execute(job: Job, folder: Path, report: Report) -> None:
    try:
        _execute(job, folder, report)
    except Exception as error:
        if not isinstance(error, HakgError):
            write_atomically(folder / "error.log", traceback.format_exc().encode())
        raise


def _execute(job: Job, folder: Path, report: Report) -> None:
    first = job.runs[0]
    _require_same_code(first)
    adapter = load_class(first.model.file)
    dedicate_process()
    use_threads(job.threads)
    device = machine.resolve_device(job.device if "torch" in sys.modules else "cpu")
    split, model = make_split(derive(first.data), first.split), adapter(**first.settings)
    if first.task in ALONE:
        _warm_up(adapter, first, device)
    readings = Readings(folder, device) if first.task in ALONE else None

    def progress(stage: str, done: int, total: int) -> None:
        report("progress", stage, done, total)
        if readings:
            readings.keep(stage)

    if first.task not in ("subgraphs", "probe"):
        fit(model, split, first.seed, device, folder, progress)
    for index, run in enumerate(job.runs):
        start = perf_counter()
        result = _measure(run, model, split, device, progress)
        epochs = [sum(epoch.seconds.values()) for epoch in model.log.epochs]
        seconds = {"training": sum(model.log.seconds.values()) + sum(epochs), "task": perf_counter() - start}
        environment = machine.environment(device, job.threads)
        if readings:
            read = readings.so_far()
            environment["disturbed"] = read.pop("disturbed")
            result |= read if run.task == "timing" else {}
        record = Record(split.dataset.name, run.training, run.measurement, model.log, result, seconds, environment)
        report("record", index, record)


def _measure(run: Run, model: Recommender, split: Split, device: str, progress: Progress) -> dict[str, Any]:
    if run.task == "embeddings":
        from reproduce.tasks.user_clusters import user_clusters

        return user_clusters(model, split)
    if run.task == "subgraphs":
        from reproduce.tasks.subgraph_times import subgraph_times

        return subgraph_times(split, model.settings.paths, model.settings.path_length)
    if run.task == "probe":
        from reproduce.tasks.probe import probe

        return probe(model, split, run.scoring, device)
    if run.task == "epoch":
        return {"interactions": split.train.nnz}
    return score_result(model, split, run, progress)


def score_result(model: Recommender, split: Split, run: Run, progress: Progress) -> dict[str, Any]:
    ranks = evaluate(model, split, run.scoring, progress)
    return ranks_as_result(ranks) | {
        "train_counts": split.train.getnnz(axis=1)[ranks.evaluated].tolist(),
        "items": split.dataset.n_items,
        "parts": [split.train.nnz, split.validation.nnz, split.test.nnz],
    }


def _require_same_code(run: Run) -> None:
    if not (ROOT / run.model.file).is_file():
        raise HakgError(f"the worker has no file {run.model.file}.")
    here = fingerprints(ROOT / run.model.file) | fingerprints(*(ROOT / file for file in run.support_files))
    wanted = run.training["sources"]
    if differing := sorted(name for name in here.keys() | wanted.keys() if here.get(name) != wanted.get(name)):
        raise HakgError(f"the worker's code is not what the command started with: {', '.join(differing)}.")


def _warm_up(adapter: type[Recommender], run: Run, device: str) -> None:
    """Load and compile every kernel on planted data, so that none of that is timed."""
    budget = {"max_epochs": 1, "epoch_steps": 3, "validation_users": 5} if run.model.on_shared_loop else {}
    model, split = adapter(**run.settings | budget), make_split(planted.communities())
    fit(model, split, device=device)
    evaluate(model, split, run.scoring.model_copy(update={"users": 5}))
