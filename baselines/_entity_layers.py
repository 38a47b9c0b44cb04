"""What KGIN and KGRec share: entities hear from the graph alone, and users from their items."""

from collections.abc import Callable

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from hakg import FactorRecommender, Train, TrainingSettings
from hakg.ops.graph_ops import Links
from hakg.ops.modules import Dropout
from hakg.ops.triples import Triples


class EntitySettings(TrainingSettings):
    size: int = Field(64, ge=1, le=4096)
    layers: int = Field(3, ge=1, le=16)
    dropout: float = Field(0.1, ge=0, lt=1)  # of each layer's output
    kept_triples: float = Field(0.5, gt=0, le=1)  # the share that a step sees
    kept_interactions: float = Field(0.5, gt=0, le=1)
    learning_rate: float = Field(1e-4, gt=0)
    l2: float = Field(1e-5, ge=0)
    patience: int = Field(100, ge=1)
    max_epochs: int = Field(1000, ge=1)


class EntityNetwork(nn.Module):
    """Item i is entity i. A triple's inverse has a relation of its own."""

    def __init__(self, train: Train, settings: EntitySettings) -> None:
        super().__init__()
        graph, matrix, self.settings = train.graph, train.matrix, settings
        self.n_users, self.n_items = matrix.shape
        self.nodes = nn.Parameter(torch.empty(graph.n_nodes, settings.size))
        self.relations = nn.Parameter(torch.empty(max(1, graph.n_relations - 2), settings.size))
        self.dropout = Dropout(settings.dropout)

        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.int64, device=train.device)

        stated = np.minimum(graph.heads, graph.tails) >= self.n_users
        columns = graph.heads - self.n_users, graph.relations - 2, graph.tails - self.n_users
        self.triples = Triples(*(tensor(column[stated]) for column in columns))
        self.histories = Links(tensor(matrix.indptr), tensor(matrix.indices), self.n_items)
        self.shares = 1 / self.histories.starts.diff()[self.histories.targets]

    def tables(self) -> tuple[Tensor, Tensor]:
        return self.nodes.split([self.n_users, len(self.nodes) - self.n_users])

    def drawn_shares(self) -> Tensor:
        """Each interaction's weight in its user's mean: 0 if this step drops it."""
        kept = self.settings.kept_interactions
        return self.shares * (torch.rand_like(self.shares) < kept) / kept

    def drawn(self, rows: Tensor) -> Triples:
        """These triples, still sorted by head."""
        chosen = torch.zeros_like(self.triples.heads, dtype=torch.bool).index_fill_(0, rows, True)
        return self.triples.select(chosen.nonzero_static(size=len(rows)).view(-1))

    def layer_sums(self, layer: Callable[..., tuple[Tensor, ...]], *states: Tensor) -> tuple[Tensor, ...]:
        sums = states
        for _ in range(self.settings.layers):
            states = tuple(functional.normalize(self.dropout(each)) for each in layer(*states))
            sums = tuple(total + each for total, each in zip(sums, states, strict=True))
        return sums

    def mean_weights(self, triples: Triples) -> Tensor:
        return 1 / self.sum_by(triples.heads, self.nodes.new_ones(len(triples.heads)))[triples.heads, None]

    def sum_by(self, entities: Tensor, values: Tensor) -> Tensor:
        return values.new_zeros(len(self.nodes) - self.n_users).index_add_(0, entities, values)


class EntityRecommender(FactorRecommender):
    """The network's `encode` takes triples and the interactions' weights, and gives users and entities."""

    uses_graph = True

    def factors(self) -> tuple[Tensor, Tensor]:
        users, entities = self.network.encode(self.network.triples, self.network.shares)
        return users, entities[: self.network.n_items]

    def node_embeddings(self) -> list[tuple[Tensor, int]]:
        return [(self.network.nodes, 0)]
