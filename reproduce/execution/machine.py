"""What this machine is, and how busy."""

import os
import platform
import resource
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil

from hakg.support import limits
from hakg.support.errors import HakgError

_PACKAGES = ("dgl", "hakg", "implicit", "numba", "numpy", "recbole", "scikit-learn", "scipy", "torch")


@cache
def cores() -> list[int]:
    """One of the allowed CPUs for each that this process may keep busy."""
    return limits.allowed_cpus()[: limits.cpu_count()]


def resolve_device(wanted: str) -> str:
    if wanted == "cpu":
        return wanted
    import torch

    device, count = "cuda" if wanted == "auto" else wanted, torch.cuda.device_count()
    problem = f"it sees {count} GPUs"
    if int(device.partition(":")[2] or 0) < count:
        try:  # it also counts cards that it has no kernels for, or whose driver is too old
            torch.ones(2, device=device).sum().item()
            return device
        except (RuntimeError, AssertionError) as error:
            problem = str(error).strip().splitlines()[0].rstrip(".")
    if wanted != "auto":
        raise HakgError(f"torch {torch.__version__} cannot run on {wanted}: {problem}.")
    if count:
        print(f"torch {torch.__version__} cannot run on the GPU, so the CPU is used: {problem}.", file=sys.stderr)
    return "cpu"


def gpu_memory(device: str) -> int:
    """In bytes; 0 for the CPU."""
    device = resolve_device(device)
    return 0 if device == "cpu" else _gpu(device).total_memory


def hardware(device: str) -> str:
    device = resolve_device(device)
    text = f"{_processor()}, {len(cores())} cores, {limits.total_memory() / 2**30:.0f} GiB"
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
        spare = len(limits.allowed_cpus()) - len(cores())  # under a quota, others may have these
        allowed = 1 + (time.monotonic() - self._start) * (spare + max(0.3, 0.1 * len(cores())))
        return self._other_seconds() - self._others > allowed

    @staticmethod
    def _other_seconds() -> float:
        each = psutil.cpu_times(percpu=True)
        return sum(each[cpu].user + each[cpu].nice + each[cpu].system for cpu in limits.allowed_cpus()) - sum(
            os.times()[:4]
        )


def _gpu(device: str) -> Any:
    import torch

    return torch.cuda.get_device_properties(device)


@cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "system": platform.platform(terse=True)}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


@cache
def _processor() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    named = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return named[0].partition(":")[2].strip() if named else platform.machine()
