"""A worker process that stays warm between calls, reports progress, and dies with its parent."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from hakg.support.errors import HakgError, describe

T = TypeVar("T")
# Not multiprocessing's spawn, which would run the calling script again.
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); from reproduce.execution.process import serve; serve()"
)


class Process:
    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., T], *arguments: Any, report: Callable[..., None] | None = None) -> T:
        """Run a function there. With `report`, it gets a last argument whose calls arrive here."""
        child = self._child or self._start()
        try:
            self._pipe.send((function, arguments, report is not None))
            while (message := self._pipe.recv())[0] == "report":
                assert report
                report(*message[1])
        except (EOFError, OSError):
            code = child.wait()
            self.stop()
            cause = (
                "was killed, most likely for lack of memory" if code == -signal.SIGKILL else f"crashed (code {code})"
            )
            raise HakgError(f"its process {cause}.") from None
        if message[0] == "error":
            raise HakgError(message[1])
        return message[1]

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            child.communicate()

    def _start(self) -> subprocess.Popen[bytes]:
        self._pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-c", _START, json.dumps(sys.path), str(theirs.fileno())]
            # Its output joins standard error, so that an adapter's prints cannot spoil `--json`.
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=2, pass_fds=[theirs.fileno()], start_new_session=True
            )
        return self._child


def serve() -> None:
    pipe, last_report = Connection(int(sys.argv[2])), [0.0]
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    def report(kind: str, *details: Any) -> None:
        if kind != "progress" or time.monotonic() - last_report[0] > 0.25:
            last_report[0] = time.monotonic()
            pipe.send(("report", (kind, *details)))

    while True:
        try:
            function, arguments, reports = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(("result", function(*arguments, *[report] * reports)))
        except (Exception, SystemExit) as error:
            pipe.send(("error", describe(error)))


def _exit_with_parent() -> None:
    os.read(0, 1)  # the parent never writes, so this returns when it is gone
    os._exit(1)
