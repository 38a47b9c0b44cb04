"""The CPUs and memory that this process may use, within its affinity and its control groups."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def allowed_cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


def cpu_count() -> int:
    quotas = [*_read("", "cpu.max"), *_read("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    shares = [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    return min([len(allowed_cpus()), *shares])


def total_memory() -> int:
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _memory_limits())])


def available_memory() -> int:
    return min([psutil.virtual_memory().available, *(limit - used for limit, used in _memory_limits())])


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Each limit, and the use that counts against it. Cached files give way, so they do not."""
    for controller, limit_file, use_file, prefix in (
        ("", "memory.max", "memory.current", ""),
        ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ):
        for limit, used, *words in _read(controller, limit_file, use_file, "memory.stat"):
            if limit.isdigit():
                counts = dict(zip(words[::2], words[1::2], strict=True))
                cached = sum(int(counts.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
                yield int(limit), int(used) - cached


def _read(controller: str, *files: str) -> Iterator[list[str]]:
    """The words of these files in our group and each above it. Version 2's one controller is named ""."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            for group in (own := Path(path.lstrip("/")), *own.parents):
                with suppress(OSError):
                    yield " ".join((CGROUPS / controller / group / file).read_text() for file in files).split()
