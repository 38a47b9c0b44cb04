"""The one training loop: negatives, early stopping on validation, checkpoints and timing."""

from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from hakg.protocol.negatives import independent_negatives
from hakg.protocol.recommender import Epoch, FitLog, Train, timed
from hakg.support.arrays import Ints, groups_of
from hakg.support.errors import HakgError
from hakg.support.rng import seed_of
from hakg.training import checkpoints
from hakg.training.captured import CapturedSteps
from hakg.training.warm_start import node_factors

if TYPE_CHECKING:
    from hakg.training.torch_models import Batch, TorchRecommender

SLOW_SAVE, SAVING_SHARE = 0.05, 0.05  # a checkpoint that takes more seconds than this gets that share of the time


class Loop:
    """Making one builds the model's network and optimiser."""

    def __init__(self, model: "TorchRecommender", train: Train) -> None:
        self.model, self.train = model, train
        model.train, model.log = train, FitLog()
        with timed(model.log.seconds, "setup"):
            torch.manual_seed(train.seed)
            model.network = model.build(train).to(train.device)
            if model.settings.warm_start:
                self._warm_start()
            # Not inherited: a subclass may have changed the step.
            fixed = vars(type(model)).get("fixed_shapes", False)
            captured = fixed and model.settings.cuda_graphs and train.device.startswith("cuda")
            options: dict[str, Any] = {"weight_decay": model.weight_decay(), "fused": True, "capturable": captured}
            self.optimiser = torch.optim.Adam(model.network.parameters(), model.settings.learning_rate, **options)
        self.learn = CapturedSteps(self._learn, train.device) if captured else self._learn

    def run(self) -> None:
        model, folder, settings = self.model, self.train.checkpoints, self.model.settings
        best: checkpoints.Weights = {}
        if folder and (saved := checkpoints.resume(folder, model.network, self.optimiser)):
            model.log, best = saved
            self._settle()
        log, judged, due = model.log, model if settings.validation_ranking == "full" else model.score, 0.0
        while len(log.epochs) < settings.max_epochs and len(log.epochs) - log.best_epoch < settings.patience:
            epoch = self.epoch(len(log.epochs) + 1)
            with timed(epoch.seconds, "validation"):
                epoch.validation = self.train.validate(judged, settings.validation_users)
            log.epochs.append(epoch)
            if not best or epoch.validation > log.epochs[log.best_epoch - 1].validation:
                log.best_epoch, best = len(log.epochs), checkpoints.snapshot(model.network)
            if folder and (start := perf_counter()) >= due:
                checkpoints.save_epoch(folder, log, best, model.network, self.optimiser)
                spent = perf_counter() - start
                due = start + spent / SAVING_SHARE * (spent > SLOW_SAVE)
        log.converged = len(log.epochs) - log.best_epoch >= settings.patience
        model.network.load_state_dict(best)
        self._settle()
        if folder:
            checkpoints.save_finished(folder, log, best)

    def epoch(self, number: int) -> Epoch:
        """Without validation. Its draws depend on the seed and its number only, so a resumed run repeats."""
        model, settings = self.model, self.model.settings
        seconds, rng = dict[str, float](), np.random.default_rng([self.train.seed, number, 2])
        torch.manual_seed(int(seed_of(self.train.seed, number)))
        with timed(seconds, "sampling"):
            users, items, size, share = self.examples(number)
            batches = model.overlapped(model.batches(users, items, size, number))
        steps, total = -(-len(users) // size), torch.zeros((), device=self.train.device)
        earliest_stop = min(settings.max_epochs, max(number, model.log.best_epoch + settings.patience))
        model.network.train()
        for step in range(steps):
            self.train.progress(f"epoch {number}", (number - 1) * steps + step, earliest_stop * steps)
            with timed(seconds, "sampling"):
                batch = next(batches)
            with timed(seconds, "training"):
                total += self.learn(batch)
        with timed(seconds, "training"):
            for loss in model.extra_losses(rng, share):
                self.step(loss)
            self._settle()
            mean_loss = total.item() / steps  # waits for the GPU, so the time is complete
        return Epoch(0.0, mean_loss, len(users), share, seconds)

    def step(self, loss: Tensor) -> Tensor:
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.detach().sum()

    def examples(self, epoch: int) -> tuple[Ints, Ints, int, float]:
        """Shuffled pairs, the pairs in a step, and the share of the interactions that they cover."""
        matrix, settings, seed = self.train.matrix, self.model.settings, seed_of(self.train.seed, epoch)
        if self.model.objective == "rows":
            everyone, size = np.flatnonzero(np.diff(matrix.indptr)), settings.batch_size
            users = np.random.default_rng(seed).permutation(everyone)[
                : settings.epoch_steps and settings.epoch_steps * size
            ]
            return users, np.zeros_like(users), size, len(users) / len(everyone)
        warm = self.train.warm_items
        matrix = matrix if warm is None else matrix[:, warm].sorted_indices()
        group, n_items = 1 + settings.negatives, matrix.shape[1]
        per_step = max(1, settings.batch_size // (settings.negatives if self.model.objective == "ranking" else group))
        owners = groups_of(matrix.indptr)
        usable = np.flatnonzero((np.diff(matrix.indptr) < n_items)[owners])  # a user who saw it all has no negative
        if not len(usable):
            raise HakgError(f"{self.model.name} cannot train: every user has interacted with every item.")
        drawn = np.random.default_rng(seed).permutation(usable)[
            : settings.epoch_steps and settings.epoch_steps * per_step
        ]
        negatives = independent_negatives(matrix.indptr, matrix.indices, n_items, owners[drawn], group - 1, seed)
        items = np.column_stack([matrix.indices[drawn], negatives]).ravel()
        items = items if warm is None else warm[items]
        return np.repeat(owners[drawn], group), items, per_step * group, len(drawn) / len(usable)

    def _learn(self, batch: "Batch") -> Tensor:
        return self.step(self.model.loss(batch))

    def _settle(self) -> None:
        self.model.network.eval()
        with torch.no_grad():
            self.model.refresh()

    def _warm_start(self) -> None:
        tables, scale = self.model.node_embeddings(), self.model.settings.warm_scale
        if not tables:
            raise HakgError(f"{self.model.name} cannot take a warm start: its node_embeddings() names no table.")
        factors = {size: node_factors(self.train, size) for size in {table.shape[1] for table, _ in tables}}
        for table, first in tables:
            rows = torch.from_numpy(factors[table.shape[1]][first : first + len(table)]).to(table.device)
            table.data.copy_(torch.where(rows.any(1, keepdim=True), rows * scale, table.data))
