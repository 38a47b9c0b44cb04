"""The command in a new process, without the seconds that importing large libraries takes.

A command and each of its fork servers is forked from a process that has imported libraries and none of our code.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from tempfile import TemporaryFile
from types import SimpleNamespace

COMMAND_LIBRARIES = ("numba", "optuna", "pandas", "pydantic.main", "rich.progress", "scipy.stats", "seaborn", "typer")


def run(code, arguments, folder, timeout):
    """As `python -c`. Returns the exit code, standard output and standard error."""
    commands, servers = _parents()
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
        files = out.fileno(), err.fileno(), servers.fileno()
        process = _Forked(commands, ("command", code, arguments, folder), files)
        try:
            status = process.wait(timeout)
        finally:
            process.kill()
        out.seek(0)
        err.seek(0)
        return status, out.read(), err.read()


@cache
def _parents():
    """A socket to each. They end when it closes."""
    from reproduce.execution.process import _LIBRARIES, _TORCH_LIBRARIES

    sockets = []
    for libraries in (COMMAND_LIBRARIES, _LIBRARIES + _TORCH_LIBRARIES):
        ours, theirs = socket.socketpair()
        with theirs:
            subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno()), *libraries],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"},  # as a fork server has it
            )
        sockets.append(ours)
    return sockets


class _Forked:
    """What the harness uses of a Popen. `files` are standard output, standard error and one more."""

    def __init__(self, parent, request, files):
        self._pipe, theirs = Pipe()
        with theirs:
            socket.send_fds(parent, [b"."], [theirs.fileno(), *files])
        self._pipe.send((*request, dict(os.environ)))
        self.pid, self._status, self._lock = self._pipe.recv(), None, threading.Lock()

    def wait(self, timeout=None):
        with self._lock:
            if self._status is None:
                assert self._pipe.poll(timeout), "the command did not end in time"
                self._status = self._pipe.recv()
        return self._status

    def kill(self):
        if self._status is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def _serve(requests, libraries):
    for library in libraries:
        import_module(library)
    import_module("numba.core.registry").cpu_target.target_context.refresh()
    gc.freeze()
    while files := socket.recv_fds(requests, 1, 4)[1]:
        if not os.fork():
            requests.close()
            _supervise(Connection(files[0]), *files[1:])
        for file in files:
            os.close(file)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _supervise(caller, *files):
    try:
        request = caller.recv()
        if not (child := os.fork()):
            caller.close()
            os._exit(_become(*request, *files))
        for file in files:
            os.close(file)
        caller.send(child)
        caller.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    finally:
        os._exit(0)


def _become(kind, code, arguments, folder, variables, out, err, other):
    os.dup2(out, 1)
    os.dup2(err, 2)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.path.insert(0, "")
    sys.argv = ["-c", *arguments, *[str(other)] * (kind == "server")]
    try:
        if kind == "command":
            _fork_its_servers(socket.socket(fileno=other))
        exec(code, {"__name__": "__main__"})
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    else:
        return 0
    finally:
        sys.stdout.flush()
    return 1


def _fork_its_servers(parent):
    from reproduce.execution import process

    def popen(words, pass_fds, **_):
        return _Forked(parent, ("server", words[2], words[3:-1], os.path.realpath(".")), (2, 2, *pass_fds))

    process.subprocess = SimpleNamespace(Popen=popen, DEVNULL=None)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
