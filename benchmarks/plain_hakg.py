"""HAKG written the plain DGL way: one dgl.graph a pair, batched, with the formulas applied link by link.

It is the tests' oracle and the benchmark's baseline. It borrows the fast network's weights and none of its code.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hakg.data.graph import Graph
from hakg.ops.graph_ops import import_dgl
from hakg.support.arrays import Ints

dgl = import_dgl()


def subgraph(graph: Graph, user: int, item: int, links: Ints) -> Any:
    """The union of some links of the joint graph, in both directions. Node 0 is the user and node 1 the item."""
    heads, relations, tails = (column[links].tolist() for column in (graph.heads, graph.relations, graph.tails))
    local = {node: k for k, node in enumerate(dict.fromkeys([user, graph.item_offset + item, *heads, *tails]))}
    forward = {(local[t], local[h], r) for h, r, t in zip(heads, relations, tails, strict=True)}
    edges = forward | {(receiver, sender, r ^ 1) for sender, receiver, r in forward}
    senders, receivers, relation = torch.tensor(sorted(edges), dtype=torch.int64).reshape(-1, 3).T.contiguous()
    result = dgl.graph((senders, receivers), num_nodes=len(local))
    result.ndata["entity"], result.edata["relation"] = torch.tensor(list(local)), relation
    return result


def batch_of(graph: Graph, users: Ints, items: Ints, paths: Ints) -> Any:
    return dgl.batch([subgraph(graph, u, i, p[p >= 0]) for u, i, p in zip(users, items, paths, strict=True)])


def random_walk_links(whole: Any, user: int, target: int, wanted: int, length: int, most: int = 1_000_000) -> Ints:
    """The links of the first simple walks that reach the target node, by DGL's blind walks."""
    kept: list[Ints] = []
    for _ in range(most // 10_000):
        nodes, links, _ = dgl.sampling.random_walk(whole, torch.full((10_000,), user), length=length, return_eids=True)
        for walk, end in np.argwhere(nodes.numpy() == target):
            if end > 1 and len(set(nodes[walk, : end + 1].tolist())) == end + 1:
                kept.append(links[walk, :end].numpy())
        if len(kept) >= wanted:
            break
    return np.concatenate([np.zeros(0, np.int64), *kept[:wanted]])


def logits(network: Any, batch: Any) -> Tensor:
    settings, batch = network.settings, batch.local_var()
    entities = batch.ndata["entity"]
    rows = network.entity(entities)
    inputs = torch.cat([rows, network.kind(network.node_types[entities])], 1) if settings.types else rows
    states = network.initial(inputs).relu()
    if settings.relations:
        batch.edata["r"] = network.relation(batch.edata["relation"])
    for layer in network.layers:
        states = _propagate(layer, settings, batch, states)
    users = batch.batch_num_nodes().cumsum(0) - batch.batch_num_nodes()
    ends = states if settings.ends == "propagated" else rows
    summary = _read_out(network.readout, settings, batch, states)
    return network.predict(torch.cat([ends[users], summary, ends[users + 1]], 1)).squeeze(1)


def _propagate(layer: Any, settings: Any, batch: Any, states: Tensor) -> Tensor:
    def message(edges: Any) -> dict[str, Tensor]:
        inputs = torch.cat([edges.src["h"], edges.data["r"]], 1) if settings.relations else edges.src["h"]
        sent = layer.message(inputs).relu()
        return {"m": sent, "e": functional.leaky_relu(layer.attention(torch.cat([edges.dst["h"], sent], 1)), 0.2)}

    batch.ndata["h"] = states
    batch.apply_edges(message)
    batch.edata["weighted"] = dgl.ops.edge_softmax(batch, batch.edata["e"]) * batch.edata["m"]
    batch.update_all(dgl.function.copy_e("weighted", "x"), dgl.function.sum("x", "a"))
    received = batch.ndata["a"]
    return layer.update(received, states) if settings.update == "gated" else (layer.update(states) + received).relu()


def _read_out(readout: Any, settings: Any, batch: Any, states: Tensor) -> Tensor:
    batch.ndata["h"] = states
    if not settings.self_attention:
        return dgl.mean_nodes(batch, "h")
    batch.ndata["logit"] = readout.heads(readout.hidden(states).tanh())
    batch.ndata["views"] = dgl.softmax_nodes(batch, "logit")[:, :, None] * states[:, None, :]
    views = dgl.sum_nodes(batch, "views")  # pairs x heads x size
    if settings.pooling == "attention":
        return (readout.pool(views).softmax(1) * views).sum(1)
    return views.mean(1) if settings.pooling == "mean" else views.amax(1)
