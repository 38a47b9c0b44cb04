"""Running what the store lacks, on all cores, without one failure costing the rest."""

import threading
from collections import Counter, deque
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

from hakg.data.planted import communities
from hakg.protocol.recommender import FitLog
from hakg.protocol.splits import make_split
from hakg.support import limits
from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.execution import machine
from reproduce.execution.display import Display, console, duration
from reproduce.execution.job import Job
from reproduce.execution.locks import POLL_SECONDS, reserved_cores, try_lock
from reproduce.execution.process import Process
from reproduce.execution.workers import LocalWorkers, Worker, WorkerLost
from reproduce.identity.manifests import only_code
from reproduce.records import Record
from reproduce.runs import ALONE, Run, split_of
from reproduce.store import Store
from reproduce.tasks import readings
from reproduce.tasks.inspection import check_settings

_BYTES_PER_JOB = 2.5 * 2**30
_GPU_BYTES_PER_JOB = 6 * 2**30
_JOBS_PER_GPU = 4  # one process launches kernels at about a quarter of the rate at which a GPU runs them
_MOST_LOSSES = 3  # of workers, for one training
_RELATIVE_COST = {"hakg": 4, "kprn": 4, "mcrec": 3, "rkge": 2, "han": 2, "kgat": 2}  # only orders the work


@dataclass
class Runner:
    store: Store
    locks: Path
    process: Process  # already warm, so it serves the first worker
    device: str = "auto"
    jobs: int | None = None
    scheduler: str | None = None
    failed: set[tuple[str, str]] = field(default_factory=set)  # the keys of runs that this command will not try again

    def run(self, runs: list[Run]) -> list[str]:
        """Carry out the runs that are not stored yet. Returns what failed."""
        wanted = {run.key: run for run in runs if run.model.file and run.key not in self.failed}
        pending = [run for run in wanted.values() if not self.store.is_done(run)]
        if not pending:
            return []
        for model in dict.fromkeys(run.model for run in pending):
            if choices := [run.settings for run in pending if run.model is model and run.settings != model.defaults]:
                self.process.call(check_settings, model.file, *choices, with_torch=model.uses_torch)
        trainings: dict[str, list[Run]] = {}
        for run in sorted(pending, key=lambda run: (-_rough_cost(run), run.task != "score")):
            trainings.setdefault(run.training_key, []).append(run)
        shared = [each for each in trainings.values() if each[0].task not in ALONE]
        alone = [each for each in trainings.values() if each[0].task in ALONE]

        self._failures: list[str] = []
        self._display, self._stopping, self._losses = Display(len(trainings)), threading.Event(), Counter[str]()
        with self._display.bars:
            if shared and self.scheduler:
                from reproduce.execution.cluster import MOST_WORKERS, Cluster

                slots = min(len(shared), self.jobs or MOST_WORKERS)
                self._work(shared, Cluster(self.scheduler, self._stopping), slots, 0)
            elif shared:
                slots, threads = self.layout([runs[0] for runs in shared])
                self._work(shared, LocalWorkers(self.process, slots), slots, threads)
            if alone:
                self._work(alone, LocalWorkers(self.process, 1), 1, len(machine.cores()))
        self.failed |= {run.key for run in pending if not self.store.get(run)}
        return self._failures

    def layout(self, trainings: list[Run]) -> tuple[int, int]:
        """Trainings at once, and the threads of each. Side by side they are faster than threaded one by one."""
        uses_torch = self.device != "cpu" and (self.device != "auto" or any(run.model.uses_torch for run in trainings))
        cores, fitting = len(machine.cores()), int(limits.available_memory() // _BYTES_PER_JOB)
        if uses_torch and (gpu_bytes := self.process.call(machine.gpu_memory, self.device, with_torch=True)):
            fitting = min(fitting, _JOBS_PER_GPU, gpu_bytes // _GPU_BYTES_PER_JOB)
        slots = max(1, min(len(trainings), cores, self.jobs or fitting))
        return slots, cores // slots

    def _work(self, trainings: list[list[Run]], workers: Any, slots: int, threads: int) -> None:
        """`threads` is 0 on a cluster, whose workers have their own counts."""
        queue = deque((runs, self._pinned(runs[0], threads) if threads else 0) for runs in trainings)
        with ThreadPoolExecutor(slots) as pool:
            try:
                draining = [pool.submit(self._drain, queue, workers) for _ in range(slots)]
                for each in wait(draining, return_when=FIRST_EXCEPTION).done:
                    each.result()
            except BaseException:
                self._stopping.set()
                raise
            finally:
                workers.stop()

    def _pinned(self, run: Run, threads: int) -> int:
        """Rounding depends on the thread count, so a training keeps its count when a command is repeated."""
        file = self.store.home(run) / "threads"
        with suppress(OSError, ValueError):
            return max(1, min(int(file.read_bytes()), len(machine.cores())))
        write_atomically(file, str(threads).encode())
        return threads

    def _drain(self, queue: deque[tuple[list[Run], int]], workers: Any) -> None:
        def wanted() -> bool:
            return bool(queue) and not self._stopping.is_set()

        while wanted():
            with workers.worker(wanted) as worker, ExitStack() as claim:
                try:
                    runs, threads = entry = queue.popleft()
                except IndexError:
                    return
                locked = worker and try_lock(claim, self.locks / runs[0].training_key)
                if locked and self._carry_out(runs, threads, worker):
                    continue
            queue.append(entry)  # another command has it, or its worker was lost: look again later
            self._stopping.wait(10 * POLL_SECONDS / max(1, len(queue)))

    def _carry_out(self, runs: list[Run], threads: int, worker: Worker) -> bool:
        """False if it must be tried again."""
        name, runs = str(runs[0]), [run for run in runs if not self.store.is_done(run)]
        if not runs:
            self._display.finish(f"{name}: done by another command")
            return True
        cores = reserved_cores(self.locks, threads, self._stopping) if threads else nullcontext()
        with cores, self._display.running(name) as show:
            if self._stopping.is_set():
                return True
            folder, start = self._folder(runs[0]), monotonic()

            def report(kind: str, *details: Any) -> None:
                if kind == "measured":
                    self._keep(runs[details[0]], folder, details[1], is_local=bool(threads))
                else:
                    show(*details)

            try:
                worker(self._job(runs, threads), folder, report)
            except WorkerLost:
                self._losses[runs[0].training_key] += 1
                if self._losses[runs[0].training_key] < _MOST_LOSSES:
                    return False
                return self._fail(name, "every worker that took it was lost.")
            except HakgError as error:
                log = f" Traceback: {folder / 'error.log'}" if (folder / "error.log").exists() else ""
                return self._fail(name, f"{error}{log}")
        self._display.finish(f"{name}: {duration(monotonic() - start)}")
        if not self.store.is_done(runs[0]):
            console.print(f"Other programs were busy while {name} was timed. The next call times it again.")
        return True

    def _folder(self, run: Run) -> Path:
        folder = self.store.attempt(run)
        if folder is None or (run.task in ALONE and (self.store.get(run) or readings.were_disturbed(folder))):
            return self.store.begin(run)  # a timed run's epochs must be timed again
        for file in (*folder.glob(".*.partial"), folder / "error.log"):
            file.unlink(missing_ok=True)
        return folder

    def _job(self, runs: list[Run], threads: int) -> Job:
        first, model = runs[0], runs[0].model
        return Job(
            file=model.file,
            code=model.code,
            uses_torch=model.uses_torch,
            settings=first.settings,
            seed=first.seed,
            split=split_of(first.data, first.split),
            tasks=[(run.task, run.scoring, run.details) for run in runs],
            digests=[first.training["parts"], *(run.measurement["candidates"] for run in runs)],
            warm_up=make_split(communities()) if first.task in ALONE else None,
            device=self.device,
            threads=threads,
        )

    def _keep(self, run: Run, folder: Path, fields: dict[str, Any], is_local: bool) -> None:
        inputs = only_code(fields["inputs"]) if is_local else fields["inputs"]
        if changed := self.store.snapshot.changed(inputs, run.model.file):
            raise HakgError(f"the worker's code is not what the command started with: {', '.join(changed)}.")
        fields = fields | {"log": FitLog.from_dict(fields["log"])}
        self.store.put(run, folder, Record(run.data.name, run.training, run.measurement, **fields))

    def _fail(self, name: str, cause: str) -> bool:
        if not self._stopping.is_set():
            self._failures.append(f"{name} failed: {cause}")
            self._display.finish(f"{name}: FAILED")
        return True


def _rough_cost(run: Run) -> float:
    """The longest go first, so that no core idles at the end."""
    size = len(run.data.dataset.users) * run.data.share * max(32, run.settings.get("entity_size") or 0)
    return size * _RELATIVE_COST.get(run.model.name, 3 if run.model.role == "added" else run.model.on_shared_loop)
