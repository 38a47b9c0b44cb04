"""HAKG's parameters, which both engines share. docs/models.md says which formulas are reconstructed."""

import torch
from torch import Tensor, nn

from hakg.data.graph import Graph
from hakg.model.settings import HAKGSettings
from hakg.ops.modules import mlp, xavier

ATTENTION_SLOPE = 0.2


class Layer(nn.Module):
    def __init__(self, settings: HAKGSettings) -> None:
        super().__init__()
        size = settings.entity_size
        self.message = nn.Linear(size + settings.relation_size * settings.relations, size)
        self.attention = nn.Linear(2 * size, 1, bias=False)
        self.update = nn.GRUCell(size, size) if settings.update == "gated" else nn.Linear(size, size, bias=False)

    def by_relation(self, relations: nn.Embedding | None, count: int) -> Tensor:
        """Eq. 2 is linear in [h ; r]. This is its second part, with the bias, for each relation."""
        if relations is None:
            return self.message.bias.expand(count, -1)
        return torch.addmm(self.message.bias, relations.weight, self.message.weight[:, len(self.message.bias) :].T)


class Readout(nn.Module):
    def __init__(self, settings: HAKGSettings) -> None:
        super().__init__()
        if settings.self_attention:
            self.hidden = nn.Linear(settings.entity_size, settings.attention_size, bias=False)
            self.heads = nn.Linear(settings.attention_size, settings.heads, bias=False)
            if settings.pooling == "attention":
                self.pool = nn.Linear(settings.entity_size, 1, bias=False)


class Weights(nn.Module):
    """An engine subclasses this and adds `forward`."""

    node_types: Tensor

    def __init__(self, graph: Graph, settings: HAKGSettings) -> None:
        super().__init__()
        self.settings, self.item_offset, self.n_relations = settings, graph.item_offset, graph.n_relations
        size = settings.entity_size
        self.entity = nn.Embedding(graph.n_nodes, size)
        self.register_buffer("node_types", torch.from_numpy(graph.node_types).long(), persistent=False)
        if settings.subgraph:
            self.kind = nn.Embedding(graph.n_types, settings.type_size) if settings.types else None
            self.relation = nn.Embedding(graph.n_relations, settings.relation_size) if settings.relations else None
            self.initial = nn.Linear(size + settings.type_size * settings.types, size)
            self.layers = nn.ModuleList(Layer(settings) for _ in range(settings.layers))
            self.readout = Readout(settings)
        self.predict = mlp((2 + settings.subgraph) * size, *settings.mlp, 1)
        xavier(self)

    def logits(self, inputs: Tensor, embeddings: Tensor) -> Tensor:
        """Eq. 9, before its sigmoid. `embeddings` are the user's and the item's own: pairs x 2 x size."""
        logits = self.predict(inputs).squeeze(1)
        if self.settings.dot_product:
            return logits + (embeddings[:, 0] * embeddings[:, 1]).sum(1) / self.settings.entity_size**0.5
        return logits
