"""HAKG from entity embeddings to a logit. docs/models.md says which formulas are reconstructed."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hakg.data.graph import Graph
from hakg.model.layers import Messages, Propagation, Readout
from hakg.model.settings import HAKGSettings
from hakg.ops.graph_ops import Links, gather
from hakg.ops.modules import mlp, xavier
from hakg.ops.transfer import on_device
from hakg.paths.subgraphs import Subgraphs


class HAKGNetwork(nn.Module):
    node_types: Tensor

    def __init__(self, graph: Graph, settings: HAKGSettings) -> None:
        super().__init__()
        self.settings, self.item_offset = settings, graph.item_offset
        size = settings.entity_size
        self.entity = nn.Embedding(graph.n_nodes, size)
        self.register_buffer("node_types", torch.from_numpy(graph.node_types).long(), persistent=False)
        if settings.subgraph:
            self.kind = nn.Embedding(graph.n_types, settings.type_size) if settings.types else None
            self.relation = nn.Embedding(graph.n_relations, settings.relation_size) if settings.relations else None
            self.initial = nn.Linear(size + settings.type_size * settings.types, size)
            self.layers = nn.ModuleList(Propagation(settings) for _ in range(settings.layers))
            self.readout = Readout(settings)
        self.predict = mlp((2 + settings.subgraph) * size, *settings.mlp, 1)
        xavier(self)

    def forward(self, users: Tensor, items: Tensor, subgraphs: Subgraphs | None) -> Tensor:
        if subgraphs is None:
            ends = gather(self.entity.weight, torch.stack([users, items + self.item_offset], 1))
            return self.predict(ends.flatten(1)).squeeze(1)
        batch: Any = Subgraphs._make(on_device(array, users.device) for array in subgraphs)
        rows = gather(self.entity.weight, batch.entities)
        states = self._initial_states(rows, self.node_types[batch.entities])
        first_links = Links(batch.link_starts, batch.link_first_messages, len(batch.first_message_entities))
        first = Messages(first_links, batch.first_message_entities, batch.first_message_relations, batch.node_entities)
        later = Messages(
            Links(batch.link_starts, batch.link_messages, len(batch.message_nodes)),
            batch.message_nodes,
            batch.message_relations,
            None,
        )
        for depth, layer in enumerate(self.layers):
            states = layer(states, None if self.relation is None else self.relation.weight, later if depth else first)
        nodes = torch.arange(len(states), device=states.device)
        summary = self.readout(states, Links(batch.pair_starts, nodes, len(nodes)))
        end_nodes = torch.stack([batch.pair_starts[:-1], batch.pair_starts[:-1] + 1])
        propagated = self.settings.ends == "propagated"
        user, item = gather(states, end_nodes) if propagated else gather(rows, batch.node_entities[end_nodes])
        return self.predict(torch.cat([user, summary, item], 1)).squeeze(1)

    def _initial_states(self, rows: Tensor, types: Tensor) -> Tensor:
        """Eq. 1, once for each distinct entity."""
        if self.kind is None:
            return self.initial(rows).relu_()
        size = rows.shape[1]
        by_type = functional.linear(self.kind.weight, self.initial.weight[:, size:], self.initial.bias)
        return torch.addmm(gather(by_type, types), rows, self.initial.weight[:, :size].T).relu_()
