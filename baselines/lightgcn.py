"""LightGCN: embeddings smoothed over the interaction graph."""

import torch
from pydantic import Field
from recbole.model import general_recommender
from scipy import sparse
from torch import Tensor, nn

from baselines.bridge import RecBoleRecommender
from hakg import Batch, FactorRecommender, Range, Train, TrainingSettings
from hakg.ops.graph_ops import Links, gather


class _Network(general_recommender.LightGCN):
    def get_norm_adj_mat(self) -> Tensor:
        """RecBole's calls a SciPy method that is gone. The adapter keeps the graph."""
        return torch.empty(0)


class LightGCN(FactorRecommender, RecBoleRecommender):
    """He et al., "LightGCN: Simplifying and Powering Graph Convolution Network for Recommendation", SIGIR 2020.

    RecBole's class, with the paper's squared L2 penalty on the first layer's embeddings.
    """

    name = "lightgcn"
    role = "reference"
    model = _Network
    fixed_shapes = True
    grid = {"learning_rate": Range(5e-4, 2e-2, log=True), "l2": Range(1e-5, 1e-1, log=True), "n_layers": Range(1, 5)}

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        n_layers: int = Field(3, ge=1, le=16)
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.005, gt=0)
        l2: float = Field(1e-4, ge=0)

    settings: Settings

    def config(self) -> dict[str, object]:
        return super().config() | {"require_pow": True, "reg_weight": self.settings.l2}

    def build(self, train: Train) -> nn.Module:
        both_ways = sparse.bmat([[None, train.matrix], [train.matrix.T, None]], format="csr")
        self.links = Links(self.tensor(both_ways.indptr), self.tensor(both_ways.indices), both_ways.shape[0])
        degrees = self.links.starts.diff().float()
        self.weights = (degrees[self.links.sources] * degrees[self.links.targets]).rsqrt()
        return super().build(train)

    def factors(self) -> tuple[Tensor, Tensor]:
        total = states = self.network.get_ego_embeddings() / (1 + self.settings.n_layers)
        for _ in range(self.settings.n_layers):
            states = self.links.weighted_sum(states, self.weights)
            total = total + states
        return total.split([self.network.n_users, self.network.n_items])

    def loss(self, batch: Batch) -> Tensor:
        fields = self.interaction(batch)
        items = torch.cat([fields["item"], fields["neg_item"]])
        rows = torch.cat(
            [self.network.user_embedding(fields["user"]), gather(self.network.item_embedding.weight, items)]
        )
        penalty = rows.view(-1).dot(rows.view(-1)) / len(fields["user"])
        return self.ranking_loss(*self.factors(), batch, 0.0) + self.settings.l2 / 2 * penalty
