"""KGAT: attentive propagation over the whole joint graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from recbole.model import knowledge_aware_recommender
from torch import Tensor, nn
from torch.nn import functional

from baselines._kgat_aggregator import aggregate
from baselines.bridge import RecBoleRecommender
from baselines.bridge.transr import Triples, TripleSampler, project
from hakg import Batch, FactorRecommender, Range, Train, TrainingSettings
from hakg.ops.graph_ops import Links, gather, group, row_dots
from hakg.training.factor_models import distinct_rows


class _Network(knowledge_aware_recommender.KGAT):
    def init_graph(self) -> None:
        """RecBole's passes arguments that DGL has dropped. The adapter keeps the attention weights."""


class KGAT(FactorRecommender, RecBoleRecommender):
    """Wang et al., "KGAT: Knowledge Graph Attention Network for Recommendation", KDD 2019.

    RecBole's class with the paper's bi-interaction aggregator, mended to follow the paper: inverse links, TransR over
    the joint graph with users and interactions, a squared L2 penalty, and one attention weight for each of two
    parallel links. Its pre-training with BPRMF is replaced by the optional warm start.
    """

    name = "kgat"
    role = "baseline"
    model = _Network
    grid = {
        "learning_rate": Range(1e-4, 2e-2, log=True),
        "l2": Range(1e-5, 2e-1, log=True),
        "layers": [[64], [64, 32], [64, 32, 16]],
        "mess_dropout": Range(0.0, 0.5),
    }

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        kg_embedding_size: int = Field(64, ge=1, le=1024)
        layers: tuple[PositiveInt, ...] = Field((64, 32, 16), min_length=1)
        mess_dropout: float = Field(0.1, ge=0, lt=1)
        batch_size: int = Field(2048, ge=1)
        l2: float = Field(1e-5, ge=0)

    settings: Settings

    def build(self, train: Train) -> nn.Module:
        network: Any = super().build(train)
        graph = train.graph
        self.links = Links(self.tensor(graph.indptr), self.tensor(graph.tails), graph.n_nodes)
        heads, relations, tails = self.view.joint_triples()
        self.triples = TripleSampler(heads, relations, tails, graph.n_nodes, train.device)
        # Before there is any attention, a node takes the mean of its neighbours under each relation.
        keys = graph.heads.astype(np.int64) * graph.n_relations + graph.relations
        _, bundle, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self.attention = 1 / self.tensor(sizes[bundle]).float()
        starts, order = group(network.all_rs, network.n_relations)
        self.by_relation = [
            (
                places,
                *network.all_hs[places].unique(return_inverse=True),
                *network.all_ts[places].unique(return_inverse=True),
            )
            for places in order.split(starts.diff().tolist())
        ]
        return network

    def step_triples(self) -> None:
        return None

    def propagate(self, nodes: Tensor | None = None) -> Tensor:
        """Every layer's output side by side, for some nodes or for all."""

        def chosen(table: Tensor) -> Tensor:
            return table if nodes is None else gather(table, nodes)

        states, layers = self.network._get_ego_embeddings(), self.network.aggregator_layers
        outputs = [chosen(states)]
        for layer in layers:
            last, around = layer is layers[-1], self.links.weighted_sum(states, self.attention)
            if last:  # no later layer reads the other nodes
                states, around = chosen(states), chosen(around)
            states = aggregate(layer, states, around)
            outputs.append(functional.normalize(states if last else chosen(states)))
        return torch.cat(outputs, 1)

    def factors(self) -> tuple[Tensor, Tensor]:
        return self.train.graph.users_and_items(self.propagate())

    def loss(self, batch: Batch) -> Tensor:
        users, items, renumbered = distinct_rows(batch)
        vectors = self.propagate(torch.cat([users, items + self.network.n_users]))
        return self.ranking_loss(vectors[: len(users)], vectors[len(users) :], renumbered, self.settings.l2)

    def extra_losses(self, rng: np.random.Generator, share: float) -> Iterator[Tensor]:
        rows, size = rng.permutation(len(self.triples))[: round(share * len(self.triples))], self.settings.batch_size
        for first in range(0, len(rows), size):
            yield self.triple_loss(self.triples.take(rows[first : first + size], rng))

    def triple_loss(self, triples: Triples) -> Tensor:
        network = self.network
        projected = project(
            gather(network._get_ego_embeddings(), triples.nodes), network.trans_w.weight, triples.counts
        )
        relation = network.relation_embedding(triples.relations)
        head, tail, corrupted = projected.unbind(1)
        margin = ((2 * (head + relation) - tail - corrupted) * (corrupted - tail)).sum(1)  # of the squared distances
        penalty = (projected.view(-1).dot(projected.view(-1)) + relation.view(-1).dot(relation.view(-1))) / len(margin)
        return functional.softplus(margin).mean() + self.settings.l2 / 2 * penalty

    def refresh(self) -> None:
        network, logits = self.network, torch.empty_like(self.attention)
        states = network._get_ego_embeddings()
        for relation, (places, heads, head_rows, tails, tail_rows) in enumerate(self.by_relation):
            matrix = network.trans_w.weight[relation].view(network.embedding_size, -1)
            queries = torch.addmm(network.relation_embedding.weight[relation], states[heads], matrix).tanh_()
            logits[places] = row_dots(queries, head_rows, states[tails] @ matrix, tail_rows)
        self.attention = self.links.softmax(logits[:, None]).view(-1)
        super().refresh()
