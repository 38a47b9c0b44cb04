"""Eq. 2's messages, their weights and their sum. On the CPU one pass does all three, and stores no message."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from hakg.model.weights import ATTENTION_SLOPE
from hakg.ops.fusing import Constant, can_fuse, constant, in_parts, joined, parts, relu
from hakg.ops.graph_ops import Links, as_arrays, gather
from hakg.paths.subgraphs import Subgraphs
from hakg.support.arrays import Floats, Ints
from hakg.support.simd import LANES, above, accumulate, at, load, splat, store, total

_SLOPE, _ONE = np.float32(ATTENTION_SLOPE), np.float32(1)


def attend(
    states: Tensor, weight: Tensor, by_relation: Tensor, query: Tensor, rows: Tensor | None, batch: Subgraphs
) -> Tensor:
    """Each node's weighted sum of messages, a. `query` has a row for the receiver and one for the message.

    `weight` maps a state to its part of a message. If it has a second half, W, the result is ReLU(Wh + a).
    """
    fused = can_fuse(states, states.shape[1])
    return (_Fused.apply if fused else portable_attend)(states, weight, by_relation, query, rows, batch)


def portable_attend(
    states: Tensor, weight: Tensor, by_relation: Tensor, query: Tensor, rows: Tensor | None, batch: Subgraphs
) -> Tensor:
    projected = functional.linear(states, torch.cat([query[:1], weight]))
    size, n_links = states.shape[1], len(batch.senders)
    own, by_sender, kept = (projected if rows is None else gather(projected, rows)).tensor_split([1, 1 + size], 1)
    links = Links(batch.link_starts, torch.arange(n_links, device=states.device), n_links)
    sent = (gather(by_sender, batch.senders) + gather(by_relation, batch.relations)).relu_()
    logits = functional.leaky_relu(gather(own, links.targets) + sent @ query[1:].T, ATTENTION_SLOPE)
    received = links.weighted_sum(sent, links.softmax(logits).view(-1))
    return (received + kept).relu_() if kept.shape[1] else received


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        by_relation: Tensor,
        query: Tensor,
        rows: Tensor | None,
        batch: Subgraphs,
    ) -> Tensor:
        ctx.shared, n_nodes = rows is not None, len(batch.node_entities)
        links = batch.pair_starts, batch.link_starts, batch.senders, batch.relations
        inputs = (
            states @ weight.T,
            states,
            by_relation,
            query,
            torch.arange(n_nodes) if rows is None else rows,
            *links,
        )
        outputs = states.new_empty(2, len(batch.senders)), states.new_empty(n_nodes, states.shape[1])
        _forward(parts(), *map(constant, weight.shape), *as_arrays(*inputs, *outputs))
        ctx.save_for_backward(weight, *inputs, *outputs)
        return outputs[1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, projected, states, by_relation, query, *_ = ctx.saved_tensors
        count = parts()
        new = states.new_zeros if ctx.shared else states.new_empty  # the kernel clears a pair's own rows as it goes
        sums = [new(count if ctx.shared else 1, *each.shape) for each in (projected, states)]
        sums += [states.new_zeros(count, *each.shape) for each in (by_relation, query)]
        _backward(count, *map(constant, weight.shape), ctx.shared, *as_arrays(*ctx.saved_tensors[1:], grad, *sums))
        by_projected, by_states, *small = map(joined, sums)
        return by_states.addmm_(by_projected, weight), by_projected.T @ states, *small, None, None


@in_parts
def _forward(
    count: int,
    wide: Constant,
    narrow: Constant,
    projected: Floats,
    states: Floats,
    by_relation: Floats,
    query: Floats,
    rows: Ints,
    pair_starts: Ints,
    starts: Ints,
    senders: Ints,
    relations: Ints,
    per_link: Floats,  # its weight, and the slope of its logit
    result: Floats,
) -> None:
    n_pairs = len(pair_starts) - 1
    for part in prange(count):
        size, width = len(narrow) * LANES or states.shape[1], len(wide) * LANES or projected.shape[1]
        for node in range(pair_starts[part * n_pairs // count], pair_starts[(part + 1) * n_pairs // count]):
            row, first, last = at(rows, node), np.uint64(at(starts, node)), np.uint64(at(starts, node + 1))
            own, peak, mass = splat(0), np.float32(-np.inf), np.float32(0)
            for j in range(0, size, LANES):
                own = own + load(states, row * size + j) * load(query, j)
            for k in range(first, last):
                sender, relation, dot = at(rows, senders[k]) * width, relations[k] * size, own
                for j in range(0, size, LANES):
                    message = relu(load(projected, sender + j) + load(by_relation, relation + j))
                    dot = dot + message * load(query, size + j)
                logit = total(dot)
                slope = _ONE if logit > 0 else _SLOPE
                per_link[0, k], per_link[1, k], peak = logit * slope, slope, max(peak, logit * slope)
            for k in range(first, last):
                per_link[0, k] = np.exp(per_link[0, k] - peak)
                mass += per_link[0, k]
            for k in range(first, last):
                per_link[0, k] /= mass
            for j in range(0, size, LANES):
                summed = load(projected, row * width + size + j) if width > size else splat(0)
                for k in range(first, last):
                    sender, relation = at(rows, senders[k]) * width, relations[k] * size
                    summed = summed + per_link[0, k] * relu(
                        load(projected, sender + j) + load(by_relation, relation + j)
                    )
                store(result, node * size + j, relu(summed) if width > size else summed)


@in_parts
def _backward(
    count: int,
    wide: Constant,
    narrow: Constant,
    shared: bool,
    projected: Floats,
    states: Floats,
    by_relation: Floats,
    query: Floats,
    rows: Ints,
    pair_starts: Ints,
    starts: Ints,
    senders: Ints,
    relations: Ints,
    per_link: Floats,
    result: Floats,
    grad: Floats,
    to_projected: Floats,
    to_states: Floats,
    to_relation: Floats,
    to_query: Floats,
) -> None:
    n_pairs = len(pair_starts) - 1
    by_weight = np.empty(len(senders), np.float32)
    for part in prange(count):
        size, width = len(narrow) * LANES or states.shape[1], len(wide) * LANES or projected.shape[1]
        by_sum, copy = np.empty(size, np.float32), np.int64(part) * shared * len(states)
        relations_copy, query_copy = np.int64(part) * by_relation.size, np.int64(part) * query.size
        for pair in range(part * n_pairs // count, (part + 1) * n_pairs // count):
            for node in range(pair_starts[pair], pair_starts[pair + (not shared)]):
                for j in range(0, width, LANES):
                    store(to_projected, node * width + j, splat(0))
                for j in range(0, size, LANES):
                    store(to_states, node * size + j, splat(0))
            for node in range(pair_starts[pair], pair_starts[pair + 1]):
                row, first, last = at(rows, node), np.uint64(at(starts, node)), np.uint64(at(starts, node + 1))
                for j in range(0, size, LANES):
                    passed = load(grad, node * size + j)
                    if width > size:
                        passed = above(load(result, node * size + j), 0, passed, 0)
                        accumulate(to_projected, (copy + row) * width + size + j, passed)
                    store(by_sum, j, passed)
                mean, by_own = np.float32(0), np.float32(0)
                for k in range(first, last):
                    sender, relation, dot = at(rows, senders[k]) * width, relations[k] * size, splat(0)
                    for j in range(0, size, LANES):
                        dot = dot + relu(load(projected, sender + j) + load(by_relation, relation + j)) * load(
                            by_sum, j
                        )
                    by_weight[k] = total(dot)
                    mean += by_weight[k] * per_link[0, k]
                for k in range(first, last):
                    sender, relation, weight = at(rows, senders[k]) * width, relations[k] * size, per_link[0, k]
                    by_logit = weight * (by_weight[k] - mean) * per_link[1, k]
                    by_own += by_logit
                    for j in range(0, size, LANES):
                        message = relu(load(projected, sender + j) + load(by_relation, relation + j))
                        by_message = above(message, 0, weight * load(by_sum, j) + by_logit * load(query, size + j), 0)
                        accumulate(to_projected, copy * width + sender + j, by_message)
                        accumulate(to_relation, relations_copy + relation + j, by_message)
                        accumulate(to_query, query_copy + size + j, by_logit * message)
                for j in range(0, size, LANES):
                    accumulate(to_states, (copy + row) * size + j, by_own * load(query, j))
                    accumulate(to_query, query_copy + j, by_own * load(states, row * size + j))
