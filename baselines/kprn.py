"""KPRN: an LSTM reads each path, and the paths' scores are pooled softly."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from baselines._kprn_lstm import lstm
from baselines._kprn_prefixes import PrefixTree, prefix_tree
from hakg import Graph, Range, Train, TrainingSettings
from hakg.ops.graph_ops import gather
from hakg.ops.modules import mlp, xavier
from hakg.ops.transfer import on_device
from hakg.paths.sampler import PathSampler
from hakg.support.arrays import Ints
from hakg.training.path_models import PathRecommender


class KPRNSettings(TrainingSettings):
    entity_size: int = Field(64, ge=1, le=4096)
    type_size: int = Field(32, ge=1, le=4096)
    relation_size: int = Field(32, ge=1, le=4096)
    hidden_size: int = Field(256, ge=2, le=4096)
    temperature: float = Field(1.0, gt=0)  # the paper's γ
    paths: int = Field(15, ge=1, le=1000)
    path_length: int = Field(6, ge=2, le=12)
    negatives: int = Field(4, ge=1, le=1000)
    batch_size: int = Field(256, ge=1)
    l2: float = Field(1e-5, ge=0)


class KPRNNetwork(nn.Module):
    node_types: Tensor

    def __init__(self, graph: Graph, settings: KPRNSettings) -> None:
        super().__init__()
        self.temperature, hidden = settings.temperature, settings.hidden_size
        self.register_buffer("node_types", torch.from_numpy(graph.node_types).long(), persistent=False)
        self.entity = nn.Embedding(graph.n_nodes, settings.entity_size)
        self.kind = nn.Embedding(graph.n_types, settings.type_size)
        self.relation = nn.Embedding(graph.n_relations + 1, settings.relation_size)  # the last marks a path's end
        self.reader = nn.LSTM(
            settings.entity_size + settings.type_size + settings.relation_size, hidden, batch_first=True
        )
        self.path_score = mlp(hidden, hidden // 2, 1)
        self.no_path = nn.Parameter(torch.zeros(1))
        xavier(self)
        self.reader.get_parameter("bias_ih_l0").data[hidden : 2 * hidden] = 1  # start by remembering the user

    def forward(self, users: Tensor, items: Tensor, tree: PrefixTree) -> Tensor:
        ends = on_device(tree.ends, users.device)
        scores = self.path_score(self._read(tree)).view(-1) / self.temperature
        # One stand-in path for a pair that has none keeps its score finite.
        padded = torch.cat([scores, self.no_path, scores.new_full((1,), -torch.inf)])
        slots = torch.where(ends >= 0, ends, len(scores) + (torch.arange(ends.shape[1], device=ends.device) > 0))
        return gather(padded[:, None], slots).squeeze(2).logsumexp(1)

    def _read(self, tree: PrefixTree) -> Tensor:
        """The LSTM's last output on every distinct path."""
        to_gates, recurrent, bias, other_bias = self.reader.all_weights[0]
        size, device = recurrent.shape[1], recurrent.device
        from_state, memory = recurrent.new_zeros(1, 4 * size), recurrent.new_zeros(1, size)
        if not tree.levels:
            return memory[:0]
        entities, relations = (
            on_device(np.concatenate([level[field] for level in tree.levels]), device) for field in (0, 1)
        )
        tables = (self.entity, entities), (self.kind, self.node_types[entities]), (self.relation, relations)
        steps = torch.cat([gather(table.weight, rows) for table, rows in tables], 1)
        ended = []
        for level, own in zip(tree.levels, steps.split([len(level.entities) for level in tree.levels]), strict=True):
            inputs, parents = (on_device(rows, device) for rows in (level.inputs, level.parents))
            output, memory = lstm(
                functional.linear(own, to_gates, bias + other_bias), inputs, from_state, memory, parents
            )
            going_on, finished = output.split([level.going_on, len(output) - level.going_on])
            from_state, memory = functional.linear(going_on, recurrent), memory[: level.going_on]
            ended.append(finished)
        return torch.cat(ended)


class KPRN(PathRecommender):
    """Wang et al., "Explainable Reasoning over Knowledge Graphs for Recommendation", AAAI 2019.

    Reads HAKG's sampled paths where the paper extracts all of them. A pair with no path gets one learned score.
    """

    name = "kprn"
    role = "baseline"
    Settings = KPRNSettings
    settings: KPRNSettings
    scoring_batch = 256
    grid = {"learning_rate": Range(1e-3, 2e-2, log=True), "l2": Range(1e-8, 1e-4, log=True)}

    def build(self, train: Train) -> nn.Module:
        self.sampler = PathSampler(train.graph, self.settings.paths, self.settings.path_length)
        return KPRNNetwork(train.graph, self.settings)

    def collate(self, users: Ints, items: Ints, paths: Ints) -> PrefixTree:
        return prefix_tree(self.train.graph, users, paths)
