"""HAKG, and the protocol under which it is compared with other recommenders."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hakg.data.dataset import Dataset
    from hakg.data.frames import from_frames
    from hakg.data.graph import Graph
    from hakg.data.loading import load_dataset
    from hakg.model.hakg import HAKG
    from hakg.protocol.evaluation import evaluate
    from hakg.protocol.fitting import fit
    from hakg.protocol.recommender import Reason, Recommender, RowRecommender, Train
    from hakg.protocol.settings import Range, Scoring, Settings, SplitSettings
    from hakg.protocol.splits import make_split
    from hakg.support.errors import HakgError
    from hakg.training.factor_models import FactorRecommender
    from hakg.training.self_tuning import SelfTuning
    from hakg.training.settings import TrainingSettings
    from hakg.training.torch_models import Batch, TorchRecommender

# OpenMP's idle threads spin for milliseconds by default. Beside any other busy program that makes training a hundred
# times slower. It is read when torch loads.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
os.environ.setdefault("DGLBACKEND", "pytorch")  # or DGL writes a settings file to the home folder

# Imported on first use: torch takes seconds, and redrawing a figure does not need it.
_MODULES = {
    "HAKG": "model.hakg",
    "Batch": "training.torch_models",
    "Dataset": "data.dataset",
    "FactorRecommender": "training.factor_models",
    "Graph": "data.graph",
    "HakgError": "support.errors",
    "Range": "protocol.settings",
    "Reason": "protocol.recommender",
    "Recommender": "protocol.recommender",
    "RowRecommender": "protocol.recommender",
    "Scoring": "protocol.settings",
    "SelfTuning": "training.self_tuning",
    "Settings": "protocol.settings",
    "SplitSettings": "protocol.settings",
    "TorchRecommender": "training.torch_models",
    "Train": "protocol.recommender",
    "TrainingSettings": "training.settings",
    "evaluate": "protocol.evaluation",
    "fit": "protocol.fitting",
    "from_frames": "data.frames",
    "load_dataset": "data.loading",
    "make_split": "protocol.splits",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hakg' has no attribute {name!r}")
    return getattr(import_module(f"hakg.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
