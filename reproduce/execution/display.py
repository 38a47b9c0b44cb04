"""Progress on standard error: live bars in a terminal, and one line for each finished training anywhere."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_LOG_SECONDS = 60


class Pace:
    """The mean rate since the count began. Rich's own estimate starts again whenever the total moves."""

    def __init__(self) -> None:
        self._since, self._first, self._last = 0.0, 0, math.inf

    def seconds_left(self, now: float, done: int, total: int) -> float:
        """Zero while there is too little to go by."""
        if done < self._last:
            self._since, self._first = now, done
        self._last, gained = done, done - self._first
        return (now - self._since) * (total - done) / gained if gained > 0.05 * (total - done) else 0.0


class Display:
    def __init__(self, jobs: int) -> None:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
        )
        self.bars = Progress(
            *columns,
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self.jobs, self.finished = jobs, 0
        self.overall = self.bars.add_task("all runs", total=jobs, left="")

    @contextmanager
    def running(self, name: str) -> Iterator[Callable[[str, int, int], None]]:
        bar, logged, pace = self.bars.add_task(name, total=None, left=""), monotonic(), Pace()

        def show(stage: str, done: int, total: int) -> None:
            nonlocal logged
            seconds = pace.seconds_left(monotonic(), done, total)
            left = f"about {duration(seconds)} left, or more" if seconds else ""
            self.bars.update(bar, description=f"{name}: {stage}", completed=done, total=total, left=left)
            if not console.is_terminal and monotonic() - logged > _LOG_SECONDS:
                logged = monotonic()
                console.print(f"{name}: {stage}" + (f", {left}" if left else ""))

        try:
            yield show
        finally:
            self.bars.remove_task(bar)

    def finish(self, message: str) -> None:
        self.finished += 1
        self.bars.advance(self.overall)
        console.print(f"[{self.finished}/{self.jobs}] {message}")


def duration(seconds: float) -> str:
    for unit, size in (("years", 365.25 * 86400), ("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:,.{int(seconds < 100 * size)}f} {unit}"
    return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s"
