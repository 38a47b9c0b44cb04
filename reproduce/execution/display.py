"""Progress on standard error: live bars in a terminal, and one line for each finished training anywhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_LOG_SECONDS = 60


class Display:
    def __init__(self, jobs: int) -> None:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
        )
        self.bars = Progress(
            *columns,
            console=console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=600,
            disable=not console.is_terminal,
        )
        self.jobs, self.finished = jobs, 0
        self.overall = self.bars.add_task("all runs", total=jobs)

    @contextmanager
    def running(self, name: str) -> Iterator[Callable[[str, int, int], None]]:
        bar, logged = self.bars.add_task(name, total=None), monotonic()

        def show(stage: str, done: int, total: int) -> None:
            nonlocal logged
            self.bars.update(bar, description=f"{name}: {stage}", completed=done, total=total)
            if not console.is_terminal and monotonic() - logged > _LOG_SECONDS:
                logged = monotonic()
                left = next(task.time_remaining for task in self.bars.tasks if task.id == bar)
                console.print(f"{name}: {stage}" + (f", at least {duration(left)} left" if left else ""))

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
