"""RecBole's configuration, from its own defaults and an adapter's settings."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import torch
import yaml
from recbole.utils import ModelType

from hakg.protocol.recommender import Train
from hakg.training.settings import TrainingSettings

FIELDS = {
    "USER_ID_FIELD": "user",
    "ITEM_ID_FIELD": "item",
    "ENTITY_ID_FIELD": "entity",
    "RELATION_ID_FIELD": "relation_id",
    "HEAD_ENTITY_ID_FIELD": "head",
    "TAIL_ENTITY_ID_FIELD": "tail",
    "LABEL_FIELD": "label",
    "RATING_FIELD": "rating",
    "NEG_PREFIX": "neg_",
}
# What a model reads that its own file lacks.
_UNLISTED = {"LightGCN": {"require_pow": False}, "SimpleX": {"require_pow": False}, "DiffRec": {"norm": False}}


class Config(dict[str, Any]):
    """Unlike RecBole's, it takes a missing key for an error and not for None."""

    def __missing__(self, key: str) -> Any:
        raise LookupError(f"it reads {key!r}, which the adapter's Settings does not declare")

    def __getattr__(self, key: str) -> Any:
        return self[key] if key in self else object.__getattribute__(self, key)


def lineage(model: type) -> list[str]:
    """The names of RecBole's classes that `model` is or derives from, nearest first."""
    return [each.__name__ for each in model.__mro__ if each.__module__.startswith("recbole.")]


def model_defaults(model: Any) -> dict[str, Any]:
    defaults: dict[str, Any] = {"kg_reverse_r": False} if model.type == ModelType.KNOWLEDGE else {}
    for name in reversed(lineage(model)):
        defaults |= _UNLISTED.get(name, {}) | _properties(f"model/{name}")
    return defaults


def trainer_keys() -> set[str]:
    """What only RecBole's trainer and loaders would obey."""
    return set(_properties("overall")) - {"learning_rate", "require_pow"}


def loop_values(settings: TrainingSettings, train: Train) -> dict[str, Any]:
    """What the shared loop does, under RecBole's names."""
    return {
        "device": torch.device(train.device),
        "seed": train.seed,
        "epochs": settings.max_epochs,
        "train_batch_size": settings.batch_size,
        "train_neg_sample_args": {"distribution": "uniform", "sample_num": settings.negatives},
    }


@cache
def _properties(name: str) -> dict[str, Any]:
    file = files("recbole") / "properties" / f"{name}.yaml"
    values = yaml.safe_load(file.read_text("utf-8")) if file.is_file() else None
    return {key: _with_floats(value) for key, value in (values or {}).items()}


def _with_floats(value: Any) -> Any:
    """YAML 1.1 reads 1e-5 as text."""
    if isinstance(value, list):
        return [_with_floats(each) for each in value]
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d.]+e-?\d+", value) else value
