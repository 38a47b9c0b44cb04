"""RKGE: a gated recurrent network reads the entities of each short path."""

from typing import Literal

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from baselines._rkge_cell import step
from hakg import Graph, Range, Train, TrainingSettings
from hakg.ops.graph_ops import distinct, gather
from hakg.ops.modules import xavier
from hakg.ops.transfer import on_device
from hakg.paths.sampler import PathSampler
from hakg.support.arrays import Ints
from hakg.training.path_models import PathRecommender


class RKGESettings(TrainingSettings):
    entity_size: int = Field(32, ge=1, le=4096)
    hidden_size: int = Field(64, ge=1, le=4096)
    paths: int = Field(5, ge=1, le=1000)
    path_length: int = Field(3, ge=2, le=12)
    pooling: Literal["mean", "max"] = "mean"  # of the paths' last states. The authors' release takes the maximum
    batch_size: int = Field(512, ge=1)
    learning_rate: float = Field(0.005, gt=0)


class RKGENetwork(nn.Module):
    """At each entity e: a = σ(w·[h ; e]), and h ← (1 - a) h + a tanh(W h + H e + b)."""

    def __init__(self, graph: Graph, settings: RKGESettings) -> None:
        super().__init__()
        self.pooling = settings.pooling
        self.entity = nn.Embedding(graph.n_nodes, settings.entity_size)
        self.from_entity = nn.Linear(settings.entity_size, settings.hidden_size + 1)  # the last output is the gate's
        self.from_state = nn.Linear(settings.hidden_size, settings.hidden_size + 1, bias=False)
        self.output = nn.Linear(settings.hidden_size, 1)
        xavier(self)

    def forward(self, users: Tensor, items: Tensor, context: tuple[Ints, Ints, np.ndarray]) -> Tensor:
        entities, places, present = (on_device(array, users.device) for array in context)
        inputs = self.from_entity(gather(self.entity.weight, entities))
        # Every path of a pair starts at its user, so that step is taken once.
        candidate, gate = gather(inputs, places[0, :, 0]).tensor_split([-1], 1)
        first, n_paths = gate.sigmoid() * candidate.tanh(), places.shape[2]  # pairs x hidden
        state, recurrent = (each.repeat_interleave(n_paths, 0) for each in (first, self.from_state(first)))
        for depth in range(1, len(places)):
            recurrent = recurrent if depth == 1 else self.from_state(state)
            state = step(inputs, places[depth].flatten(), recurrent, state, present[depth].flatten())
        if self.pooling == "max":  # states lie within ±1, and a pair with no path gets zeros, as under the mean
            found = present[1][:, :, None]
            return self.output(state.unflatten(0, found.shape[:2]).where(found, -1).amax(1) * found[:, 0]).squeeze(1)
        shares = present[1] / present[1].sum(1, keepdim=True).clamp_min(1)
        return ((state @ self.output.weight[0]).view_as(shares) * shares).sum(1) + self.output.bias


class RKGE(PathRecommender):
    """Sun et al., "Recurrent Knowledge Graph Embedding for Effective Recommendation", RecSys 2018.

    The gate's form is reconstructed. Scores come from the paths, where the authors' release ranks by dot product.
    """

    name = "rkge"
    role = "baseline"
    Settings = RKGESettings
    settings: RKGESettings
    scoring_batch = 1024
    grid = {"learning_rate": Range(1e-3, 2e-2, log=True), "l2": Range(1e-8, 1e-4, log=True), "pooling": ["mean", "max"]}

    def build(self, train: Train) -> nn.Module:
        self.sampler = PathSampler(train.graph, self.settings.paths, self.settings.path_length)
        return RKGENetwork(train.graph, self.settings)

    def collate(self, users: Ints, items: Ints, paths: Ints) -> tuple[Ints, Ints, np.ndarray]:
        """The distinct entities, then steps x pairs x paths: places among them, and whether the step exists."""
        links, starts = paths.transpose(2, 0, 1), np.broadcast_to(users[:, None], (1, *paths.shape[:2]))
        nodes = np.concatenate([starts, self.train.graph.tails[links]])
        entities, places = distinct(nodes, self.train.graph.n_nodes)
        return entities, places, np.concatenate([links[:1], links]) >= 0
