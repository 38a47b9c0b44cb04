"""KPRN the plain way: torch's LSTM over packed paths. It borrows the fast network's weights and none of its code."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pack_padded_sequence

from hakg.data.graph import Graph
from hakg.support.arrays import Ints


def padded(graph: Graph, users: Ints, paths: Ints) -> tuple[Tensor, Tensor, Tensor]:
    """Pairs x paths x steps entities and relations, and each path's number of links."""
    starts = np.broadcast_to(users[:, None, None], (*paths.shape[:2], 1))
    entities = np.concatenate([starts, graph.tails[paths]], axis=2)
    relations = np.where(paths >= 0, graph.relations[paths], graph.n_relations)
    relations = np.pad(relations, ((0, 0), (0, 0), (0, 1)), constant_values=graph.n_relations)
    return torch.tensor(entities).long(), torch.tensor(relations).long(), torch.tensor((paths >= 0).sum(2))


def logits(network: Any, entities: Tensor, relations: Tensor, lengths: Tensor) -> Tensor:
    steps = torch.cat(
        [network.entity(entities), network.kind(network.node_types[entities]), network.relation(relations)], 3
    )
    found = lengths > 0
    packed = pack_padded_sequence(steps[found], lengths[found] + 1, batch_first=True, enforce_sorted=False)
    _, (last, _) = network.reader(packed)
    scores = steps.new_zeros(lengths.shape).masked_scatter(found, network.path_score(last[0]) / network.temperature)
    pooled = scores.masked_fill(lengths == 0, -1e30).logsumexp(1)
    return torch.where(lengths[:, 0] > 0, pooled, network.no_path)
