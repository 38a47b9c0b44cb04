"""Sharing work and cores between commands. The locks are the operating system's, so they end with their process."""

import fcntl
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hakg.support.errors import HakgError
from reproduce.execution.machine import cores

POLL_SECONDS = 0.05


def try_lock(stack: ExitStack, path: Path, wait: bool = False) -> bool:
    """Take a lock until the stack closes, unless someone has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as attempt:
        file = attempt.enter_context(path.open("a"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        except OSError as error:
            raise HakgError(
                f"{path.parent} cannot hold locks ({error.strerror}). Put RESULTS on a file system that has flock."
            ) from None
        stack.push(attempt.pop_all())
    return True


@contextmanager
def reserved_cores(folder: Path, count: int, stopping: threading.Event) -> Iterator[None]:
    """Wait for this many of the machine's cores. One caller collects at a time, so one who needs all gets them."""
    host = socket.gethostname()
    with ExitStack() as held:
        with ExitStack() as turn:
            while not try_lock(turn, folder / f"{host}.turn{cores()[0]}") and not stopping.wait(POLL_SECONDS):
                pass
            free = list(cores())
            while not stopping.is_set():
                for core in list(free):
                    if len(cores()) - len(free) < count and try_lock(held, folder / f"{host}.core{core}"):
                        free.remove(core)
                if len(cores()) - len(free) >= min(count, len(cores())):
                    break
                stopping.wait(POLL_SECONDS)
        yield
