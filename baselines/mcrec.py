"""MCRec: meta-path instances form a context that gates the user and the item."""

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from baselines._mcrec_instances import InstanceFinder
from baselines._mcrec_pooling import FILTER, pool
from hakg import Graph, Range, Train, TrainingSettings
from hakg.ops.graph_ops import distinct, gather
from hakg.ops.modules import Dropout, mlp, xavier
from hakg.ops.transfer import on_device
from hakg.paths.metapaths import user_item_metapaths
from hakg.support.arrays import Ints
from hakg.training.path_models import PathRecommender
from hakg.training.warm_start import node_factors

Windows = tuple[Ints, Ints, Ints]


class MCRecSettings(TrainingSettings):
    size: int = Field(128, ge=1, le=4096)
    mlp: tuple[PositiveInt, ...] = (128, 64)
    instances: int = Field(5, ge=1, le=100)
    attribute_types: int = Field(3, ge=0, le=32)
    factors: int = Field(32, ge=1, le=1024)  # the pre-trained ones that rank instances
    dropout: float = Field(0.0, ge=0, lt=1)  # of each meta-path's context. The authors' release drops 0.5 of instances
    negatives: int = Field(4, ge=1, le=1000)
    batch_size: int = Field(256, ge=1)


class MCRecNetwork(nn.Module):
    def __init__(self, graph: Graph, metapaths: int, settings: MCRecSettings) -> None:
        super().__init__()
        size, self.item_offset, self.windows_each = settings.size, graph.item_offset, 2 * settings.instances
        self.entity = nn.Embedding(graph.n_nodes, size)
        self.filters = nn.ModuleList(nn.Conv1d(size, size, FILTER) for _ in range(metapaths))
        self.dropout = Dropout(settings.dropout)
        self.attention = mlp(3 * size, size, 1)
        self.user_gate, self.item_gate = nn.Linear(2 * size, size), nn.Linear(2 * size, size)
        self.predict = mlp(3 * size, *settings.mlp, 1)
        xavier(self)
        for gate in (self.user_gate, self.item_gate):
            nn.init.ones_(gate.bias)  # start open

    def forward(self, users: Tensor, items: Tensor, windows: list[Windows]) -> Tensor:
        indices = [[on_device(array, users.device) for array in own] for own in windows]
        wanted = [users, items + self.item_offset, *(entities for entities, _, _ in indices)]
        user, item, *rows = gather(self.entity.weight, torch.cat(wanted)).split([len(each) for each in wanted])
        encoded = zip(self.filters, rows, indices, strict=True)
        contexts = torch.stack([self._encode(layer, own, *where[1:]) for layer, own, where in encoded], 1)
        contexts = self.dropout(contexts)
        ends = torch.cat([user, item], 1)[:, None].expand(-1, len(windows), -1)
        context = (self.attention(torch.cat([ends, contexts], 2)).softmax(1) * contexts).sum(1)
        user = self.user_gate(torch.cat([user, context], 1)).relu_() * user
        item = self.item_gate(torch.cat([item, context], 1)).relu_() * item
        return self.predict(torch.cat([user, context, item], 1)).squeeze(1)

    def _encode(self, layer: nn.Module, rows: Tensor, starts: Tensor, taps: Tensor) -> Tensor:
        """Convolve and max-pool. Each entity meets each tap once, and a window that is absent sums to zero."""
        weight, size = layer.get_parameter("weight"), rows.shape[1]
        by_tap = torch.addmm(
            layer.get_parameter("bias").repeat(FILTER) / FILTER, rows, weight.permute(1, 2, 0).flatten(1)
        )
        return pool(by_tap.view(-1, size), starts, taps, self.windows_each)


class MCRec(PathRecommender):
    """Hu et al., "Leveraging Meta-path based Context for Top-N Recommendation", KDD 2018.

    Instances are ranked under SVD factors where the paper uses SVDFeature, and found by a bounded best-first search
    where it uses priority walks. Paths share the user and item embeddings.
    """

    name = "mcrec"
    role = "baseline"
    Settings = MCRecSettings
    settings: MCRecSettings
    scoring_batch = 1024
    grid = {"learning_rate": Range(5e-4, 1e-2, log=True), "l2": Range(1e-8, 1e-4, log=True), "dropout": [0.0, 0.2, 0.5]}

    def build(self, train: Train) -> nn.Module:
        settings = self.settings
        metapaths = user_item_metapaths(train.graph, settings.attribute_types)
        self.finder = InstanceFinder(train.graph, metapaths, node_factors(train, settings.factors), settings.instances)
        return MCRecNetwork(train.graph, len(metapaths), settings)

    def find_paths(self, users: Ints, items: Ints, hidden: Ints, epoch: int) -> Ints:
        return self.finder.find(users, items, hidden)

    def collate(self, users: Ints, items: Ints, paths: Ints) -> list[Windows]:
        return [_windows(users, items + self.train.graph.item_offset, own) for own in paths.transpose(1, 0, 2, 3)]


def _windows(users: Ints, items: Ints, inner: Ints) -> Windows:
    """One meta-path's distinct entities, where each window's taps start, and the taps as entity x FILTER + place."""
    near, far = inner[:, :, 0], inner[:, :, 1]
    nodes = np.stack(np.broadcast_arrays(users[:, None], near, far, near, far, items[:, None]), 2).reshape(-1, FILTER)
    present = np.stack([(near >= 0) & (near != users[:, None]), near >= 0], 2).ravel()
    entities, places = distinct(nodes := nodes.compress(present, 0), nodes.max(initial=0) + 1)
    return entities, np.append(0, np.cumsum(present) * FILTER), (places * FILTER + np.arange(FILTER)).ravel()
