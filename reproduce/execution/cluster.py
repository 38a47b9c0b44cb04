"""Sending jobs to an existing Dask cluster. Data goes out with each job, and records and weights come back."""

import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from distributed import Client, KilledWorker, get_worker

from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError, describe
from reproduce.execution.job import Job, Report
from reproduce.execution.machine import cores
from reproduce.execution.process import Process

Files = dict[str, bytes]
_one_at_a_time, _process = threading.Lock(), Process()


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            self.client = Client(address, timeout=15, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HakgError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self.slots = max(1, len(self.client.nthreads()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.client.close()

    def call(self, execute: Callable[..., None], job: Job, folder: Path, report: Report) -> None:
        """Like Process.call. The scheduler gives a lost worker's job to another."""
        try:
            future = self.client.submit(_on_worker, execute, job, _files_in(folder), pure=False)
            records, files, failure = future.result()
        except KilledWorker:
            raise HakgError("every worker that took it was lost.") from None
        except (Exception, CancelledError) as error:
            raise HakgError(
                f"the cluster could not run it, perhaps with another hakg release: {describe(error)}"
            ) from None
        for name, content in files.items():
            write_atomically(folder / Path(name).name, content)
        for record in records:
            report(*record)
        if failure:
            raise HakgError(failure)


def _on_worker(execute: Callable[..., None], job: Job, files: Files) -> tuple[list[Any], Files, str]:
    """The job runs in a child process, so a long kernel cannot stall the worker's heartbeat."""
    records: list[Any] = []
    threads = min(get_worker().state.nthreads, len(cores()))

    def keep_records(*message: Any) -> None:
        records.extend([message] * (message[0] == "record"))

    with _one_at_a_time, tempfile.TemporaryDirectory() as scratch:
        folder, failure = Path(scratch), ""
        for name, content in files.items():
            (folder / name).write_bytes(content)
        try:
            _process.call(execute, replace(job, threads=threads), folder, report=keep_records)
        except HakgError as error:
            failure = f"{error} (on {get_worker().address})"
        return records, _files_in(folder), failure


def _files_in(folder: Path) -> Files:
    """Weights and checkpoints, without the records."""
    wanted = [file for file in folder.glob("*") if file.is_file() and file.suffix != ".json"]
    return {file.name: file.read_bytes() for file in wanted}
