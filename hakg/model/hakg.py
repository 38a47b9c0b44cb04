"""HAKG as a Recommender, with the paper's experiments as its declarations."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from hakg.model.network import FusedNetwork
from hakg.model.settings import HAKGSettings
from hakg.paths.sampler import PathSampler
from hakg.paths.subgraphs import Subgraphs, assemble, padded
from hakg.protocol.recommender import Reason, Train
from hakg.protocol.settings import Range
from hakg.support.arrays import Ints
from hakg.support.errors import HakgError
from hakg.training.path_models import PathRecommender
from hakg.training.torch_models import Batch, TorchRecommender

SIZES = [16, 32, 64, 128, 256]


class HAKG(PathRecommender):
    """Hierarchical attentive knowledge graph embedding (Sha, Sun and Zhang 2021, arXiv 1910.08288).

    A reconstruction: the neighbour weights, the update rule and the widths of the MLP are not from the paper.
    """

    name = "hakg"
    role = "proposed"
    fixed_shapes = True
    Settings = HAKGSettings
    settings: HAKGSettings

    grid = {
        "learning_rate": Range(5e-4, 2e-2, log=True),
        "l2": Range(1e-8, 1e-2, log=True),
        "warm_scale": Range(0.05, 1.0, log=True),
    }
    tuned_apart = [{"subgraph": False}, {"dot_product": True}, *({"entity_size": size} for size in SIZES)]
    ablations = {
        "-t": {"types": False},
        "-r": {"relations": False},
        "-a": {"self_attention": False},
        "max": {"pooling": "max"},
        "att": {"pooling": "attention"},
        "-g": {"subgraph": False},
        "+dot (ours)": {"dot_product": True},
        # A profile uses one rule, and a variant that changes nothing is left out.
        "gated": {"update": "gated"},
        "plain": {"update": "plain"},
    }
    sweeps = {
        "paths": {"paths": [5, 10, 15, 20, 25, 30]},
        "layers": {"layers": [1, 2, 3, 4]},
        "heads": {"heads": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]},
        "sizes": {"entity_size": SIZES, "type_size": SIZES},
    }

    def build(self, train: Train) -> nn.Module:
        self.sampler = PathSampler(train.graph, self.settings.paths, self.settings.path_length)
        self.log.engine = self.settings.engine
        if self.settings.engine == "fused":
            return FusedNetwork(train.graph, self.settings)
        if train.device != "cpu":
            raise HakgError("engine=dgl needs DEVICE=cpu, as the DGL that imports beside torch has no CUDA kernels.")
        from hakg.model.in_dgl import DGLNetwork

        return DGLNetwork(train.graph, self.settings)

    def explain(self, user: int, item: int) -> list[Reason] | None:
        return super().explain(user, item) if self.settings.subgraph else []

    def attention(self, user: int, item: int) -> dict[int, float]:
        """Eq. 7's weight on each node of the pair's subgraph, averaged over the heads."""
        if not (self.settings.subgraph and self.settings.self_attention):
            return {}
        ends, paths, network = (np.array([user]), np.array([item])), self.paths_of(user, item)[None], self.network
        subgraph = assemble(self.train.graph, *ends, paths)
        with torch.no_grad():
            states = network.states(self.collate(*ends, paths))[: len(subgraph.node_entities)]
            weights = network.readout.heads(network.readout.hidden(states).tanh()).softmax(0).mean(1)
        return dict(zip(subgraph.entities[subgraph.node_entities].tolist(), weights.tolist(), strict=True))

    def batches(self, users: Ints, items: Ints, size: int, epoch: int) -> Iterator[Batch]:
        owner = PathRecommender if self.settings.subgraph else TorchRecommender
        return owner.batches(self, users, items, size, epoch)

    def collate(self, users: Ints, items: Ints, paths: Ints) -> Any:
        subgraphs = assemble(self.train.graph, users, items, paths)
        if self.settings.cuda_graphs and self.train.device != "cpu":  # few shapes make few CUDA graphs
            return Subgraphs._make(map(self.tensor, padded(subgraphs)))
        if self.settings.engine == "fused":
            return subgraphs
        from hakg.model.in_dgl import batched

        return batched(subgraphs)
