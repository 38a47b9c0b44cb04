"""A GRU cell whose rows may share their state. On the CPU its gates take one pass each way, in place."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn
from torch.nn import functional

from hakg.ops.fusing import can_fuse, in_parts, joined, parts, sigmoid, tanh
from hakg.ops.graph_ops import as_arrays, gather
from hakg.support.arrays import Floats, Ints
from hakg.support.simd import LANES, accumulate, at, load, store


def gru(cell: nn.GRUCell, inputs: Tensor, states: Tensor, rows: Tensor | None = None) -> Tensor:
    """cell(inputs, states[rows])."""
    if can_fuse(states, states.shape[1]):
        return _Fused.apply(
            inputs, states, cell.weight_ih, cell.weight_hh, torch.cat([cell.bias_ih, cell.bias_hh]), rows
        )
    return portable_gru(cell, inputs, states, rows)


def portable_gru(cell: nn.GRUCell, inputs: Tensor, states: Tensor, rows: Tensor | None = None) -> Tensor:
    from_input = functional.linear(inputs, cell.weight_ih, cell.bias_ih)
    from_state = functional.linear(states, cell.weight_hh, cell.bias_hh)
    if rows is not None:
        from_state, states = gather(from_state, rows), gather(states, rows)
    split = 2 * states.shape[1]
    reset, keep = (from_input[:, :split] + from_state[:, :split]).sigmoid().chunk(2, 1)
    return torch.lerp((from_input[:, split:] + reset * from_state[:, split:]).tanh(), states, keep)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        states: Tensor,
        to_input: Tensor,
        to_state: Tensor,
        biases: Tensor,
        rows: Tensor | None,
    ) -> Tensor:
        ctx.shared, result = rows is not None, states.new_empty(len(inputs), states.shape[1])
        ctx.work = inputs @ to_input.T, states @ to_state.T
        ctx.save_for_backward(
            inputs, to_input, to_state, states, biases, torch.arange(len(states)) if rows is None else rows
        )
        _forward(*as_arrays(*ctx.work, *ctx.to_save[3:], result))
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, to_input, to_state, states, biases, rows), count = ctx.saved_tensors, parts()
        (gates, from_state), ctx.work = ctx.work, None  # both are overwritten by their gradients
        if ctx.shared:
            sums = [states.new_zeros(count, *each.shape) for each in (from_state, states)]
        else:
            sums = [from_state[None], states.new_empty(1, *states.shape)]
        sums.append(states.new_zeros(count, len(biases)))
        _backward(count, ctx.shared, *as_arrays(gates, from_state, states, biases, rows, grad, *sums))
        by_from_state, by_states, by_biases = map(joined, sums)
        by_states.addmm_(by_from_state, to_state)
        return gates @ to_input, by_states, gates.T @ inputs, by_from_state.T @ states, by_biases, None


@in_parts
def _forward(gates: Floats, from_state: Floats, states: Floats, biases: Floats, rows: Ints, result: Floats) -> None:
    """`gates` comes as the inputs' part of each gate, and leaves as the gates."""
    size = states.shape[1]
    for k in prange(len(rows)):
        row = at(rows, k)
        own, other = np.int64(k) * 3 * size, row * 3 * size
        for j in range(0, 2 * size, LANES):
            bias = load(biases, j) + load(biases, 3 * size + j)
            store(gates, own + j, sigmoid(load(gates, own + j) + load(from_state, other + j) + bias))
        for j in range(0, size, LANES):
            last = 2 * size + j
            recalled = load(from_state, other + last) + load(biases, 3 * size + last)
            new = tanh(load(gates, own + last) + load(biases, last) + load(gates, own + j) * recalled)
            store(gates, own + last, new)
            store(
                result, np.int64(k) * size + j, new + load(gates, own + size + j) * (load(states, row * size + j) - new)
            )


@in_parts
def _backward(
    count: int,
    shared: bool,
    gates: Floats,
    from_state: Floats,
    states: Floats,
    biases: Floats,
    rows: Ints,
    grad: Floats,
    to_from_state: Floats,
    to_states: Floats,
    to_biases: Floats,
) -> None:
    size = states.shape[1]
    for part in prange(count):
        copy, bias_copy = np.int64(part) * shared * len(states), np.int64(part) * len(biases)
        for k in range(part * len(rows) // count, (part + 1) * len(rows) // count):
            row = at(rows, k)
            for j in range(0, size, LANES):
                own, passed = k * 3 * size + j, load(grad, k * size + j)
                reset, keep, new = load(gates, own), load(gates, own + size), load(gates, own + 2 * size)
                recalled = load(from_state, (3 * row + 2) * size + j) + load(biases, 5 * size + j)
                by_new = passed * (1 - keep) * (1 - new * new)
                by_keep = passed * (load(states, row * size + j) - new) * keep * (1 - keep)
                by_reset = by_new * recalled * reset * (1 - reset)
                by_gates = (by_reset, by_reset), (by_keep, by_keep), (by_new, by_new * reset)
                for gate in range(3):
                    by_input, by_state = by_gates[gate]
                    place = (3 * (copy + row) + gate) * size + j
                    store(gates, own + gate * size, by_input)
                    store(to_from_state, place, by_state + load(to_from_state, place) if shared else by_state)
                    accumulate(to_biases, bias_copy + gate * size + j, by_input)
                    accumulate(to_biases, bias_copy + (3 + gate) * size + j, by_state)
                place = (copy + row) * size + j
                store(to_states, place, passed * keep + load(to_states, place) if shared else passed * keep)
