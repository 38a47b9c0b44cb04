"""KGCN's neighbour table and sum aggregator, which KGNN-LS shares, without Python loops or a vector for each link."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from baselines._link_samples import sample_links
from hakg.ops.graph_ops import Links


class Convolution:
    """Replaces methods of RecBole's classes. An item's tree is flat, level by level: node j's children follow jK."""

    def construct_adj(self: Any, graph: sparse.coo_matrix) -> tuple[Tensor, Tensor]:
        """Links count in both directions. An entity with none is its own neighbour, by relation 0."""
        heads, tails = np.append(graph.row, graph.col), np.concatenate([graph.col, graph.row, [0]])
        own = np.arange(self.n_entities + 1)
        places = sample_links(heads, self.n_entities, own, own[:-1], self.neighbor_sample_size)
        relations = np.concatenate([graph.data, graph.data, [0]])[places]
        return torch.from_numpy(np.where(places < 0, own[:-1, None], tails[places])), torch.from_numpy(relations)

    def link_weights(self: Any, users: Tensor, relations: list[Tensor]) -> Tensor:
        """Pairs x inner nodes x K."""
        size = self.neighbor_sample_size
        liking = (users @ self.relation_embedding.weight.T / self.embedding_size).gather(1, torch.cat(relations, 1))
        # A softmax over a short last axis is slow.
        return liking.view(-1, size).T.contiguous().softmax(0).T.reshape(len(users), -1, size) / size

    def aggregate(self: Any, users: Tensor, entities: list[Tensor], relations: list[Tensor]) -> Tensor:
        weights, tree = self.link_weights(users, relations), torch.cat(entities, 1)
        pairs, inner, size = weights.shape
        sources = torch.cat([tree[:, :inner, None], tree[:, 1:].view_as(weights)], 2).view(-1)
        links = Links(torch.arange(0, len(sources) + 1, size + 1, device=tree.device), sources, self.n_entities)
        shares = torch.cat([weights.new_ones(pairs, inner, 1), weights], 2).view(-1)
        sums = links.weighted_sum(self.entity_embedding.weight, shares).view(pairs, inner, -1)
        for layer in self.linear_layers[:-1]:
            states, inner = layer(sums).relu(), (inner - 1) // size
            around = states[:, 1:].view(pairs, inner, size, -1)
            sums = states[:, :inner] + (weights[:, :inner, :, None] * around).sum(2)
        return self.linear_layers[-1](sums[:, 0]).tanh()
