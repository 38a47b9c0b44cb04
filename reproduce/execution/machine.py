"""What this machine is, and how busy."""

import os
import platform
import resource
import subprocess
import sys
import time
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import psutil

from hakg.support.errors import HakgError

_PACKAGES = {"hakg", "torch", "dgl", "recbole", "implicit", "numba", "numpy", "scipy"}


@cache
def cores() -> list[int]:
    """The CPUs that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    allowed = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else range(os.cpu_count() or 1)
    return list(allowed)[: cpu_count()]


def resolve_device(wanted: str) -> str:
    if wanted == "cpu":
        return wanted
    import torch

    count = torch.cuda.device_count()
    if wanted == "auto":
        return "cuda" if count else "cpu"
    if int(wanted.partition(":")[2] or 0) >= count:
        raise HakgError(f"The device {wanted} was asked for, but torch {torch.__version__} sees {count} GPUs.")
    return wanted


def gpu_memory(device: str) -> int:
    """In bytes; 0 for the CPU."""
    device = resolve_device(device)
    return 0 if device == "cpu" else _gpu(device).total_memory


def hardware(device: str) -> str:
    device = resolve_device(device)
    text = f"{_processor()}, {len(cores())} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB"
    return text if device == "cpu" else f"{_gpu(device).name} with {text}"


def environment(device: str, threads: int) -> dict[str, Any]:
    date = datetime.now(UTC).isoformat(timespec="milliseconds")
    return {"hardware": hardware(device), "device": device, "threads": threads, "versions": _versions(), "date": date}


def peak_memory() -> int:
    """The most bytes that this process has held."""
    if sys.platform == "linux":  # there, getrusage also counts the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class LoadMeter:
    """Tells whether other programs have used our cores since it was made."""

    def __init__(self) -> None:
        self._start, self._others = time.monotonic(), self._other_seconds()

    def disturbed(self) -> bool:
        allowed = 1 + (time.monotonic() - self._start) * max(0.3, 0.1 * len(cores()))
        return self._other_seconds() - self._others > allowed

    @staticmethod
    def _other_seconds() -> float:
        each = psutil.cpu_times(percpu=True)
        return sum(each[core].user + each[core].nice + each[core].system for core in cores()) - sum(os.times()[:4])


def _gpu(device: str) -> Any:
    import torch

    return torch.cuda.get_device_properties(device)


@cache
def _versions() -> dict[str, str]:
    found = {name: each.version for each in distributions() if (name := (each.name or "").lower()) in _PACKAGES}
    return {"python": platform.python_version(), "system": platform.platform(terse=True)} | dict(sorted(found.items()))


@cache
def _processor() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    named = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return named[0].partition(":")[2].strip() if named else platform.machine()
