"""HAKG's layers: propagation within a subgraph (Eq. 2) and the readout of its entities (Eq. 7 and 8).

A linear map of a concatenation is split into a map of each part, so that no part is transformed once per link.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hakg.model.gru import gru
from hakg.model.messages import compose
from hakg.model.settings import HAKGSettings
from hakg.ops.graph_ops import Links, gather

ATTENTION_SLOPE = 0.2


class Messages(NamedTuple):
    """Who says what to whom in one layer."""

    links: Links  # from messages to nodes
    senders: Tensor  # message -> row of the incoming states
    relations: Tensor
    node_rows: Tensor | None  # node -> row of the incoming states; None if they are one to one


class Propagation(nn.Module):
    def __init__(self, settings: HAKGSettings) -> None:
        super().__init__()
        size = self.size = settings.entity_size
        self.message = nn.Linear(size + settings.relation_size * settings.relations, size)
        self.attention = nn.Linear(2 * size, 1, bias=False)
        self.update = nn.GRUCell(size, size) if settings.update == "gated" else nn.Linear(size, size, bias=False)

    def forward(self, states: Tensor, relations: Tensor | None, messages: Messages) -> Tensor:
        links, rows = messages.links, messages.node_rows
        by_sender = functional.linear(states, self.message.weight[:, : self.size])
        if relations is None:
            by_relation, kinds = self.message.bias[None], torch.zeros_like(messages.relations)
        else:
            by_relation = functional.linear(relations, self.message.weight[:, self.size :], self.message.bias)
            kinds = messages.relations
        for_receiver, for_message = self.attention.weight.view(2, -1)
        sent, appeal = compose(by_sender, messages.senders, by_relation, kinds, for_message)  # messages x size

        receivers = links.targets if rows is None else rows.index_select(0, links.targets)
        logits = (states @ for_receiver).index_select(0, receivers) + appeal.index_select(0, links.sources)
        weights = links.softmax(functional.leaky_relu(logits, ATTENTION_SLOPE)[:, None]).view(-1)

        if isinstance(self.update, nn.GRUCell):
            return self._gate(self.update, states, sent, weights, messages)
        received = links.weighted_sum(sent, weights)  # nodes x size
        if rows is None:
            return received.addmm_(states, self.update.weight.T).relu_()
        return received.add_(gather(self.update(states), rows)).relu_()

    @staticmethod
    def _gate(cell: nn.GRUCell, states: Tensor, sent: Tensor, weights: Tensor, messages: Messages) -> Tensor:
        if 3 * len(sent) > 2 * messages.links.n_targets:
            from_input = functional.linear(messages.links.weighted_sum(sent, weights), cell.weight_ih)
        else:  # with far fewer messages than nodes, it is cheaper to transform before summing
            from_input = messages.links.weighted_sum(functional.linear(sent, cell.weight_ih), weights)
        from_state = functional.linear(states, cell.weight_hh, cell.bias_hh)
        return gru(from_input.add_(cell.bias_ih), from_state, states, messages.node_rows)


class Readout(nn.Module):
    def __init__(self, settings: HAKGSettings) -> None:
        super().__init__()
        self.pooling = settings.pooling if settings.self_attention else None
        if settings.self_attention:
            self.hidden = nn.Linear(settings.entity_size, settings.attention_size, bias=False)
            self.heads = nn.Linear(settings.attention_size, settings.heads, bias=False)
        if self.pooling == "attention":
            self.pool = nn.Linear(settings.entity_size, 1, bias=False)

    def forward(self, states: Tensor, members: Links) -> Tensor:
        """Nodes x size in, pairs x size out; `members` links each node to its pair."""
        if self.pooling is None:
            return members.weighted_sum(states, 1 / members.starts.diff()[members.targets].to(states.dtype))
        # tanh(x) = 2 sigmoid(2x) - 1. The sigmoid is faster, and the softmax ignores the constant.
        hidden = functional.linear(states, 2 * self.hidden.weight).sigmoid_()
        weights = members.softmax(functional.linear(hidden, 2 * self.heads.weight))  # nodes x heads
        if self.pooling == "mean":
            return members.weighted_sum(states, weights.mean(1))
        views = torch.stack([members.weighted_sum(states, head) for head in weights.unbind(1)], 1)
        return views.amax(1) if self.pooling == "max" else (self.pool(views).softmax(1) * views).sum(1)
