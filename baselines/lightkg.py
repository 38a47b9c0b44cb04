"""LightKG: LightGCN over the joint graph, with one learned number for each relation."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from hakg import Batch, FactorRecommender, Graph, Range, Train, TrainingSettings
from hakg.ops.graph_ops import Links, gather
from hakg.ops.modules import Dropout, xavier
from hakg.ops.transfer import on_device
from hakg.support.arrays import Ints, binary_matrix

TEMPERATURE = 0.6
UNIFORM_TRIPLES = 2048  # the term is a sum over pairs, so a larger batch gives it only its first triples


class LightKGSettings(TrainingSettings):
    size: int = Field(64, ge=1, le=4096)
    layers: int = Field(2, ge=1, le=16)
    dropout: float = Field(0.1, ge=0, lt=1)  # of layer 0
    user_uniformity: float = Field(1e-8, ge=0)
    item_uniformity: float = Field(1e-7, ge=0)
    from_ones: bool = False  # start the relations' numbers at 1, as LightGCN, and not at random
    learning_rate: float = Field(5e-4, gt=0)
    l2: float = Field(5e-5, ge=0)
    negatives: int = Field(10, ge=1, le=1000)
    batch_size: int = Field(2048, ge=1)
    patience: int = Field(20, ge=1)


class LightKGNetwork(nn.Module):
    def __init__(self, graph: Graph, settings: LightKGSettings) -> None:
        super().__init__()
        self.nodes = nn.Parameter(torch.empty(graph.n_nodes, settings.size))
        self.relations = nn.Parameter(torch.empty(graph.n_relations, 1))
        self.dropout = Dropout(settings.dropout)
        xavier(self)
        if settings.from_ones:
            nn.init.ones_(self.relations)


class LightKG(FactorRecommender):
    """LightKG: "Efficient Knowledge-Aware Recommendations with Simplified GNN Architecture", KDD 2025.

    The cosine and the temperature of its uniformity term are those of its authors' code.
    """

    name = "lightkg"
    role = "modern"
    uses_graph = True
    fixed_shapes = True
    Settings = LightKGSettings
    settings: LightKGSettings
    grid = {
        "learning_rate": Range(3e-4, 1e-2, log=True),
        "l2": Range(1e-7, 1e-4, log=True),
        "item_uniformity": Range(1e-9, 1e-6, log=True),
        "layers": Range(1, 3),
        "from_ones": [False, True],
    }

    def build(self, train: Train) -> nn.Module:
        graph = train.graph
        neighbours = binary_matrix(graph.heads, graph.tails, (graph.n_nodes,) * 2)
        known = slice(graph.n_users + graph.n_items)
        self.neighbours = neighbours[known, known]
        self.scales = on_device(np.maximum(1, neighbours.getnnz(axis=1)).astype(np.float32) ** -0.5, train.device)
        self.links = Links(self.tensor(graph.indptr), self.tensor(graph.tails), graph.n_nodes)
        self.kinds = self.tensor(graph.relations)
        self.norms = self.scales[self.links.targets] * self.scales[self.links.sources]
        return LightKGNetwork(graph, self.settings)

    def factors(self) -> tuple[Tensor, Tensor]:
        network, layers = self.network, self.settings.layers
        weights = network.relations.view(-1).index_select(0, self.kinds) * self.norms
        total = states = network.dropout(network.nodes) / (1 + layers)
        for _ in range(layers):
            states = self.links.weighted_sum(states, weights)
            total = total + states
        return self.train.graph.users_and_items(total)

    def batches(self, users: Ints, items: Ints, size: int, epoch: int) -> Iterator[Batch]:
        """In training, the context is the users against themselves, and the positives against the negatives."""
        group = 1 + self.settings.negatives
        for first, batch in zip(range(0, len(users), size), super().batches(users, items, size, epoch), strict=True):
            if epoch:
                part = slice(first, first + min(size, max(1, UNIFORM_TRIPLES // (group - 1)) * group))
                own, nodes = users[part][::group], items[part].reshape(-1, group) + self.train.graph.item_offset
                batch = batch._replace(
                    context=(self._shared(own, own), self._shared(nodes[:, 0], nodes[:, 1:].ravel()))
                )
            yield batch

    def _shared(self, left: Ints, right: Ints) -> tuple[Tensor, Tensor, Tensor]:
        """Two lists of nodes, and for each pair its common neighbours and direct link."""
        rows = self.neighbours[left]
        itself = binary_matrix(np.arange(len(left)), left, rows.shape)
        counts = ((rows + itself) @ self.neighbours[right].T).toarray()
        return self.tensor(left), self.tensor(right), on_device(counts, self.train.device)

    def uniformity(self, left: Tensor, right: Tensor, shared: Tensor) -> Tensor:
        norms = self.scales[left, None] * self.scales[right]
        a, b = (functional.normalize(gather(self.network.nodes, nodes)) for nodes in (left, right))
        return ((1 - norms) * ((1 - shared * norms) / TEMPERATURE * (a @ b.T)).exp()).sum()

    def loss(self, batch: Batch) -> Tensor:
        settings, (users, items) = self.settings, (self.uniformity(*side) for side in batch.context)
        repeats = settings.negatives  # a user and a positive stand once for each of their negatives
        spread = settings.user_uniformity * repeats**2 * users + settings.item_uniformity * repeats * items
        return self.ranking_loss(*self.factors(), batch, 0.0) + spread

    def weight_decay(self) -> float:
        return self.settings.l2

    def node_embeddings(self) -> list[tuple[Tensor, int]]:
        return [(self.network.nodes, 0)]
