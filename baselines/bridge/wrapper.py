"""A RecBole model class as a Recommender."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any, ClassVar

import numpy as np
import torch
import yaml
from pydantic import create_model
from recbole.utils import InputType, ModelType
from torch import Tensor, nn

from baselines.bridge.transr import TripleSampler
from baselines.bridge.view import FIELDS, DatasetView
from hakg.ops.graph_ops import gather
from hakg.ops.modules import Dropout
from hakg.protocol.recommender import Train
from hakg.support.arrays import Ints
from hakg.training.settings import TrainingSettings
from hakg.training.torch_models import Batch, TorchRecommender


class RecBoleRecommender(TorchRecommender):
    """Subclasses set `name` and `model`. Without `Settings` of their own, RecBole's defaults become the settings."""

    model: ClassVar[Any]
    scoring_batch = 32_768

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "model" not in vars(cls):
            return
        cls.objective = "ranking" if cls.model.input_type == InputType.PAIRWISE else "pointwise"
        cls.uses_graph = cls.model.type == ModelType.KNOWLEDGE
        if cls.Settings is TrainingSettings:
            defaults = _recbole_defaults(cls.model)
            fields: Any = {key: (Any if value is None else type(value), value) for key, value in defaults.items()}
            cls.Settings = create_model(f"{cls.__name__}Settings", __base__=TrainingSettings, **fields)

    def config(self) -> dict[str, Any]:
        """RecBole's settings. A plain dict, so a key that is missing is an error and not None."""
        return _recbole_defaults(self.model) | FIELDS | self.settings.model_dump(mode="json")

    def build(self, train: Train) -> nn.Module:
        self.view = DatasetView(train)
        network = self.model(self.config() | {"device": torch.device(train.device)}, self.view)
        _use_faster_layers(network)
        return network

    def batches(self, users: Ints, items: Ints, size: int, epoch: int) -> Iterator[Batch]:
        """In training, a knowledge model's context is as many triples as the batch has examples."""
        batches = super().batches(users, items, size, epoch)
        triples = self.step_triples() if epoch and self.uses_graph else None
        rng = np.random.default_rng([self.train.seed, epoch, 1])
        for batch in batches:
            if triples:
                batch = batch._replace(
                    context=triples.take(rng.integers(len(triples), size=self.settings.batch_size), rng)
                )
            yield batch

    def step_triples(self) -> TripleSampler | None:
        """The triples that join each step."""
        return TripleSampler(*self.view.entity_triples(), self.view.num("entity"), self.train.device)

    def interaction(self, batch: Batch) -> dict[str, Tensor]:
        """A training batch as RecBole's loaders would give it."""
        users, items = (side.view(-1, 1 + self.settings.negatives) for side in (batch.users, batch.items))
        if self.objective == "ranking":
            positives = items[:, :1].expand_as(items[:, 1:])
            fields = {"user": users[:, 1:], "item": positives, "neg_item": items[:, 1:]}
        else:
            fields = {"user": users, "item": items, "label": (items == items[:, :1]).float()}
        if batch.context is not None:
            fields |= dict(zip(("head", "tail", "neg_tail"), batch.context.nodes.T, strict=True))
            fields["relation_id"] = batch.context.relations
        return {name: values.reshape(-1) for name, values in fields.items()}

    def loss(self, batch: Batch) -> Tensor:
        losses = self.network.calculate_loss(self.interaction(batch))
        return torch.stack([loss.sum() for loss in losses]).sum() if isinstance(losses, tuple) else losses.sum()

    def forward(self, batch: Batch) -> Tensor:
        return self.network.predict({"user": batch.users, "item": batch.items})

    def node_embeddings(self) -> list[tuple[Tensor, int]]:
        first_item = self.train.matrix.shape[0]
        firsts = {"user_embedding": 0, "item_embedding": first_item, "entity_embedding": first_item}
        return [
            (getattr(self.network, name).weight, first) for name, first in firsts.items() if hasattr(self.network, name)
        ]


class _Embedding(nn.Embedding):
    def forward(self, input: Tensor) -> Tensor:
        return gather(self.weight, input)


def _use_faster_layers(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Dropout:
                setattr(parent, name, Dropout(child.p))
            elif type(child) is nn.Embedding and child.padding_idx is None and child.max_norm is None:
                child.__class__ = _Embedding


def _recbole_defaults(model: type) -> dict[str, Any]:
    name = next(each.__name__ for each in model.__mro__ if each.__module__.startswith("recbole."))
    text = (files("recbole") / "properties" / "model" / f"{name}.yaml").read_text("utf-8")
    return {key: _with_floats(value) for key, value in (yaml.safe_load(text) or {}).items()}


def _with_floats(value: Any) -> Any:
    """YAML 1.1 reads 1e-5 as text."""
    if isinstance(value, list):
        return [_with_floats(each) for each in value]
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value
