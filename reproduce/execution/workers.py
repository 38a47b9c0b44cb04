"""This machine's workers. `cluster` hands out a Dask cluster's in the same way."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from reproduce.execution.job import Job, Report, execute
from reproduce.execution.process import Process
from reproduce.identity.observer import observed

Worker = Callable[[Job, Path, Report], None]


class WorkerLost(Exception):
    """The job is not to blame, so another worker may take it."""


def carry_out(process: Process, job: Job, folder: Path, report: Report) -> None:
    if job.tasks[0][0] == "timing":
        process.stop()  # libraries that earlier jobs needed would count in its peak memory
    call = pickle.dumps([execute, job, folder])
    process.call(observed, job.file, folder, call, report=report, with_torch=job.uses_torch)


class LocalWorkers:
    def __init__(self, warm: Process, count: int) -> None:
        self._all = [*(Process() for _ in range(count - 1)), warm]
        self._idle = list(self._all)

    def stop(self) -> None:
        for process in self._all:
            process.stop()

    @contextmanager
    def worker(self, wanted: Callable[[], bool]) -> Iterator[Worker | None]:
        process = self._idle.pop()
        try:
            yield partial(carry_out, process)
        finally:
            self._idle.append(process)
