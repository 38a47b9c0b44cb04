"""Sending jobs to an existing Dask cluster. Data goes out with each job, and records and weights come back."""

import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Client, get_worker

from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError, describe
from reproduce.execution.display import console
from reproduce.execution.job import Job, Report
from reproduce.execution.machine import cores
from reproduce.execution.process import Process
from reproduce.execution.workers import Worker, WorkerLost, carry_out

Files = dict[str, bytes]
MOST_WORKERS = 256
_one_at_a_time, _process = threading.Lock(), Process()


class Cluster:
    """Workers are handed out here. The scheduler would give every waiting job to the first that arrives."""

    def __init__(self, address: str, stopping: threading.Event) -> None:
        try:
            self.client = Client(address, timeout=15, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HakgError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._stopping, self._turn, self._taken, self._has_said = stopping, threading.Lock(), set[str](), False

    def stop(self) -> None:
        self.client.close()

    @contextmanager
    def worker(self, wanted: Any) -> Iterator[Worker | None]:
        """Wait for an idle one, while `wanted()` says that there is work."""
        address = None
        with self._turn:
            while wanted() and not (address := self._idle()):
                self._stopping.wait(0.2)
        try:
            yield partial(self._call, address) if address else None
        finally:
            self._taken.discard(address or "")

    def _idle(self) -> str | None:
        try:
            busy = self.client.processing()
        except (Exception, CancelledError) as error:
            raise HakgError(f"The Dask scheduler was lost: {error}") from None
        if not busy and not self._has_said:
            console.print("The Dask scheduler has no workers. Waiting for one.")
        self._has_said = not busy
        address = next((address for address, tasks in busy.items() if not tasks and address not in self._taken), None)
        self._taken.update([address] if address else [])
        return address

    def _call(self, address: str, job: Job, folder: Path, report: Report) -> None:
        try:
            future = self.client.submit(_on_worker, job, _files_in(folder), pure=False, workers=[address])
            while not future.done():
                if address not in self.client.nthreads():
                    future.cancel()
                    raise WorkerLost
                with suppress(TimeoutError):
                    future.exception(timeout=1)
            measured, files, failure = future.result()
        except WorkerLost:
            raise
        except (Exception, CancelledError) as error:
            raise HakgError(
                f"the cluster could not run it, perhaps with another hakg release: {describe(error)}"
            ) from None
        _write(files, folder)
        for message in measured:
            report(*message)
        if failure:
            raise HakgError(failure)


def _on_worker(job: Job, files: Files) -> tuple[list[Any], Files, str]:
    """The job runs in a child process, so a long kernel cannot stall the worker's heartbeat."""
    measured: list[Any] = []
    threads = min(get_worker().state.nthreads, len(cores()))

    def keep_measurements(*message: Any) -> None:
        measured.extend([message] * (message[0] == "measured"))

    with _one_at_a_time, tempfile.TemporaryDirectory() as scratch:
        folder, failure = Path(scratch), ""
        _write(files, folder)
        try:
            carry_out(_process, replace(job, threads=threads), folder, keep_measurements)
        except HakgError as error:
            failure = f"{error} (on {get_worker().address})"
        return measured, _files_in(folder), failure


def _files_in(folder: Path) -> Files:
    """Weights, checkpoints and the log of inputs, without the records."""
    wanted = [file for file in folder.rglob("*") if file.is_file() and (file.suffix, file.parent) != (".json", folder)]
    return {str(file.relative_to(folder)): file.read_bytes() for file in wanted}


def _write(files: Files, folder: Path) -> None:
    for name, content in files.items():
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            write_atomically(folder / name, content)
