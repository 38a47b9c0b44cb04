"""A new process for every call, forked from a server that has imported the large libraries and none of our models.

multiprocessing's fork server cannot be started from a Dask worker or load torch only when needed, and neither it nor
loky ends the processes that a call leaves behind.
"""

import ctypes
import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn, TypeVar

import psutil

from hakg.support.errors import HakgError, describe

T = TypeVar("T")
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); from reproduce.execution.process import serve; serve()"
)
_LIBRARIES = ("numpy", "scipy.sparse", "pydantic.main", "pydantic.fields", "numba")
_TORCH_LIBRARIES = ("torch", "torch._dynamo", "sklearn.utils.extmath", "recbole.model.general_recommender")
_SIGNAL_ON_PARENTS_DEATH, _ADOPT_ORPHANS = 1, 36  # options of Linux's prctl


class Process:
    def __init__(self) -> None:
        self._server: subprocess.Popen[bytes] | None = None

    def call(
        self,
        function: Callable[..., T],
        *arguments: Any,
        report: Callable[..., None] | None = None,
        with_torch: bool = False,
    ) -> T:
        """With `report`, the function gets a last argument whose calls arrive here. `with_torch` only saves time."""
        server, messages = self._server or self._start(), {}
        try:
            self._pipe.send((with_torch, pickle.dumps((function, arguments, report is not None))))
            while "exit" not in messages:
                kind, content = self._receive(server)
                messages[kind] = content
                if kind == "report" and report:
                    report(*content)
        except BaseException:
            self.stop()
            raise
        if "result" in messages:
            return messages["result"]
        killed = messages["exit"] == -signal.SIGKILL
        cause = "was killed, most likely for lack of memory" if killed else f"crashed (code {messages['exit']})"
        raise HakgError(messages.get("error", f"its process {cause}."))

    def stop(self) -> None:
        server, self._server = self._server, None
        if server:
            _kill_descendants(server.pid)
            server.kill()
            server.wait()

    def _receive(self, server: subprocess.Popen[bytes]) -> tuple[str, Any]:
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            self._server = None
            return "exit", server.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        self._pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-c", _START, json.dumps(sys.path), str(theirs.fileno())]
            # Its output joins standard error, so that an adapter's prints cannot spoil `--json`.
            self._server = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=2, pass_fds=[theirs.fileno()], process_group=0
            )
        return self._server


def serve() -> None:
    caller = Connection(int(sys.argv[2]))
    _prctl(_ADOPT_ORPHANS, 1)
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")  # the other check starts CUDA, which no fork can use
    with suppress(EOFError, OSError):  # the caller is gone
        while True:
            with_torch, call = caller.recv()
            _preload(with_torch)
            ours, theirs = Pipe(duplex=False)
            if not (child := os.fork()):
                caller.close()
                _carry_out(call, theirs)
            theirs.close()
            try:
                _relay(child, ours, caller)
            finally:
                code = _end(child)
            caller.send(("exit", code))


@cache
def _preload(with_torch: bool) -> None:
    with suppress(Exception):  # whoever needs a broken library will report it
        for library in _LIBRARIES + _TORCH_LIBRARIES * with_torch:
            import_module(library)
        import_module("numba.core.registry").cpu_target.target_context.refresh()  # as its first kernel would
    gc.freeze()  # a fork's collections would otherwise copy every page


def _carry_out(call: bytes, pipe: Connection) -> NoReturn:
    last_report = 0.0

    def report(kind: str, *details: Any) -> None:
        nonlocal last_report
        if kind != "progress" or time.monotonic() - last_report > 0.25:
            last_report = time.monotonic()
            pipe.send(("report", (kind, *details)))

    try:
        os.setpgid(0, 0)
        _prctl(_SIGNAL_ON_PARENTS_DEATH, signal.SIGKILL)
        os.register_at_fork(after_in_child=pipe.close)
        function, arguments, reports = pickle.loads(call)
        pipe.send(("result", function(*arguments, *[report] * reports)))
    except BaseException as error:
        pipe.send(("error", describe(error)))
    finally:
        with suppress(Exception):
            sys.stdout.flush()
        os._exit(0)


def _relay(child: int, source: Connection, caller: Connection) -> None:
    """Until the child ends. The caller sends nothing meanwhile, so its pipe is ready only once it is gone."""
    with suppress(EOFError):
        while caller not in (ready := wait([source, caller], 1)):
            if ready:
                caller.send_bytes(source.recv_bytes())
            elif psutil.Process(child).status() == psutil.STATUS_ZOMBIE:
                return


def _end(child: int) -> int:
    """End the child and all that it started. Returns its exit code."""
    _kill_descendants(os.getpid())
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return code


def _kill_descendants(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for each in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                each.kill()


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)
