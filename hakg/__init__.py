"""HAKG, and the protocol under which it is compared with other recommenders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hakg.data.dataset import Dataset
    from hakg.data.graph import Graph
    from hakg.errors import HakgError
    from hakg.model.recommender import HAKG
    from hakg.protocol.evaluation import evaluate, fit
    from hakg.protocol.recommender import Recommender, Settings, Train
    from hakg.protocol.splits import make_split
    from hakg.training import Batch, TorchRecommender, TrainingSettings

__all__ = [
    "HAKG",
    "Batch",
    "Dataset",
    "Graph",
    "HakgError",
    "Recommender",
    "Settings",
    "TorchRecommender",
    "Train",
    "TrainingSettings",
    "evaluate",
    "fit",
    "make_split",
]

# Lightest first: torch takes seconds to import, and redrawing a figure does not need it.
_MODULES = (
    "errors",
    "data.dataset",
    "data.graph",
    "protocol.recommender",
    "protocol.splits",
    "protocol.evaluation",
    "training",
    "model.recommender",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        modules = (import_module(f"hakg.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module 'hakg' has no attribute {name!r}")
