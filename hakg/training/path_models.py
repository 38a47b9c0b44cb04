"""The shared loop for models that read paths: streams paths in bounded memory and keeps validation's."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hakg.paths.sampler import PathSampler
from hakg.protocol.recommender import Reason, Train
from hakg.support.arrays import Floats, Ints
from hakg.training.torch_models import Batch, TorchRecommender

WINDOW_BYTES = 400_000_000
GPU_SCORING_BATCHES = 8  # scored as one: `scoring_batch` suits a CPU's cache, and would leave a GPU waiting


class PathRecommender(TorchRecommender):
    """The network takes (users, items, context) and has an `entity` embedding with one row a graph node.

    `build` sets `sampler`, unless the subclass has a `find_paths` of its own.
    """

    sampler: PathSampler
    objective = "pointwise"
    uses_graph = True
    scoring_batch = 512
    _kept: tuple[Ints, Ints, Ints] | None = None  # the pairs last scored, and their paths

    def find_paths(self, users: Ints, items: Ints, hidden: Ints, epoch: int) -> Ints:
        """One row for each pair. No path may link the user directly to the item, or to its `hidden` item."""
        return self.sampler.sample(users, items, self.train.seed, epoch, hidden)

    @abstractmethod
    def collate(self, users: Ints, items: Ints, paths: Ints) -> Any:
        """A batch's context."""

    def forward(self, batch: Batch) -> Tensor:
        return self.network(*batch)

    def node_embeddings(self) -> list[tuple[Tensor, int]]:
        return [(self.network.entity.weight, 0)]

    def embeddings(self) -> tuple[Floats, Floats]:
        return self.train.graph.users_and_items(self.network.entity.weight.detach().cpu().numpy())

    def explain(self, user: int, item: int) -> list[Reason] | None:
        """Each distinct path. Its weight is how far the score falls without it."""
        paths, graph = np.unique(self.paths_of(user, item), axis=0), self.train.graph
        scores = self.score_with(user, item, ~np.eye(len(paths) + 1, len(paths), -1, bool))
        walked = (path[path >= 0] for path in paths)
        return [
            Reason(fall, [user, *graph.tails[links]], graph.relations[links])
            for fall, links in zip(scores[0] - scores[1:], walked, strict=True)
        ]

    def paths_of(self, user: int, item: int) -> Ints:
        """Those that the pair is scored on. One may have been drawn several times."""
        paths = self._window(np.array([user]), np.array([item]), np.array([item]), 0)[0]
        return paths[paths[:, 0] >= 0]

    def score_with(self, user: int, item: int, kept: np.ndarray) -> Floats:
        """The pair's score for each row of `kept`, which says for each of `explain`'s paths whether it stays."""
        paths = self.paths_of(user, item)
        kept = kept[:, np.unique(paths, axis=0, return_inverse=True)[1]]  # or a copy would stand in for it
        subsets = np.full((len(kept), max(1, len(paths)), paths.shape[1]), -1, paths.dtype)
        subsets[kept.nonzero()[0], (kept.cumsum(1) - 1)[kept]] = paths[kept.nonzero()[1]]
        users, items = np.full(len(kept), user), np.full(len(kept), item)
        with torch.no_grad():
            batch = Batch(self.tensor(users), self.tensor(items), self.collate(users, items, subsets))
            return self.forward(batch).cpu().numpy()

    def fit(self, train: Train) -> None:
        self._kept = None
        super().fit(train)

    def batches(self, users: Ints, items: Ints, size: int, epoch: int) -> Iterator[Batch]:
        # A positive's link is hidden from its negatives too, or a lack of paths would give the label away.
        group = 1 + self.settings.negatives
        size *= 1 if epoch or self.train.device == "cpu" else GPU_SCORING_BATCHES
        hidden = np.repeat(items[::group], group) if epoch else items
        nothing = self.find_paths(users[:0], items[:0], items[:0], epoch)
        window = size * max(1, WINDOW_BYTES // (size * nothing.itemsize * int(np.prod(nothing.shape[1:]))))
        parts = [slice(start, start + window) for start in range(0, len(users), window)]
        windows = (self._window(users[part], items[part], hidden[part], epoch) for part in parts)
        for part, paths in zip(parts, self.overlapped(windows), strict=True):
            for first in range(0, len(paths), size):
                own_users, own_items, own_paths = (
                    each[first : first + size] for each in (users[part], items[part], paths)
                )
                yield Batch(
                    self.tensor(own_users), self.tensor(own_items), self.collate(own_users, own_items, own_paths)
                )

    def _window(self, users: Ints, items: Ints, hidden: Ints, epoch: int) -> Ints:
        if epoch:
            return self.find_paths(users, items, hidden, epoch)
        if not (self._kept and np.array_equal(self._kept[0], users) and np.array_equal(self._kept[1], items)):
            self._kept = users, items, self.find_paths(users, items, hidden, epoch)
        return self._kept[2]
