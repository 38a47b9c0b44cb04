"""The shared loop for models whose score is the dot product of a user's and an item's vector."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hakg.ops.graph_ops import as_arrays, gather, row_dots
from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel
from hakg.training.torch_models import Batch, TorchRecommender


class FactorRecommender(TorchRecommender):
    """Subclasses implement `build` and `factors`. The vectors are computed once per evaluation."""

    scoring_batch = 262_144

    @abstractmethod
    def factors(self) -> tuple[Tensor, Tensor]:
        """One row for each user and one for each item."""

    def loss(self, batch: Batch) -> Tensor:
        return self.ranking_loss(*self.factors(), batch, self.settings.l2)

    def ranking_loss(self, user_table: Tensor, item_table: Tensor, batch: Batch, l2: float) -> Tensor:
        """The mean over triples of BPR's loss plus l2 / 2 times the squared norms of the three rows."""
        items = batch.items.view(-1, 1 + self.settings.negatives)
        loss = _FusedRankingLoss.apply if items.is_cpu else portable_ranking_loss
        return loss(user_table, item_table, batch.users[:: items.shape[1]], items, l2)

    def weight_decay(self) -> float:
        return 0.0

    def refresh(self) -> None:
        self._users, self._items = (table.detach().contiguous() for table in self.factors())

    def forward(self, batch: Batch) -> Tensor:
        return row_dots(self._users, batch.users, self._items, batch.items)

    def score_all(self, users: Ints) -> Floats:
        return (self._users[self.tensor(users)] @ self._items.T).cpu().numpy()

    def embeddings(self) -> tuple[Floats, Floats]:
        return self._users.cpu().numpy(), self._items.cpu().numpy()


def distinct_rows(batch: Batch) -> tuple[Tensor, Tensor, Batch]:
    """A batch's distinct users and items, and the batch renumbered into them."""
    (users, user_rows), (items, item_rows) = (side.unique(return_inverse=True) for side in (batch.users, batch.items))
    return users, items, Batch(user_rows, item_rows)


def portable_ranking_loss(user_table: Tensor, item_table: Tensor, users: Tensor, items: Tensor, l2: float) -> Tensor:
    user, item = gather(user_table, users)[:, None], gather(item_table, items)
    scores, norms = (user * item).sum(2), item.square().sum(2)
    penalty = user.square().sum(2) + norms[:, :1] + norms[:, 1:]
    return (functional.softplus(scores[:, 1:] - scores[:, :1]) + l2 / 2 * penalty).mean()


class _FusedRankingLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, user_table: Tensor, item_table: Tensor, users: Tensor, items: Tensor, l2: float) -> Tensor:
        ctx.gradients = user_table.new_zeros(user_table.shape), item_table.new_zeros(item_table.shape)
        arrays = as_arrays(user_table, item_table, users, items, *ctx.gradients)
        return torch.tensor(_loss_and_gradients(*arrays, np.float32(l2)))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None  # handed over, so that autograd need not copy them
        return *(each if grad == 1 else each * grad for each in gradients), None, None, None


@kernel(nogil=True, fastmath={"reassoc", "contract"})
def _loss_and_gradients(
    user_table: Floats, item_table: Floats, users: Ints, items: Ints, by_user: Floats, by_item: Floats, l2: np.float32
) -> float:
    share, total = np.float32(1 / (len(users) * (items.shape[1] - 1))), 0.0
    decay = l2 * share
    for row, u in enumerate(users):
        i = items[row, 0]
        for j in items[row, 1:]:
            margin, norms = np.float32(0), np.float32(0)
            for k in range(user_table.shape[1]):
                margin += user_table[u, k] * (item_table[i, k] - item_table[j, k])
                norms += user_table[u, k] ** 2 + item_table[i, k] ** 2 + item_table[j, k] ** 2
            small = np.exp(-abs(margin))
            total += max(-margin, 0) + np.log1p(small) + l2 / 2 * norms
            push = np.float32(share * (small if margin > 0 else 1) / (1 + small))
            for k in range(user_table.shape[1]):
                by_user[u, k] += decay * user_table[u, k] - push * (item_table[i, k] - item_table[j, k])
            for k in range(user_table.shape[1]):
                by_item[i, k] += decay * item_table[i, k] - push * user_table[u, k]
            for k in range(user_table.shape[1]):
                by_item[j, k] += decay * item_table[j, k] + push * user_table[u, k]
    return float(total * share)
