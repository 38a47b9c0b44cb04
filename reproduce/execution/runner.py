"""Running what the store lacks, on all cores, without one failure costing the rest."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import psutil

from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.adapters import check_settings
from reproduce.execution import machine, readings
from reproduce.execution.display import Display, console, duration
from reproduce.execution.job import Job, execute
from reproduce.execution.locks import POLL_SECONDS, reserved_cores, try_lock
from reproduce.execution.process import Process
from reproduce.runs import ALONE, Run
from reproduce.sources import digest
from reproduce.store import Store

if TYPE_CHECKING:
    from reproduce.execution.cluster import Cluster

_BYTES_PER_JOB = 2.5 * 2**30
_GPU_BYTES_PER_JOB = 6 * 2**30
_JOBS_PER_GPU = 4  # one process launches kernels at about a quarter of the rate at which a GPU runs them


@dataclass
class Runner:
    store: Store
    locks: Path
    process: Process  # already warm, so it serves as the first worker
    device: str = "auto"
    jobs: int | None = None
    scheduler: str | None = None
    cost: Callable[[Run], float] = lambda run: 0.0  # the longest go first, so that no core idles at the end

    def run(self, runs: list[Run]) -> list[str]:
        """Carry out the runs that are not stored yet. Returns what failed."""
        pending = list({run.key: run for run in runs if run.model.file and not self.store.is_done(run)}.values())
        if not pending:
            return []
        for run in {digest([run.model.file, run.settings]): run for run in pending}.values():
            self.process.call(check_settings, run.model.file, run.settings)
        trainings: dict[str, list[Run]] = {}
        for run in sorted(pending, key=self.cost, reverse=True):
            trainings.setdefault(run.training_key, []).append(run)
        shared = [each for each in trainings.values() if each[0].task not in ALONE]
        alone = [each for each in trainings.values() if each[0].task in ALONE]

        self._failures: list[str] = []
        self._display, self._stopping = Display(len(trainings)), threading.Event()
        with self._display.bars:
            if shared:
                with self._cluster() as cluster:
                    firsts = [runs[0] for runs in shared]
                    slots, threads = (self.jobs or cluster.slots, 0) if cluster else self.layout(firsts)
                    self._work(shared, slots, threads, cluster)
            if alone:
                self._work(alone, 1, len(machine.cores()), None)
        return self._failures

    def layout(self, trainings: list[Run]) -> tuple[int, int]:
        """Trainings at once, and the threads of each. Side by side they are faster than threaded one by one."""
        uses_torch = self.device != "auto" or any(run.model.on_shared_loop for run in trainings)
        cores, fitting = len(machine.cores()), int(psutil.virtual_memory().available // _BYTES_PER_JOB)
        if uses_torch and (gpu_bytes := self.process.call(machine.gpu_memory, self.device)):
            fitting = min(fitting, _JOBS_PER_GPU, gpu_bytes // _GPU_BYTES_PER_JOB)
        slots = max(1, min(len(trainings), cores, self.jobs or fitting))
        return slots, cores // slots

    @contextmanager
    def _cluster(self) -> Iterator["Cluster | None"]:
        if not self.scheduler:
            yield None
            return
        from reproduce.execution.cluster import Cluster

        with Cluster(self.scheduler) as cluster:
            yield cluster

    def _work(self, trainings: list[list[Run]], slots: int, threads: int, cluster: "Cluster | None") -> None:
        # Rounding depends on the thread count, so a training keeps its count when an interrupted command is repeated.
        for runs in trainings:
            if threads and not (pinned := self.store.folder(runs[0]) / "threads").exists():
                write_atomically(pinned, str(threads).encode())
        queue, processes = deque(trainings), [self.process, *(Process() for _ in range(slots - 1))]
        with ThreadPoolExecutor(slots) as pool:
            try:
                list(pool.map(lambda process: self._drain(queue, cluster or process), processes))
            except BaseException:
                self._stopping.set()
                self.process.stop()
                if cluster:
                    cluster.close()
                raise
            finally:
                for process in processes[1:]:
                    process.stop()

    def _drain(self, queue: deque[list[Run]], worker: "Process | Cluster") -> None:
        while not self._stopping.is_set():
            try:
                runs = queue.popleft()
            except IndexError:
                return
            with ExitStack() as claim:
                if try_lock(claim, self.locks / runs[0].training_key):
                    self._carry_out([run for run in runs if not self.store.is_done(run)], str(runs[0]), worker)
                    continue
            queue.append(runs)  # another command has it: take something else, and look again later
            self._stopping.wait(10 * POLL_SECONDS / max(1, len(queue)))

    def _carry_out(self, runs: list[Run], name: str, worker: "Process | Cluster") -> None:
        if not runs:
            self._display.finish(f"{name}: done by another command")
            return
        folder, local = self.store.folder(runs[0]), isinstance(worker, Process)
        job = Job(runs, self.device, min(int((folder / "threads").read_text()), len(machine.cores())) if local else 0)
        leftovers = [*folder.glob(".*.partial"), folder / "error.log"]
        if runs[0].task in ALONE and (self.store.get(runs[0]) or readings.were_disturbed(folder)):
            leftovers += [*folder.glob("*.safetensors"), folder / readings.FILE]  # its epochs must be timed again
        for file in leftovers:
            file.unlink(missing_ok=True)
        cores = reserved_cores(self.locks, job.threads, self._stopping) if local else nullcontext()
        with cores, self._display.running(name) as show:
            if self._stopping.is_set():
                return

            def report(kind: str, *details: Any) -> None:
                if kind == "record":
                    self.store.put(runs[details[0]], details[1])
                else:
                    show(*details)

            if isinstance(worker, Process) and runs[0].task == "timing":
                worker.stop()  # peak memory needs a new process
            start = monotonic()
            try:
                worker.call(execute, job, folder, report=report)
            except HakgError as error:
                if not self._stopping.is_set():
                    log = f" Traceback: {folder / 'error.log'}" if (folder / "error.log").exists() else ""
                    self._failures.append(f"{name} failed: {error}{log}")
                    self._display.finish(f"{name}: FAILED")
                return
        self._display.finish(f"{name}: {duration(monotonic() - start)}")
        if not self.store.is_done(runs[0]):
            console.print(f"Other programs were busy while {name} was timed. The next call times it again.")
