"""An adapter file: loading its Recommender, and a description of it that needs no import."""

import importlib
import importlib.util
import inspect
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal

from pydantic import Field

from hakg.protocol.recommender import Recommender
from hakg.protocol.settings import Settings
from hakg.support.errors import HakgError
from reproduce.sources import ROOT, digest

BASELINES = ROOT / "baselines"
HAKG_FILE = ROOT / "hakg" / "model" / "hakg.py"
_Values = Annotated[list[Any], Field(min_length=1)]


@dataclass(frozen=True, eq=False)
class Adapter:
    name: str
    label: str
    file: str  # relative to the installation if it is part of it; empty for a model whose scores were imported
    sources: dict[str, str] = field(default_factory=dict)
    role: str = "added"
    uses_graph: bool = False
    has_embeddings: bool = False
    on_shared_loop: bool = False
    defaults: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    ablations: dict[str, dict[str, Any]] = field(default_factory=dict)
    sweeps: dict[str, dict[str, list[Any]]] = field(default_factory=dict)


def location(file: Path) -> str:
    """The text for `Adapter.file`. Joined to ROOT, it gives the file on any machine that has it."""
    return file.relative_to(ROOT).as_posix() if file.parent in (BASELINES, HAKG_FILE.parent) else str(file)


@cache
def load_class(file: str) -> type[Recommender]:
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


def describe_class(file: str) -> dict[str, Any]:
    """The fields of an Adapter that come from its class."""
    model = load_class(file)
    declared = _Declarations.checked({name: getattr(model, name) for name in _Declarations.model_fields}, model.name)
    return declared.model_dump(mode="json") | {
        "label": vars(model).get("label") or model.__name__,
        "role": vars(model).get("role", "added"),  # a subclass of HAKG is the user's model, not the paper's
        "has_embeddings": model.embeddings is not Recommender.embeddings,
        "on_shared_loop": hasattr(model, "extra_losses"),
        "defaults": model.Settings.checked({}, model.name).model_dump(mode="json"),
    }


def check_settings(file: str, settings: dict[str, Any]) -> None:
    model = load_class(file)
    model.Settings.checked(settings, model.name)


def check_file(file: str, settings: dict[str, Any]) -> list[Any]:
    from hakg.protocol.checks import check_adapter
    from hakg.support.threads import dedicate_process, use_threads

    model = load_class(file)
    dedicate_process()
    use_threads(1)  # the planted data is too small to gain from more
    return check_adapter(model, settings)


class _Declarations(Settings):
    name: str
    label: str
    role: Literal["proposed", "baseline", "reference", "added"]
    uses_graph: bool
    grid: dict[str, _Values]
    ablations: dict[str, dict[str, Any]]
    sweeps: dict[str, Annotated[dict[str, _Values], Field(min_length=1, max_length=2)]]


def _import(file: str) -> ModuleType:
    path = ROOT / file
    if path != HAKG_FILE and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for helper files beside it; last, so that they hide no library
    if not Path(file).is_absolute() and path.stem.isidentifier():
        return importlib.import_module(".".join(Path(file).with_suffix("").parts))
    spec = importlib.util.spec_from_file_location(f"adapter_{digest(file)}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
