"""numba's disk cache, made to notice edits. Its own looks at a kernel's file only, and not at what that inlines."""

import hashlib
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache

F = TypeVar("F")
_LIBRARIES = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
_OURS = ("hakg.", "baselines.")
_FROZEN_IN = (int, float, np.generic, np.ndarray)  # numba compiles a global's value into the kernel


def kernel(**options: Any) -> Callable[[F], Any]:
    """`njit`, cached on disk."""

    def decorate(function: F) -> Any:
        dispatcher = njit(**options)(function)
        enable_caching(dispatcher)
        return dispatcher

    return decorate


def enable_caching(dispatcher: Any) -> None:
    dispatcher._cache = _Cache(dispatcher.py_func)


class _Cache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._reachable = hashlib.sha256(b"".join(_reachable(function.__globals__, set()))).hexdigest()

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return *super()._index_key(signature, codegen), self._reachable

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError, ImportError):  # cut short, or written before a module moved
            self.flush()
            return None


def _reachable(names: dict[str, Any], seen: set[str]) -> Iterator[bytes]:
    """A module's source and constants, and those of the modules that it takes compiled functions from."""
    file = names.get("__file__")
    if not file or file in seen or (file.startswith(_LIBRARIES) and not names["__name__"].startswith(_OURS)):
        return
    seen.add(file)
    yield _source(file)
    for value in list(names.values()):
        if isinstance(value, _FROZEN_IN):
            yield np.asarray(value).tobytes()
        elif isinstance(value, ModuleType):
            yield from _reachable(vars(value), seen)
        elif type(value).__module__.startswith("numba.") and (home := sys.modules.get(value.__module__)):
            yield from _reachable(vars(home), seen)


@cache
def _source(file: str) -> bytes:
    """Read once, as a module is."""
    return Path(file).read_bytes() if Path(file).is_file() else b""
