"""HAN: attention over each meta-path's neighbours, then over the meta-paths."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from hakg import Batch, FactorRecommender, Graph, Range, Train, TrainingSettings
from hakg.data.dataset import ITEM, USER
from hakg.ops.graph_ops import Links, gather
from hakg.ops.modules import Dropout, xavier
from hakg.paths.metapaths import MetaPath, best_covered_types, steps
from hakg.support.arrays import Ints
from hakg.training.factor_models import distinct_rows


class HANSettings(TrainingSettings):
    feature_size: int = Field(64, ge=1, le=4096)
    heads: int = Field(8, ge=1, le=256)
    head_size: int = Field(8, ge=1, le=4096)
    semantic_size: int = Field(128, ge=1, le=4096)
    neighbours: int = Field(16, ge=1, le=1000)  # at most, for each node and meta-path
    attribute_types: int = Field(3, ge=0, le=32)
    dropout: float = Field(0.6, ge=0, lt=1)
    learning_rate: float = Field(0.005, gt=0)
    batch_size: int = Field(8192, ge=1)


class Side(nn.Module):
    """Embeds the users, or the items."""

    neighbours: Tensor  # meta-paths x nodes x slots, the node itself first, padded with -1

    def __init__(self, neighbours: Ints, settings: HANSettings) -> None:
        super().__init__()
        metapaths, n_nodes, _ = neighbours.shape
        size, self.heads = settings.heads * settings.head_size, settings.heads
        self.register_buffer("neighbours", torch.from_numpy(neighbours), persistent=False)
        self.features = nn.Embedding(n_nodes, settings.feature_size)
        self.projection = nn.Linear(settings.feature_size, size, bias=False)
        self.attention = nn.ParameterList(torch.empty(2 * settings.heads, settings.head_size) for _ in range(metapaths))
        self.semantic = nn.Sequential(
            nn.Linear(size, settings.semantic_size), nn.Tanh(), nn.Linear(settings.semantic_size, 1, bias=False)
        )
        self.dropout = Dropout(settings.dropout)
        xavier(self)

    def forward(self, nodes: Tensor) -> Tensor:
        """Meta-paths are weighed by their mean importance over these nodes."""
        slots = self.neighbours[:, nodes]
        needed = torch.zeros(len(self.features.weight) + 1, dtype=torch.bool, device=nodes.device)
        needed[slots] = True
        needed[-1] = False
        place = needed.cumsum(0) - 1
        projected = self.projection(self.dropout(gather(self.features.weight, needed.nonzero().view(-1))))
        by_head = projected.view(len(projected), self.heads, -1).transpose(0, 1).contiguous()  # heads x needed x size
        views = torch.stack([self._attend(by_head, place, *each) for each in zip(slots, self.attention, strict=True)])
        return (self.semantic(views).mean(1, keepdim=True).softmax(0) * views).sum(0)

    def _attend(self, by_head: Tensor, place: Tensor, slots: Tensor, attention: Tensor) -> Tensor:
        present = slots >= 0
        links = Links(functional.pad(present.sum(1).cumsum(0), (1, 0)), place[slots[present]], by_head.shape[1])
        as_self, as_neighbour = torch.einsum("hnd,khd->knh", by_head, attention.view(2, self.heads, -1))
        logits = gather(as_self, place[slots[:, 0]][links.targets]) + gather(as_neighbour, links.sources)
        weights = self.dropout(links.softmax(functional.leaky_relu(logits, 0.2)))  # links x heads
        summed = [links.weighted_sum(*head) for head in zip(by_head, weights.T.contiguous(), strict=True)]
        return functional.elu(torch.cat(summed, 1))


class HAN(FactorRecommender):
    """Wang et al., "Heterogeneous Graph Attention Network", WWW 2019, adapted as the HAKG paper does.

    Users and items are embedded apart, from learned features, and scored by dot product under the log loss. A node
    with many neighbours keeps a seeded sample. In training, meta-paths are weighed over the batch's nodes.
    """

    name = "han"
    role = "baseline"
    uses_graph = True
    objective = "pointwise"
    Settings = HANSettings
    settings: HANSettings
    grid = {"learning_rate": Range(1e-3, 3e-2, log=True), "l2": Range(1e-8, 1e-3, log=True), "dropout": Range(0.0, 0.6)}

    def build(self, train: Train) -> nn.Module:
        graph, settings, rng = train.graph, self.settings, np.random.default_rng(train.seed)
        kinds = best_covered_types(graph, settings.attribute_types)
        sides = []
        for own, other in ((USER, ITEM), (ITEM, USER)):
            metapaths: list[MetaPath] = [(own, other, own)]
            metapaths += [(ITEM, kind, ITEM) if own == ITEM else (USER, ITEM, kind, ITEM, USER) for kind in kinds]
            metapaths += [(own, own)] * bool(graph.adjacency(own, own).nnz)
            neighbours = [sample_neighbours(graph, metapath, settings.neighbours, rng) for metapath in metapaths]
            sides.append(Side(np.stack(neighbours), settings))
        return nn.ModuleList(sides)

    def factors(self) -> tuple[Tensor, Tensor]:
        users, items = (side(self.tensor(np.arange(len(side.features.weight)))) for side in self.network)
        return users, items

    def loss(self, batch: Batch) -> Tensor:
        users, items, rows = distinct_rows(batch)
        user, item = gather(self.network[0](users), rows.users), gather(self.network[1](items), rows.items)
        return self.loss_of_scores((user * item).sum(1))

    def weight_decay(self) -> float:
        return self.settings.l2

    def node_embeddings(self) -> list[tuple[Tensor, int]]:
        return [(self.network[0].features.weight, 0), (self.network[1].features.weight, self.train.graph.item_offset)]


def sample_neighbours(graph: Graph, metapath: MetaPath, most: int, rng: np.random.Generator) -> Ints:
    """For each node of the first type: itself, then the nodes that walks along the meta-path reach most often."""
    own, matrices = np.flatnonzero(graph.node_types == metapath[0]), steps(graph, metapath)
    blocks = []
    for origins in np.array_split(own[:, None], -(-len(own) * most // 250_000)):
        nodes = np.repeat(origins, 8 * most, axis=1)
        for matrix in matrices:  # node -1 has no links, so a walk that is stuck stays stuck
            degrees = np.append(np.diff(matrix.indptr), 0)[nodes]
            links = matrix.indptr[nodes] + (rng.random(nodes.shape) * degrees).astype(np.int64)
            nodes = np.where(degrees > 0, matrix.indices[np.minimum(links, matrix.nnz - 1)], -1)
        nodes = np.sort(np.where(nodes == origins, -1, nodes), axis=1)
        first = (np.diff(nodes, axis=1, prepend=-2) != 0).ravel()
        visits = np.zeros(nodes.size)
        visits[first] = np.diff(np.flatnonzero(first), append=nodes.size) + rng.random(first.sum())
        visits = visits.reshape(nodes.shape) * (nodes >= 0)
        best = np.argsort(-visits, axis=1)[:, :most]
        kept = np.where(np.take_along_axis(visits, best, 1) > 0, np.take_along_axis(nodes, best, 1) - own[0], -1)
        blocks.append(np.hstack([origins - own[0], kept]))
    return np.vstack(blocks)
