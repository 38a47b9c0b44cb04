"""Questions about an adapter that need its import, and so a worker."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from hakg.protocol.recommender import Recommender, Role
from hakg.protocol.settings import Range, Settings
from reproduce.adapter_files import load_class
from reproduce.identity.manifests import Manifest, only_code

if TYPE_CHECKING:
    from reproduce.identity.observer import Observer

_Values = Annotated[list[Any], Field(min_length=1)]
_IMPORTS_TORCH = re.compile(rb"\b(import|from) (\w*torch|recbole|dgl|lightning|transformers)")


def describe_class(observer: "Observer") -> tuple[dict[str, Any], Manifest]:
    """The fields of an Adapter that come from its class, and what they depend on."""
    model = load_class(observer.adapter)
    code = only_code(observer.manifest())  # before its declarations are read
    declared = _Declarations.checked({name: getattr(model, name) for name in _Declarations.model_fields}, model.name)
    fields = declared.model_dump(mode="json") | {
        "code": code,
        "label": ("label" in vars(model) and model.label) or model.__name__,
        "role": model.role if "role" in vars(model) else "added",  # a subclass of HAKG is the user's model
        "uses_torch": any(map(_IMPORTS_TORCH.search, observer.sources.values())),
        "has_embeddings": model.embeddings is not Recommender.embeddings,
        "on_shared_loop": model.on_shared_loop,
        "explains": model.explain is not Recommender.explain,
        "tunes_itself": hasattr(model, "ladders"),
        "titles": {
            name: each.title or name.replace("_", " ").capitalize()
            for name, each in model.Settings.model_fields.items()
        },
        "defaults": model.Settings.checked({}, model.name).model_dump(mode="json"),
    }
    return fields, observer.manifest()


def check_settings(file: str, *choices: dict[str, Any]) -> None:
    model = load_class(file)
    for settings in choices:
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
    role: Role
    uses_graph: bool
    grid: dict[str, _Values | Range]
    tuned_apart: list[dict[str, Any]]
    ablations: dict[str, dict[str, Any]]
    sweeps: dict[str, Annotated[dict[str, _Values], Field(min_length=1, max_length=2)]]
