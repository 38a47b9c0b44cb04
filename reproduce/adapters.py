"""An adapter as the command knows it: a description that needs no import."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Adapter:
    name: str
    label: str
    file: str  # relative to the installation if it is part of it; empty for a model whose scores were imported
    code: dict[str, str] = field(default_factory=dict)  # the manifest of its import
    role: str = "added"
    uses_graph: bool = False
    uses_torch: bool = False
    has_embeddings: bool = False
    explains: bool = False
    tunes_itself: bool = False
    on_shared_loop: bool = False
    defaults: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, Any] = field(default_factory=dict)  # lists, and the fields of ranges
    tuned_apart: list[dict[str, Any]] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)  # of its settings, in words
    ablations: dict[str, dict[str, Any]] = field(default_factory=dict)
    sweeps: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
