"""The one training loop: negatives, early stopping on validation, checkpoints and timing."""

from abc import abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from hakg.ops.transfer import on_device
from hakg.protocol.negatives import independent_negatives
from hakg.protocol.recommender import Epoch, FitLog, Recommender, Train, timed
from hakg.protocol.settings import Settings
from hakg.support.arrays import Floats, Ints, groups_of
from hakg.support.errors import HakgError
from hakg.support.rng import seed_of
from hakg.training import checkpoints
from hakg.training.warm_start import node_factors

T = TypeVar("T")


class TrainingSettings(Settings):
    learning_rate: float = Field(0.001, gt=0)
    l2: float = Field(0.0, ge=0)
    batch_size: int = Field(1024, ge=1)  # labelled pairs, or (user, positive, negative) triples under a ranking loss
    negatives: int = Field(1, ge=1, le=1000)  # for each positive
    max_epochs: int = Field(300, ge=1)
    epoch_steps: int | None = Field(None, ge=1)  # a cap: the epoch then sees a random share of the interactions
    patience: int = Field(10, ge=1)  # epochs without a better validation score
    validation_users: int | None = Field(None, ge=1)
    warm_start: bool = False
    warm_scale: float = Field(0.1, gt=0)  # root mean square of the pre-trained embeddings


class Batch(NamedTuple):
    """Pairs to score. In training, each positive is followed by its negatives."""

    users: Tensor
    items: Tensor
    context: Any = None  # whatever an adapter's `batches` adds, such as paths


class TorchRecommender(Recommender):
    """A torch module on the shared loop. Subclasses implement `build`; the other methods are hooks."""

    Settings: ClassVar[type[Settings]] = TrainingSettings
    objective: ClassVar[Literal["ranking", "pointwise"]] = "ranking"
    scoring_batch: ClassVar[int] = 8192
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
        self.set_up(train)
        log, folder, settings = self.log, train.checkpoints, self.settings
        best: checkpoints.Weights = {}
        if folder and (saved := checkpoints.resume(folder, self.network, self.optimiser)):
            log, best = saved
            self.log = log
            self._settle()
        while len(log.epochs) < settings.max_epochs and len(log.epochs) - log.best_epoch < settings.patience:
            epoch = self.train_epoch(len(log.epochs) + 1)
            with timed(epoch.seconds, "validation"):
                epoch.validation = train.validate(self.score, settings.validation_users)
            log.epochs.append(epoch)
            if not best or epoch.validation > log.epochs[log.best_epoch - 1].validation:
                log.best_epoch, best = len(log.epochs), checkpoints.snapshot(self.network)
            if folder:
                checkpoints.save_epoch(folder, log, best, self.network, self.optimiser)
        log.converged = len(log.epochs) - log.best_epoch >= settings.patience
        self.network.load_state_dict(best)
        self._settle()
        if folder:
            checkpoints.save_finished(folder, log, best)

    def set_up(self, train: Train) -> None:
        """Everything before the first epoch."""
        self.train, self.log = train, FitLog()
        with timed(self.log.seconds, "setup"):
            torch.manual_seed(train.seed)
            self.network = self.build(train).to(train.device)
            if self.settings.warm_start:
                self._warm_start()
            rate = self.settings.learning_rate
            self.optimiser = torch.optim.Adam(
                self.network.parameters(), rate, weight_decay=self.weight_decay(), fused=True
            )

    def train_epoch(self, number: int) -> Epoch:
        """One epoch, without validation. Its draws depend on the seed and its number only, so a resumed run repeats."""
        seconds, rng = dict[str, float](), np.random.default_rng([self.train.seed, number, 2])
        torch.manual_seed(int(seed_of(self.train.seed, number)))
        with timed(seconds, "sampling"):
            users, items, size, share = self.examples(number)
            batches = self.overlapped(self.batches(users, items, size, number))
        steps, total = -(-len(users) // size), torch.zeros((), device=self.train.device)
        earliest_stop = min(self.settings.max_epochs, max(number, self.log.best_epoch + self.settings.patience))
        self.network.train()
        for step in range(steps):
            self.train.progress(f"epoch {number}", (number - 1) * steps + step, earliest_stop * steps)
            with timed(seconds, "sampling"):
                batch = next(batches)
            with timed(seconds, "training"):
                total += self.step(self.loss(batch))
        with timed(seconds, "training"):
            for loss in self.extra_losses(rng, share):
                self.step(loss)
            self._settle()
            mean_loss = total.item() / steps  # waits for the GPU, so the time is complete
        return Epoch(0.0, mean_loss, len(users), share, seconds)

    def step(self, loss: Tensor) -> Tensor:
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.detach().sum()

    def _settle(self) -> None:
        self.network.eval()
        with torch.no_grad():
            self.refresh()

    def examples(self, epoch: int) -> tuple[Ints, Ints, int, float]:
        """Shuffled pairs, the pairs in a step, and the share of the interactions that they cover."""
        matrix, settings, seed = self.train.matrix, self.settings, seed_of(self.train.seed, epoch)
        group, n_items = 1 + settings.negatives, matrix.shape[1]
        per_step = max(1, settings.batch_size // (settings.negatives if self.objective == "ranking" else group))
        owners = groups_of(matrix.indptr)
        usable = np.flatnonzero((np.diff(matrix.indptr) < n_items)[owners])  # a user who saw it all has no negative
        if not len(usable):
            raise HakgError(f"{self.name} cannot train: every user has interacted with every item.")
        drawn = np.random.default_rng(seed).permutation(usable)[
            : settings.epoch_steps and settings.epoch_steps * per_step
        ]
        negatives = independent_negatives(matrix.indptr, matrix.indices, n_items, owners[drawn], group - 1, seed)
        items = np.column_stack([matrix.indices[drawn], negatives]).ravel()
        return np.repeat(owners[drawn], group), items, per_step * group, len(drawn) / len(usable)

    def _warm_start(self) -> None:
        tables = self.node_embeddings()
        if not tables:
            raise HakgError(f"{self.name} cannot take a warm start: its node_embeddings() names no table.")
        factors = {size: node_factors(self.train, size) for size in {table.shape[1] for table, _ in tables}}
        for table, first in tables:
            rows = torch.from_numpy(factors[table.shape[1]][first : first + len(table)]).to(table.device)
            table.data.copy_(torch.where(rows.any(1, keepdim=True), rows * self.settings.warm_scale, table.data))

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
