"""The base of a torch model: the hooks through which the shared loop trains and scores it."""

from abc import abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hakg.ops.transfer import on_device
from hakg.protocol.recommender import Recommender, Train
from hakg.protocol.settings import Settings
from hakg.support.arrays import Floats, Ints
from hakg.training.loop import Loop
from hakg.training.settings import TrainingSettings

T = TypeVar("T")


class Batch(NamedTuple):
    """Pairs to score. In training, each positive is followed by its negatives."""

    users: Tensor
    items: Tensor
    context: Any = None  # whatever an adapter's `batches` adds, such as paths


class TorchRecommender(Recommender):
    """A torch module on the shared loop. Subclasses implement `build`; the other methods are hooks."""

    Settings: ClassVar[type[Settings]] = TrainingSettings
    on_shared_loop = True
    objective: ClassVar[Literal["ranking", "pointwise", "rows"]] = (
        "ranking"  # rows: a batch is users, with a `loss` of its own
    )
    fixed_shapes: ClassVar[bool] = False  # if True, `cuda_graphs` applies to it
    scoring_batch: ClassVar[int] = 8192
    settings: TrainingSettings
    train: Train
    network: Any

    @abstractmethod
    def build(self, train: Train) -> nn.Module: ...

    def forward(self, batch: Batch) -> Tensor:
        """One logit for each pair."""
        return self.network(batch.users, batch.items)

    def loss(self, batch: Batch) -> Tensor:
        """BPR or binary cross-entropy, by `objective`."""
        return self.loss_of_scores(self.forward(batch))

    def extra_losses(self, rng: np.random.Generator, share: float) -> Iterator[Tensor]:
        """A second pass in each epoch, one optimiser step a loss. `share` is below 1 where steps are capped."""
        return iter(())

    def refresh(self) -> None:
        """Rebuild what derives from the weights. Runs without gradients, once before each evaluation."""

    def node_embeddings(self) -> list[tuple[Tensor, int]]:
        """The tables that a warm start fills, each with the graph node of its first row."""
        return []

    def weight_decay(self) -> float:
        """Adam's share of the L2 penalty. A model whose loss has its own penalty returns 0."""
        return self.settings.l2

    def batches(self, users: Ints, items: Ints, size: int, epoch: int) -> Iterator[Batch]:
        """Cut pairs into batches, in order. `epoch` is 0 when scoring."""
        for first in range(0, len(users), size):
            yield Batch(self.tensor(users[first : first + size]), self.tensor(items[first : first + size]))

    def tensor(self, indices: Ints) -> Tensor:
        return on_device(np.asarray(indices, np.int64), self.train.device)

    def loss_of_scores(self, scores: Tensor) -> Tensor:
        scores = scores.view(-1, 1 + self.settings.negatives)
        if self.objective == "ranking":
            return functional.softplus(scores[:, 1:] - scores[:, :1]).mean()
        labels = torch.zeros_like(scores)
        labels[:, 0] = 1
        return functional.binary_cross_entropy_with_logits(scores, labels)

    def score(self, users: Ints, items: Ints) -> Floats:
        order = np.argsort(items, kind="stable")  # work done for an item is then shared
        scores = np.empty(len(users), np.float32)
        with torch.no_grad():
            batches = self.overlapped(self.batches(users[order], items[order], self.scoring_batch, 0))
            scores[order] = torch.cat([self.forward(batch) for batch in batches]).cpu().numpy() if len(users) else []
        return scores

    def fit(self, train: Train) -> None:
        Loop(self, train).run()

    def parameter_count(self) -> int:
        return sum(each.numel() for each in self.network.parameters() if each.requires_grad)

    def overlapped(self, work: Iterator[T]) -> Iterator[T]:
        """On a GPU, the CPU prepares the next element meanwhile."""
        return work if self.train.device == "cpu" else prefetched(work)


def prefetched(work: Iterator[T]) -> Iterator[T]:
    """The same elements, each prepared on another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, work, None)
        while (ready := coming.result()) is not None:
            coming = pool.submit(next, work, None)
            yield ready
