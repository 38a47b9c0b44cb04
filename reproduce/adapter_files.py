"""Where adapter files lie, and loading the Recommender from one."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from hakg.support.errors import HakgError

if TYPE_CHECKING:
    from hakg.protocol.recommender import Recommender

ROOT = Path(__file__).resolve().parent.parent
BASELINES = ROOT / "baselines"
HAKG_FILE = ROOT / "hakg" / "model" / "hakg.py"


def location(file: Path) -> str:
    """The text for `Adapter.file`. Joined to ROOT, it gives the file on any machine that has it."""
    return file.relative_to(ROOT).as_posix() if file.parent in (BASELINES, HAKG_FILE.parent) else str(file)


@cache
def load_class(file: str) -> "type[Recommender]":
    from hakg.protocol.recommender import Recommender  # not before an Observer can see it

    module = _import(file)
    own = [
        each
        for each in dict.fromkeys(filter(inspect.isclass, vars(module).values()))
        if each.__module__ == module.__name__
    ]
    models = [each for each in own if issubclass(each, Recommender)]
    named = [each for each in models if "name" in vars(each)]
    if len(named) != 1:
        raise HakgError(
            f"it must define one subclass of hakg.Recommender that sets `name`, and has {len(named)}. "
            "A helper file in baselines/ needs a name that starts with an underscore."
        )
    if not (isinstance(named[0].name, str) and named[0].name.strip() and named[0].name.isprintable()):
        raise HakgError(f"{named[0].__name__}.name must be one line of text.")
    if inspect.isabstract(named[0]):
        raise HakgError(f"{named[0].__name__} must implement {' and '.join(sorted(named[0].__abstractmethods__))}.")
    return named[0]


def _import(file: str) -> ModuleType:
    path = ROOT / file
    if path != HAKG_FILE and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for helper files beside it; last, so that they hide no library
    if not Path(file).is_absolute() and path.stem.isidentifier():
        return importlib.import_module(".".join(Path(file).with_suffix("").parts))
    spec = importlib.util.spec_from_file_location(f"adapter_{hashlib.sha256(file.encode()).hexdigest()[:16]}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
