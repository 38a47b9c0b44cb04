"""KGNN-LS: KGCN whose link weights must also spread each user's labels smoothly."""

import torch
from pydantic import Field
from recbole.model import knowledge_aware_recommender
from torch import Tensor

from baselines._kgcn_layers import Convolution
from baselines._sampled_graph import SampledGraphRecommender
from hakg import Range, TrainingSettings

UNLABELLED = 0.5


class _Network(Convolution, knowledge_aware_recommender.KGNNLS):
    def get_interaction_table(self, users: Tensor, items: Tensor, labels: Tensor) -> tuple[Tensor, int]:
        return users * self.n_items + items, self.n_items

    def sample_neg_interaction(self, liked: Tensor, offset: int) -> tuple[Tensor, Tensor]:
        """Sorted keys and their labels: the interactions, and about as many random pairs as negatives."""
        users, items = (torch.randint(1, count, liked.shape) for count in (self.n_users, self.n_items))
        keys = torch.cat([liked, users * offset + items]).unique()
        return keys.to(self.device), torch.isin(keys, liked).float().to(self.device)

    def label_smoothness_predict(
        self, vectors: Tensor, users: Tensor, entities: list[Tensor], relations: list[Tensor]
    ) -> Tensor:
        """The root's label is hidden wherever it occurs, and the other known labels are held fixed."""
        (keys, known), tree = self.interaction_table, torch.cat(entities, 1)
        rows, columns = ((tree < self.n_items) & (tree != tree[:, :1])).nonzero(as_tuple=True)
        wanted = users[rows] * self.offset + tree[rows, columns]
        places = torch.searchsorted(keys, wanted).clamp_max(len(keys) - 1)
        first = vectors.new_full(tree.shape, UNLABELLED)
        first[rows, columns] = torch.where(keys[places] == wanted, known[places], UNLABELLED)
        labels, weights = first, self.link_weights(vectors, relations)
        for _ in range(self.n_iter):
            around = labels[:, 1:].reshape(len(tree), -1, self.neighbor_sample_size)
            inner = slice(around.shape[1])
            labels = torch.where(first[:, inner] == UNLABELLED, (weights[:, inner] * around).sum(2), first[:, inner])
        return labels[:, 0]


class KGNNLS(SampledGraphRecommender):
    """Wang et al., "Knowledge-aware Graph Neural Networks with Label Smoothness Regularization for Recommender
    Systems", KDD 2019.

    RecBole's class, with KGCN's departures. It has two hops by default, as one seldom reaches another labelled item.
    """

    name = "kgnnls"
    label = "KGNN-LS"
    role = "modern"
    model = _Network
    grid = {
        "learning_rate": Range(1e-3, 5e-2, log=True),
        "l2": Range(1e-7, 1e-3, log=True),
        "ls_weight": Range(0.01, 5.0, log=True),
        "n_iter": [1, 2],
    }

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        n_iter: int = Field(2, ge=1, le=4)  # hops
        neighbor_sample_size: int = Field(4, ge=1, le=256)
        ls_weight: float = Field(0.5, ge=0)
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.01, gt=0)
        l2: float = Field(2e-5, ge=0)

    settings: Settings
