"""One thread count for torch and our compiled kernels, and the set-up of a process that only trains."""

import ctypes
import platform
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
from threadpoolctl import threadpool_limits

from hakg.support.limits import cpu_count

T = TypeVar("T")

_threads: int = min(numba.config.NUMBA_NUM_THREADS, cpu_count())


def thread_count() -> int:
    return _threads


def use_threads(count: int) -> None:
    """Call it after importing the model: one that does not use torch is spared its import."""
    global _threads
    _threads = count
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)
    threadpool_limits(count)


def dedicate_process() -> None:
    """Process-wide settings that speed up training. Call it before any thread starts."""
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(True)  # weight decay drives unused rows into slow, subnormal floats
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Freed tensors would otherwise be paged in again at every step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        if mallopt(mmap_threshold, 1 << 27) or mallopt(mmap_threshold, 1 << 25):  # the most before glibc 2.35
            mallopt(trim_threshold, 1 << 30)


def in_threads(work: Callable[[T], None], tasks: Iterable[T], most: int | None = None) -> None:
    """Run work that releases the GIL on every task."""
    pool = ThreadPoolExecutor(min(_threads, most or _threads))
    try:
        list(pool.map(work, tasks))
    finally:
        pool.shutdown(cancel_futures=True)
