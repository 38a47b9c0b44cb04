"""Eq. 7 and 8: from a subgraph's nodes to one vector. On the CPU, the paper's mean pooling takes one pass each way."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from hakg.model.settings import HAKGSettings
from hakg.model.weights import Readout
from hakg.ops.fusing import can_fuse, in_parts, parts, tanh
from hakg.ops.graph_ops import Links, as_arrays, gather
from hakg.support.arrays import Floats, Ints
from hakg.support.simd import LANES, accumulate, at, load, splat, store, total


def read_out(readout: Readout, settings: HAKGSettings, states: Tensor, pair_starts: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair's vector, and the states of its user and item: pairs x size, and pairs x 2 x size."""
    is_usual = settings.self_attention and settings.pooling == "mean"
    if is_usual and can_fuse(states, settings.entity_size, settings.attention_size):
        return _Fused.apply(states, readout.hidden.weight, readout.heads.weight, pair_starts)
    ends = gather(states, pair_starts[:-1, None] + torch.arange(2, device=states.device))
    members = Links(pair_starts, torch.arange(len(states), device=states.device), len(states))
    if not settings.self_attention:
        return members.weighted_sum(states, 1 / members.starts.diff()[members.targets].to(states.dtype)), ends
    weights = members.softmax(readout.heads(readout.hidden(states).tanh_()))  # nodes x heads
    if settings.pooling == "mean":
        return members.weighted_sum(states, weights.mean(1)), ends
    views = torch.stack([members.weighted_sum(states, head) for head in weights.unbind(1)], 1)
    return views.amax(1) if settings.pooling == "max" else (readout.pool(views).softmax(1) * views).sum(1), ends


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, to_hidden: Tensor, heads: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        ctx.work = states @ to_hidden.T, states.new_empty(len(states), len(heads))
        ctx.save_for_backward(to_hidden, states, heads, starts)
        summary = states.new_zeros(len(starts) - 1, states.shape[1])
        _forward(*as_arrays(*ctx.work, states, heads, starts, summary))
        return summary, states[starts[:-1, None] + torch.arange(2)]

    @staticmethod
    def backward(ctx: Any, grad: Tensor, by_ends: Tensor) -> tuple[Tensor | None, ...]:
        (to_hidden, states, heads, starts), (hidden, weights), ctx.work = ctx.saved_tensors, ctx.work, None
        by_states, by_heads = torch.empty_like(states), heads.new_zeros(parts(), *heads.shape)
        _backward(*as_arrays(hidden, weights, states, heads, starts, grad, by_ends, by_states, by_heads))
        return by_states.addmm_(hidden, to_hidden), hidden.T @ states, by_heads.sum(0), None


@in_parts
def _forward(hidden: Floats, weights: Floats, states: Floats, heads: Floats, starts: Ints, summary: Floats) -> None:
    """`hidden` gets its tanh in place, and `weights` becomes each head's, over the number of heads."""
    size, (n_heads, width) = states.shape[1], heads.shape
    for pair in prange(len(summary)):
        first, last = starts[pair], starts[pair + 1]
        for place in range(first * width, last * width, LANES):
            store(hidden, place, tanh(load(hidden, place)))
        for head in range(n_heads):
            peak, mass = np.float32(-np.inf), np.float32(0)
            for node in range(np.uint64(first), np.uint64(last)):
                dot = splat(0)
                for j in range(0, width, LANES):
                    dot = dot + load(hidden, np.int64(node) * width + j) * load(heads, head * width + j)
                weights[node, head] = logit = total(dot)
                peak = max(peak, logit)
            for node in range(np.uint64(first), np.uint64(last)):
                weights[node, head] = np.exp(weights[node, head] - peak)
                mass += weights[node, head]
            for node in range(np.uint64(first), np.uint64(last)):
                weights[node, head] *= np.float32(1 / (mass * n_heads))
        for node in range(first, last):
            weight = np.float32(0)
            for head in range(n_heads):
                weight += at(weights, node * n_heads + head)
            for j in range(0, size, LANES):
                accumulate(summary, np.int64(pair) * size + j, weight * load(states, node * size + j))


@in_parts
def _backward(
    hidden: Floats,
    weights: Floats,
    states: Floats,
    heads: Floats,
    starts: Ints,
    grad: Floats,
    by_ends: Floats,
    by_states: Floats,
    by_heads: Floats,
) -> None:
    """`hidden` is overwritten by its gradient before the tanh."""
    size, (n_heads, width), count = states.shape[1], heads.shape, len(by_heads)
    by_weight = np.empty(len(states), np.float32)
    for part in prange(count):
        means, copy = np.empty(n_heads, np.float32), np.int64(part) * heads.size
        for pair in range(part * len(grad) // count, (part + 1) * len(grad) // count):
            for head in range(n_heads):
                means[head] = 0
            for node in range(starts[pair], starts[pair + 1]):
                dot, weight = splat(0), np.float32(0)
                for j in range(0, size, LANES):
                    dot = dot + load(states, node * size + j) * load(grad, pair * size + j)
                by_weight[node] = total(dot)
                for head in range(n_heads):
                    weight += at(weights, node * n_heads + head)
                    means[head] += at(weights, node * n_heads + head) * np.float32(n_heads) * by_weight[node]
                for j in range(0, size, LANES):
                    store(by_states, node * size + j, weight * load(grad, pair * size + j))
            for j in range(0, 2 * size, LANES):
                accumulate(by_states, starts[pair] * size + j, load(by_ends, 2 * pair * size + j))
            for node in range(starts[pair], starts[pair + 1]):
                for j in range(0, width, LANES):
                    squashed, summed = load(hidden, node * width + j), splat(0)
                    for head in range(n_heads):
                        by_logit = at(weights, node * n_heads + head) * (at(by_weight, node) - at(means, head))
                        summed = summed + by_logit * load(heads, head * width + j)
                        accumulate(by_heads, copy + head * width + j, by_logit * squashed)
                    store(hidden, node * width + j, summed * (1 - squashed * squashed))
