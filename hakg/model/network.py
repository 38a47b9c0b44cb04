"""The fused engine: `in_dgl`'s formulas, with each distinct entity transformed once and no table of messages."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hakg.model.attention import attend
from hakg.model.gru import gru
from hakg.model.readout import read_out
from hakg.model.weights import Layer, Weights
from hakg.ops.graph_ops import gather
from hakg.ops.transfer import on_device
from hakg.paths.subgraphs import Subgraphs


class FusedNetwork(Weights):
    def forward(self, users: Tensor, items: Tensor, subgraphs: Subgraphs | None) -> Tensor:
        if subgraphs is None:
            ends = gather(self.entity.weight, torch.stack([users, items + self.item_offset], 1))
            return self.logits(ends.flatten(1), ends)
        batch = Subgraphs._make(on_device(array, users.device) for array in subgraphs)
        rows = gather(self.entity.weight, batch.entities)
        summary, ends = read_out(self.readout, self.settings, self.states(rows, batch), batch.pair_starts)
        own = ends
        if self.settings.ends == "embeddings" or self.settings.dot_product:
            own = gather(rows, batch.node_entities[batch.pair_starts[:-1, None] + torch.arange(2, device=rows.device)])
        ends = own if self.settings.ends == "embeddings" else ends
        return self.logits(torch.cat([ends[:, 0], summary, ends[:, 1]], 1), own)[: len(users)]  # less any padding

    def states(self, rows: Tensor, batch: Subgraphs) -> Tensor:
        """Each node's, after the last layer. `rows` are the embeddings of the batch's entities."""
        states = self._initial_states(rows, self.node_types[batch.entities])
        for depth, layer in enumerate(self.layers):  # until the first, all copies of an entity are alike
            states = self._propagate(layer, states, None if depth else batch.node_entities, batch)  # type: ignore[arg-type]
        return states

    def _initial_states(self, rows: Tensor, types: Tensor) -> Tensor:
        if self.kind is None:
            return self.initial(rows).relu_()
        size = rows.shape[1]
        by_type = functional.linear(self.kind.weight, self.initial.weight[:, size:], self.initial.bias)
        return torch.addmm(gather(by_type, types), rows, self.initial.weight[:, :size].T).relu_()

    def _propagate(self, layer: Layer, states: Tensor, rows: Tensor | None, batch: Subgraphs) -> Tensor:
        """Node k's state is states[rows[k]], or without `rows` states[k]."""
        to_message, by_relation = (
            layer.message.weight[:, : states.shape[1]],
            layer.by_relation(self.relation, self.n_relations),
        )
        query = layer.attention.weight.view(2, -1)
        if isinstance(layer.update, nn.GRUCell):
            return gru(layer.update, attend(states, to_message, by_relation, query, rows, batch), states, rows)
        return attend(states, torch.cat([to_message, layer.update.weight]), by_relation, query, rows, batch)
