"""A timed run's peak memory and disturbance, kept beside its checkpoint so that an interruption loses neither."""

import json
import sys
from pathlib import Path
from typing import Any

from hakg.support.atomic import write_atomically
from reproduce.execution import machine

FILE = "readings.json"


class Readings:
    def __init__(self, folder: Path, device: str) -> None:
        self._file, self._device, self._stage = folder / FILE, device, ""
        self._earlier = _kept(folder)
        self._meter = machine.LoadMeter()

    def so_far(self) -> dict[str, Any]:
        """The worst of this process and those that were interrupted before it."""
        gpu = sys.modules["torch"].cuda.max_memory_allocated(self._device) if self._device != "cpu" else 0
        now = {"peak_memory": machine.peak_memory(), "peak_gpu_memory": gpu, "disturbed": self._meter.disturbed()}
        return {name: max(value, self._earlier.get(name, value)) for name, value in now.items()}

    def keep(self, stage: str) -> None:
        """Once for each stage, such as an epoch."""
        if stage != self._stage:
            self._stage = stage
            write_atomically(self._file, json.dumps(self.so_far()).encode())


def were_disturbed(folder: Path) -> bool:
    return _kept(folder).get("disturbed", False)


def _kept(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / FILE).read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:  # nothing vouches for the epochs so far
        return {"disturbed": True}
