"""A RecBole model class as a Recommender."""

import random
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import create_model
from recbole.data.interaction import Interaction
from recbole.utils import ModelType
from torch import Tensor, nn

from baselines.bridge import regimes
from baselines.bridge.configuration import FIELDS, Config, lineage, loop_values, model_defaults
from baselines.bridge.mends import mended, old_libraries
from baselines.bridge.padded import PaddedDataset
from baselines.bridge.scoring import Scorer
from baselines.bridge.state import checkpoint_attributes
from baselines.bridge.transr import Triples, TripleSampler
from baselines.bridge.view import DatasetView
from hakg.ops.graph_ops import gather
from hakg.ops.modules import Dropout
from hakg.protocol.recommender import RowRecommender, Train
from hakg.support.arrays import Floats, Ints
from hakg.support.errors import HakgError, describe
from hakg.support.rng import seed_of
from hakg.training.settings import TrainingSettings
from hakg.training.torch_models import Batch, TorchRecommender


class RecBoleRecommender(TorchRecommender):
    """Subclasses set `name` and `model`. Without `Settings` of their own, RecBole's defaults become the settings."""

    model: ClassVar[Any]
    padding: ClassVar[int]  # the network's id for our 0
    by_rows: ClassVar[bool]  # its `predict` would compute a whole row for each pair
    scoring_batch = 4096

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.padding = int(cls.forward is RecBoleRecommender.forward)  # another `forward` indexes by our numbers
        if not hasattr(cls, "model"):
            return
        cls._refuse(regimes.class_obstacle(cls.model, set(cls.Settings.model_fields)))
        if "model" not in vars(cls):
            return
        cls.objective = regimes.objective(cls.model)
        cls.uses_graph = cls.model.type == ModelType.KNOWLEDGE
        cls.by_rows = hasattr(cls.model, "get_rating_matrix") or cls.model.type == ModelType.TRADITIONAL
        cls.personalised &= "Pop" not in lineage(cls.model)
        if cls.Settings is TrainingSettings:
            defaults = model_defaults(cls.model)
            fields: Any = {key: (Any if value is None else type(value), value) for key, value in defaults.items()}
            cls.Settings = create_model(f"{cls.__name__}Settings", __base__=TrainingSettings, **fields)

    @classmethod
    def _refuse(cls, reason: str) -> None:
        if reason:
            raise HakgError(f"The bridge cannot train {getattr(cls.model, '__name__', cls.model)}: {reason}.")

    def config(self) -> dict[str, Any]:
        """RecBole's settings."""
        return model_defaults(self.model) | FIELDS | self.settings.model_dump(mode="json")

    def fit(self, train: Train) -> None:
        settings, traditional = self.settings, self.model.type == ModelType.TRADITIONAL
        if traditional:  # it has no gradients, and sees each interaction once
            self.settings = settings.model_copy(update={"max_epochs": 1, "epoch_steps": None})
        try:
            super().fit(train)
        finally:
            self.settings = settings
        self.log.converged |= traditional

    def build(self, train: Train) -> nn.Module:
        config = Config(self.config() | loop_values(self.settings, train))
        self.phases = regimes.graph_phases(self.model, config)
        self._refuse(regimes.phase_obstacle(self.model, self.phases))
        inverses = config.get("kg_reverse_r", False)
        self.view: Any = PaddedDataset(train, self.uses_graph, inverses) if self.padding else DatasetView(train)
        self._sampler: TripleSampler | None = None
        self._begin(0)
        try:
            with old_libraries():
                network = mended(self.model)(config, self.view)
        except (AssertionError, AttributeError, ImportError, LookupError, OSError, ValueError) as error:
            raise HakgError(f"The bridge cannot build {self.model.__name__}: {describe(error)}") from error
        if not self.padding and any(getattr(each, "padding_idx", None) == 0 for each in network.modules()):
            self._refuse("it takes id 0 for padding, and an adapter with its own forward has none")
        _use_faster_layers(network)
        checkpoint_attributes(network)
        return network

    def _begin(self, epoch: int) -> None:
        """RecBole's classes draw from the global generators, and a resumed run must draw the same."""
        self._epoch, seed = epoch, int(seed_of(self.train.seed, epoch)) % 2**32
        random.seed(seed)
        np.random.seed(seed)

    def batches(self, users: Ints, items: Ints, size: int, epoch: int) -> Iterator[Batch]:
        """In training, a knowledge model's context is as many triples as the batch has examples."""
        batches = super().batches(users, items, size, epoch)
        if not epoch:
            return batches
        self._begin(epoch)
        if not (triples := self.step_triples()):
            return batches
        rng, count = np.random.default_rng([self.train.seed, epoch, 1]), self.settings.batch_size
        return (each._replace(context=triples.take(rng.integers(len(triples), size=count), rng)) for each in batches)

    def step_triples(self) -> TripleSampler | None:
        """The triples that join each step."""
        return self._entity_triples() if self.uses_graph and not self.phases else None

    def _entity_triples(self) -> TripleSampler:
        if self._sampler is None:
            n_entities = self.view.num("entity") - self.padding
            heads, relations, tails = self.view.entity_triples()
            self._sampler = TripleSampler(heads, relations, tails, n_entities, self.train.device)
        return self._sampler

    def interaction(self, batch: Batch) -> Interaction:
        """A training batch as RecBole's loaders would give it."""
        if self.objective == "rows":
            return Interaction({"user": batch.users + self.padding})
        users, items = (side.view(-1, 1 + self.settings.negatives) + self.padding for side in batch[:2])
        if self.objective == "ranking":
            positives = items[:, :1].expand_as(items[:, 1:])
            fields = {"user": users[:, 1:], "item": positives, "neg_item": items[:, 1:]}
        else:
            fields = {"user": users, "item": items, "label": (items == items[:, :1]).float()}
        # RecBole lists every user's first negative, then every second one. SimpleX relies on that.
        fields = {name: (values.T if self.padding else values).reshape(-1) for name, values in fields.items()}
        return Interaction(fields | self._triple_fields(batch.context) if self.uses_graph else fields)

    def _triple_fields(self, triples: Triples | None) -> dict[str, Tensor]:
        """Without triples, one of padding keeps the means finite."""
        names = "head", "tail", "neg_tail", "relation_id"
        if triples is None:
            return dict.fromkeys(names, torch.zeros(1, dtype=torch.long, device=self.train.device))
        return dict(zip(names, (*(triples.nodes + self.padding).T, triples.relations), strict=True))

    def loss(self, batch: Batch) -> Tensor:
        return _total(getattr(self.network, "calculate_rs_loss", self.network.calculate_loss), self.interaction(batch))

    def extra_losses(self, rng: np.random.Generator, share: float) -> Iterator[Tensor]:
        if not self.phases or (self._epoch - 1) % self.phases.interval:
            return
        triples, size = self._entity_triples(), self.settings.batch_size
        for _ in range(self.phases.passes):
            rows = rng.permutation(len(triples))[: round(share * len(triples))]
            for first in range(0, len(rows), size):
                fields = self._triple_fields(triples.take(rows[first : first + size], rng))
                yield _total(self.network.calculate_kg_loss, Interaction(fields))

    def refresh(self) -> None:
        if hasattr(self.network, "update_attentive_A"):
            self.network.update_attentive_A()
        self.scorer = Scorer(self.network)

    def forward(self, batch: Batch) -> Tensor:
        return self.scorer.pairs(batch.users + self.padding, batch.items + self.padding)

    def score(self, users: Ints, items: Ints) -> Floats:
        if self.by_rows and self._has_rows():
            return RowRecommender.score(self, users, items)  # type: ignore[arg-type]
        return super().score(users, items)

    def score_all(self, users: Ints) -> Floats | None:
        """From `full_sort_predict`, unless that differs from `predict`."""
        if not self._has_rows():
            return None
        if not self.by_rows:
            items = np.arange(self.train.matrix.shape[1])[:256]
            pairs, row = self.score(users[:1].repeat(len(items)), items), self._rows(users[:1])[0, items]
            if not np.allclose(pairs, row, rtol=1e-4, atol=1e-3 * pairs.std()):
                return None
        return self._rows(users)

    def _has_rows(self) -> bool:
        return self.model.full_sort_predict.__module__ != "recbole.model.abstract_recommender"

    def _rows(self, users: Ints) -> Floats:
        cells = 2**22 if self.by_rows else 2**16  # the others may hold several vectors for each cell
        return self.scorer.rows(self.tensor(users) + self.padding, cells)[:, self.padding :].cpu().numpy()

    def node_embeddings(self) -> list[tuple[Tensor, int]]:
        first_item = self.train.matrix.shape[0]
        firsts = {"user_embedding": 0, "item_embedding": first_item, "entity_embedding": first_item}
        tables = [(getattr(self.network, name, None), first) for name, first in firsts.items()]
        return [(table.weight[self.padding :], first) for table, first in tables if isinstance(table, nn.Embedding)]


def _total(loss_function: Any, interaction: Interaction) -> Tensor:
    with old_libraries():
        losses = loss_function(interaction)
    return torch.stack([loss.sum() for loss in losses]).sum() if isinstance(losses, tuple) else losses.sum()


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
