"""What the benchmarks share: a row of the table, and taking turns."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from hakg import TorchRecommender, Train
from hakg.protocol.parts import Split
from hakg.training.loop import Loop
from reproduce.profile import load_profile


class Row(NamedTuple):
    work: str
    ours: float  # seconds
    against: str = ""
    theirs: float = np.nan
    target: float = np.nan  # for theirs / ours
    remark: str = ""
    most: float = np.nan  # in place of a target: a bound on ours / theirs


def set_up(model: TorchRecommender, split: Split, device: str = "cpu") -> Loop:
    return Loop(model, Train(split.train, split.dataset.knowledge, lambda score, users=None: 0.0, device=device))


def cpu_settings(model: str, split: Split) -> dict[str, Any]:
    name = split.dataset.name
    profile = load_profile("quick" if name == "ml-100k" else "cpu")
    return profile.shared | profile.settings.get(model, {}) | profile.on.get(name, {}).get(model, {})


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start


def in_turns(*sides: tuple[Callable[[Any], object], Sequence[Any]], rounds: int = 3) -> list[float]:
    """Each side's median seconds for one input. The sides alternate, so a slow spell falls on all of them."""
    times = [[[seconds(work, each) for each in inputs] for work, inputs in sides] for _ in range(1 + rounds)]
    return [float(np.median([own[side] for own in times[1:]])) for side in range(len(sides))]
