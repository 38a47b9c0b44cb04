"""HAKG's definition, on batched DGL graphs. `engine=dgl` runs it, and the fused engine must agree with it."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hakg.model.weights import ATTENTION_SLOPE, Weights
from hakg.ops.dgl_graphs import require_dgl
from hakg.paths.subgraphs import Subgraphs

dgl = require_dgl()


def batched(subgraphs: Subgraphs) -> Any:
    """What dgl.batch makes of one graph a pair, without building those."""
    pair_starts, entities, node_entities, link_starts, senders, relations = map(torch.from_numpy, subgraphs)
    graph = dgl.graph((senders, torch.repeat_interleave(link_starts.diff())), num_nodes=len(node_entities))
    graph.set_batch_num_nodes(pair_starts.diff())
    graph.set_batch_num_edges(link_starts[pair_starts].diff())
    graph.ndata["entity"], graph.edata["relation"] = entities[node_entities], relations
    return graph


class DGLNetwork(Weights):
    def forward(self, users: Tensor, items: Tensor, graph: Any) -> Tensor:
        if graph is None:  # the ablation -g
            own = self.entity(torch.stack([users, items + self.item_offset], 1))
            return self.logits(own.flatten(1), own)
        entities = graph.ndata["entity"]
        e = self.entity(entities)  # nodes x size
        h = self.initial(
            e if self.kind is None else torch.cat([e, self.kind(self.node_types[entities])], 1)
        ).relu()  # Eq. 1
        for layer in self.layers:
            h = self.propagate(layer, graph, h)
        first = graph.batch_num_nodes().cumsum(0) - graph.batch_num_nodes()  # each pair's user; its item is next
        ends = torch.stack([first, first + 1], 1)
        user, item = (h if self.settings.ends == "propagated" else e)[ends].unbind(1)
        return self.logits(torch.cat([user, self.read_out(graph, h), item], 1), e[ends])  # Eq. 9

    def propagate(self, layer: Any, graph: Any, h: Tensor) -> Tensor:
        """Eq. 2. Nodes and relations are projected before they meet on the edges, as in DGL's own GATConv."""
        by_node = functional.linear(h, layer.message.weight[:, : h.shape[1]])
        by_relation = functional.embedding(graph.edata["relation"], layer.by_relation(self.relation, self.n_relations))
        m = dgl.ops.u_add_e(graph, by_node, by_relation).relu()  # edges x size
        for_receiver, for_message = layer.attention.weight.view(2, -1, 1)
        logits = functional.leaky_relu(dgl.ops.e_add_v(graph, m @ for_message, h @ for_receiver), ATTENTION_SLOPE)
        a = dgl.ops.copy_e_sum(graph, dgl.ops.edge_softmax(graph, logits) * m)  # nodes x size
        return layer.update(a, h) if self.settings.update == "gated" else (layer.update(h) + a).relu()

    def read_out(self, graph: Any, h: Tensor) -> Tensor:
        """Eq. 7 and 8: pairs x size."""
        sizes, readout = graph.batch_num_nodes(), self.readout
        if not self.settings.self_attention:
            return dgl.ops.segment_reduce(sizes, h, "mean")
        weights = dgl.ops.segment_softmax(sizes, readout.heads(readout.hidden(h).tanh()))  # nodes x heads
        if self.settings.pooling == "mean":  # the mean of the rows of AH is the mean row of A, times H
            return dgl.ops.segment_reduce(sizes, weights.mean(1, keepdim=True) * h)
        views = dgl.ops.segment_reduce(sizes, weights[:, :, None] * h[:, None])  # pairs x heads x size
        return views.amax(1) if self.settings.pooling == "max" else (readout.pool(views).softmax(1) * views).sum(1)
