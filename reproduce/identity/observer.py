"""Noting what a process reads as it reads it. The hooks stay until it ends, so it must be a process of its own."""

import ast
import json
import os
import pickle
import re
import site
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import wraps
from importlib.machinery import SourceFileLoader
from importlib.metadata import distributions
from os.path import abspath, exists, isfile  # pathlib's raise on a name that is too long
from pathlib import Path, PurePath
from types import FrameType
from typing import Any

from reproduce.adapter_files import ROOT
from reproduce.identity.fingerprints import DECLARATIONS, code_hash
from reproduce.identity.manifests import ABSENT, LOG, PACKAGES, Manifest, name_of, read_log, state_of

_STANDARD = (sysconfig.get_path("stdlib") + "/", "<frozen ")
_SYSTEM = ("/proc/", "/sys/", "/etc/", "/usr/lib/", "/usr/lib64/", "/usr/share/", "/dev/null")
_OURS = tuple(f"{package}/" for package in PACKAGES)
_HARNESS = (f"{ROOT}/hakg/", f"{ROOT}/reproduce/")
# What these decide is in a run's key by its value, or is only a description of the machine.
_KEYED_OTHERWISE = {
    *(f"install/hakg/protocol/{name}.py" for name in ("parts", "candidates", "digests", "settings")),
    "install/hakg/training/settings.py",
    "install/reproduce/execution/machine.py",
}
_FILE_NAME = re.compile(r"[\w ./-]{1,200}\.[A-Za-z]\w{0,11}")


def observed(adapter: str, folder: Path | None, call: bytes, *more: Any) -> Any:
    """Unpickle a function and its arguments, so that their imports are seen too, and give it the Observer first.

    `folder` is a training's. Without one, all inputs count, as no key stands in for any.
    """
    with tempfile.TemporaryDirectory() as scratch:
        observer = Observer(adapter, folder or Path(scratch), Path(scratch), _KEYED_OTHERWISE if folder else set())
        function, *arguments = pickle.loads(call)
        return function(observer, *arguments, *more)


class Observer:
    """Each input goes to a log at once, which outlives a kill and which forked children write to as well."""

    def __init__(self, adapter: str, folder: Path, scratch: Path, exempt: set[str]) -> None:
        self.adapter, self._logs, self._scratch = adapter, [folder / LOG], scratch
        self._exempt = exempt
        self.sources: dict[str, bytes] = {}  # by path
        self._states: dict[str, str | None] = {}  # None: the run's own output
        self._made = [f"{folder}/", f"{scratch}/"]
        self._classes: dict[str, tuple[str, ...]] | None = {}  # by path; None once a declaration has been read
        self._start, self._variables, self._inside = Path.cwd(), dict(os.environ), threading.local()
        self._install()

    def manifest(self) -> Manifest:
        for name, state in list(self._states.items()):
            if state == f"file:{ABSENT}":  # compiled code may have written it since
                self._quietly(self._note, name, "file")
        return {name: state for log in self._logs for name, state in self._quietly(read_log, log).items()}

    def training_ended(self) -> None:
        """Later inputs bear on the measurements, and not on the weights."""
        self.manifest()
        self._logs.append(self._scratch / "later.jsonl")

    def named(self, text: str) -> None:
        """Compiled libraries and other programs open files unseen, so a file that the user's code names counts."""
        if _FILE_NAME.fullmatch(text):
            for path in (text, f"{(ROOT / self.adapter).parent}/{text.lstrip('/')}"):
                self._quietly(self._read, path)

    def _install(self) -> None:
        compile_as_usual, observer = SourceFileLoader.get_code, self

        def get_code(loader: SourceFileLoader, module: str) -> Any:
            if _is_library(loader.path):
                return compile_as_usual(loader, module)
            # Not from a .pyc, which misses an edit that keeps the size and the second.
            source = self._quietly(Path(loader.path).read_bytes)
            code = loader.source_to_code(source, loader.path)
            self._loaded(loader.path, source)
            return code

        def making_a_path(make: Callable[..., Any]) -> Callable[..., Any]:
            @wraps(make)
            def hooked(*parts: Any, **options: Any) -> Any:
                path = make(*parts, **options)
                if isinstance(path, str) and not self._is_busy and _is_input(path, sys._getframe(1)):
                    self._quietly(self._read, path)
                return path

            return hooked

        SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
        PurePath.__str__, os.path.join = making_a_path(PurePath.__str__), making_a_path(os.path.join)  # type: ignore[method-assign]
        sys.addaudithook(self._audit)

        from numba.core.dispatcher import Dispatcher

        from hakg.protocol.recommender import Recommender
        from hakg.support.compiled import enable_caching

        Dispatcher.enable_caching = enable_caching
        self._watch(Recommender)
        Recommender.__init_subclass__ = classmethod(lambda cls: observer._watch(cls))  # type: ignore[assignment, method-assign]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or self._is_busy:
            return
        action, place, counts = _EVENTS[event]
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            action, _, counts = _EVENTS["os.remove"]
        path = "." if arguments[place] is None and action is Observer._listed else arguments[place]
        if isinstance(path, str | bytes | os.PathLike) and path and self._quietly(counts, path, sys._getframe().f_back):
            self._quietly(lambda: action(self, os.fsdecode(path)))

    def _loaded(self, path: str, source: bytes) -> None:
        self.sources[path := abspath(path)] = source
        self._note_code(path)
        if path.startswith(_HARNESS):
            return
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.named(node.value)
                if re.fullmatch(r"[A-Z][A-Z0-9_]*", node.value) and re.search(rb"environ\b|getenv", source):
                    self._variable(node.value)
            for statement in node.body if isinstance(node, ast.Try) else ():  # an optional module may appear later
                if isinstance(statement, ast.Import | ast.ImportFrom):
                    self.named(f"{getattr(statement, 'module', None) or statement.names[0].name}.py")

    def _watch(self, model: type) -> None:
        """A model's declarations are left out of its code's hash until something reads one."""
        path = getattr(sys.modules.get(model.__module__), "__file__", None)
        if self._classes is not None and path in self.sources:
            for name in vars(model).keys() & DECLARATIONS:
                setattr(model, name, _Declaration(vars(model)[name], self._declaration_read))
            self._classes[path] = (*self._classes.get(path, ()), model.__name__)
            self._note_code(path)

    def _declaration_read(self) -> None:
        paths, self._classes = self._classes, None
        for path in paths or ():
            self._note_code(path)

    def _note_code(self, path: str) -> None:
        classes = (self._classes or {}).get(path, ())
        state = f"{' '.join(('code', *classes))}:{code_hash(self.sources[path], classes)}"
        self._quietly(lambda: self._write(name_of(path, self.adapter), state))

    def _variable(self, name: str) -> None:
        if os.environ.get(name) == self._variables.get(name):
            self._quietly(self._note, f"env/{name}", "value")

    def _read(self, path: str) -> None:
        name = self._name(path) if "\0" not in path else ""
        is_new = name not in self._states or self._states[name] == f"file:{ABSENT}"
        if name and is_new and abspath(path) not in self.sources and (isfile(path) or not exists(path)):
            self._note(name, "file")

    def _listed(self, path: str) -> None:
        if (name := self._name(path)) and name not in self._states:
            self._note(name, "names")

    def _wrote(self, path: str) -> None:
        if (name := self._name(path)) and not (self._states.get(name) or "").startswith("code"):
            self._write(name, None)

    def _made_folder(self, path: str) -> None:
        if not exists(path):
            self._wrote(path)
            self._made.append(f"{Path(path).absolute()}/")

    def _name(self, path: str) -> str:
        """Empty for what is not the user's, or is the run's own."""
        whole = abspath(path)
        if f"{whole}/".startswith((*_SYSTEM, *self._made)) or re.search(r"__pycache__|\.nb[ic]\b", whole):
            return ""
        return "" if _is_library(whole) else name_of(path if Path.cwd() == self._start else whole, self.adapter)

    def _note(self, name: str, how: str) -> None:
        self._write(name, state_of(name, how, self.adapter))

    def _write(self, name: str, state: str | None) -> None:
        if name not in self._exempt and self._states.get(name, "") != state:
            withdraws, self._states[name] = state is None and name in self._states, state
            for log in self._logs if withdraws else self._logs[-1:] if state else ():
                with log.open("a") as file:
                    file.write(json.dumps([name, state]) + "\n")

    @property
    def _is_busy(self) -> bool:
        return getattr(self._inside, "busy", False)

    def _quietly(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Unseen by the hooks."""
        before, self._inside.busy = self._is_busy, True
        try:
            return work(*arguments)
        finally:
            self._inside.busy = before


class _Declaration:
    def __init__(self, value: Any, on_read: Callable[[], None]) -> None:
        self.value, self.on_read = value, on_read

    def __get__(self, *owner: Any) -> Any:
        self.on_read()
        return self.value


def _files_on_stack(frame: FrameType | None) -> Iterator[tuple[str, str]]:
    while frame:
        yield frame.f_code.co_filename, frame.f_code.co_name
        frame = frame.f_back


def _is_input(path: Any, frame: FrameType | None) -> bool:
    """Libraries look for many files that are not there, and read their own settings as they are imported."""
    return _asked_by_user(frame) or (not _for_a_library(frame) and isfile(path))


def _asked_by_user(frame: FrameType | None) -> bool:
    """Directly or through the standard library, and not by way of an import."""
    for file, _ in _files_on_stack(frame):
        if "importlib" in file or "-packages/" in file or not file.startswith(_STANDARD):
            return not (_is_library(file) or file.startswith(_HARNESS))
    return False


def _for_a_library(frame: FrameType | None) -> bool:
    """While one is being imported, or looks up source lines for a warning."""
    for file, function in _files_on_stack(frame):
        if not _is_library(file) or function == "<module>" or file.endswith("linecache.py"):
            return _is_library(file)
    return False


def _is_library(path: str) -> bool:
    return path.startswith(_LIBRARIES) and not path.startswith(_OURS)


def _library_folders() -> tuple[str, ...]:
    """Python's own, and what pip has installed into any other folder on the path."""
    sites = [*site.getsitepackages(), site.getusersitepackages(), f"{sys.base_prefix}/lib"]
    sites += map(os.path.realpath, [*sites, sysconfig.get_path("stdlib")])
    others = [entry for entry in sys.path if entry not in sites and any(Path(entry).glob("*.dist-info"))]
    tops = {
        Path(str(each.locate_file(file.parts[0]))) for each in distributions(path=others) for file in each.files or ()
    }
    installed = [f"{top.absolute()}{'/' * top.is_dir()}" for top in tops if top.name != ".."]
    return ("<", *_STANDARD, *(f"{folder}/" for folder in sites), *installed)


_LIBRARIES = _library_folders()
# Audit event -> what to do, with which of its arguments, and when.
_EVENTS: dict[str, tuple[Callable[[Observer, str], None], int, Callable[[Any, FrameType | None], bool]]] = {
    **dict.fromkeys(("open", "sqlite3.connect"), (Observer._read, 0, _is_input)),
    **dict.fromkeys(("os.listdir", "os.scandir"), (Observer._listed, 0, lambda _, frame: _asked_by_user(frame))),
    "ctypes.dlopen": (Observer._read, 0, lambda _, frame: _asked_by_user(frame)),
    "import": (Observer._read, 1, _is_input),  # a compiled extension's file
    "os.rename": (Observer._wrote, 1, lambda *_: True),
    "os.remove": (Observer._wrote, 0, lambda *_: True),
    "os.mkdir": (Observer._made_folder, 0, lambda *_: True),
}
