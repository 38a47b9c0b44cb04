"""One training and the measurements that use it, as done in a process of its own.

Every module that is imported here counts among a run's inputs, so this imports no reader and no rule for splitting.
"""

import sys
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from hakg.protocol.digests import scoring_digest, training_digest
from hakg.protocol.evaluation import evaluate
from hakg.protocol.fitting import fit, fit_in_folder
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Progress, Recommender
from hakg.protocol.settings import Scoring
from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from hakg.support.threads import dedicate_process, use_threads
from reproduce.adapter_files import ROOT, load_class
from reproduce.execution import machine
from reproduce.tasks.trial import FellBehind, hold_to, trial

if TYPE_CHECKING:
    from reproduce.identity.observer import Observer

Report = Callable[..., None]  # ("progress", stage, done, total) or ("measured", index of the task, fields of a record)


@dataclass(frozen=True)
class Job:
    file: str
    code: dict[str, str]  # the manifest of the adapter's import, when the command started
    uses_torch: bool
    settings: dict[str, Any]
    seed: int
    split: Split
    tasks: list[tuple[str, Scoring, dict[str, Any]]]  # the last are a run's details
    digests: list[str]  # of the training, and of each task's scoring
    warm_up: Split | None  # small data for a timed run to compile its kernels on
    device: str
    threads: int


def execute(observer: "Observer", job: Job, folder: Path, report: Report) -> None:
    try:
        _execute(observer, job, folder, report)
    except Exception as error:
        if not isinstance(error, HakgError):
            write_atomically(folder / "error.log", traceback.format_exc().encode())
        raise


def _execute(observer: "Observer", job: Job, folder: Path, report: Report) -> None:
    adapter = _same_adapter(observer, job)
    dedicate_process()
    use_threads(job.threads)
    on_torch = job.uses_torch or (job.device != "auto" and "torch" in sys.modules)
    device = machine.resolve_device(job.device if on_torch else "cpu")
    for value in job.settings.values():
        observer.named(str(value))
    model, readings = adapter(**job.settings), None
    if job.warm_up:
        from reproduce.tasks.readings import Readings

        _warm_up(adapter, job, job.warm_up, device)
        readings = Readings(folder, device)

    def progress(stage: str, done: int, total: int) -> None:
        report("progress", stage, done, total)
        if readings:
            readings.keep(stage)

    def training(stage: str, done: int, total: int) -> None:
        progress(stage, done, total)
        hold_to(job.tasks[0][2].get("bar", []), model.log)

    stopped = False
    try:
        if job.tasks[0][0] not in ("subgraphs", "probe"):
            fit_in_folder(model, job.split, job.seed, device, folder, training)
    except FellBehind:
        stopped = True
    observer.training_ended()
    for index, (task, scoring, details) in enumerate(job.tasks):
        start = perf_counter()
        result: Any = (
            {"validation": None} if stopped else _measure(task, model, job.split, scoring, details, device, progress)
        )
        epochs = [sum(epoch.seconds.values()) for epoch in model.log.epochs]
        seconds = {"training": sum(model.log.seconds.values()) + sum(epochs), "task": perf_counter() - start}
        environment = machine.environment(device, job.threads)
        if readings:
            read = readings.so_far()
            environment["disturbed"] = read.pop("disturbed")
            result |= read if task == "timing" else {}
        fields = {"log": asdict(model.log), "result": result, "seconds": seconds, "environment": environment}
        report("measured", index, fields | {"inputs": observer.manifest()})


def _measure(
    task: str, model: Any, split: Split, scoring: Scoring, details: dict[str, Any], device: str, progress: Progress
) -> dict[str, Any]:
    """A task's code is imported only for that task, so that an edit to it makes no other stale."""
    if task == "embeddings":
        from reproduce.tasks.user_clusters import user_clusters

        return user_clusters(model, split)
    if task == "subgraphs":
        from reproduce.tasks.subgraph_times import subgraph_times

        return subgraph_times(split, model.settings.paths, model.settings.path_length)
    if task == "probe":
        from reproduce.tasks.probe import probe

        return probe(model, split, scoring, device)
    if task == "trial":
        return trial(model, split, scoring, progress)
    if task == "epoch":
        return {"interactions": split.train.nnz}
    from reproduce.tasks.scoring import ranks

    return ranks(model, split, scoring, progress)


def _same_adapter(observer: "Observer", job: Job) -> type[Recommender]:
    """Refuses at once what would be refused when it came back."""
    if not (ROOT / job.file).is_file():
        raise HakgError(f"the worker has no file {job.file}.")
    adapter = load_class(job.file)
    differing = [
        name.partition("/")[2] for name, state in observer.manifest().items() if job.code.get(name, state) != state
    ]
    if job.digests != [
        training_digest(job.split),
        *(scoring_digest(job.split, scoring) for _, scoring, _ in job.tasks),
    ]:
        differing.append("hakg/protocol")
    if differing:
        raise HakgError(f"the worker's code is not what the command started with: {', '.join(differing)}.")
    return adapter


def _warm_up(adapter: type[Recommender], job: Job, split: Split, device: str) -> None:
    budget = {"max_epochs": 1, "epoch_steps": 3, "validation_users": 5} if adapter.on_shared_loop else {}
    model = adapter(**job.settings | budget)
    fit(model, split, device=device)
    evaluate(model, split, job.tasks[0][1].model_copy(update={"users": 5}))
