"""The element-wise half of a GRU cell, fused into one pass on the CPU. Rows may share their state."""

from typing import Any

import torch
from numba import njit, prange
from torch import Tensor

from hakg.ops.activations import ONE, elementwise, sigmoid, tanh
from hakg.ops.graph_ops import as_arrays, gather, scatter_sum
from hakg.support.arrays import Floats, Ints


def gru(from_input: Tensor, from_state: Tensor, state: Tensor, rows: Tensor | None = None) -> Tensor:
    """The next state, in nn.GRUCell's layout. Row k reads from_state[rows[k]] and state[rows[k]]."""
    if from_input.is_cpu:
        return _FusedGRU.apply(from_input, from_state, state, rows)
    return portable_gru(from_input, from_state, state, rows)


def portable_gru(from_input: Tensor, from_state: Tensor, state: Tensor, rows: Tensor | None = None) -> Tensor:
    if rows is not None:
        from_state, state = gather(from_state, rows), gather(state, rows)
    split = 2 * state.shape[1]
    reset, keep = (from_input[:, :split] + from_state[:, :split]).sigmoid().chunk(2, 1)
    return torch.lerp((from_input[:, split:] + reset * from_state[:, split:]).tanh(), state, keep)


class _FusedGRU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, from_input: Tensor, from_state: Tensor, state: Tensor, rows: Tensor | None) -> Tensor:
        ctx.rows = rows
        inputs = from_input, from_state, state, torch.arange(len(state)) if rows is None else rows
        ctx.save_for_backward(*inputs)
        result = state.new_empty(len(from_input), state.shape[1])
        _gru_forward(*as_arrays(*inputs, result))
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        from_input, _, state, _ = ctx.saved_tensors
        by_input, by_from_state = from_input.new_empty(from_input.shape), from_input.new_empty(from_input.shape)
        by_state = grad.new_empty(grad.shape)
        _gru_backward(*as_arrays(*ctx.saved_tensors, grad, by_input, by_from_state, by_state))
        if ctx.rows is not None:
            by_from_state, by_state = (scatter_sum(each, ctx.rows, len(state)) for each in (by_from_state, by_state))
        return by_input, by_from_state, by_state, None


@njit(inline="always", error_model="numpy")
def _gru_gates(from_input: Floats, from_state: Floats, k: int, row: int, j: int, width: int) -> tuple[Any, Any, Any]:
    reset = sigmoid(from_input[k, j] + from_state[row, j])
    keep = sigmoid(from_input[k, width + j] + from_state[row, width + j])
    return reset, keep, tanh(from_input[k, 2 * width + j] + reset * from_state[row, 2 * width + j])


@elementwise
def _gru_forward(from_input: Floats, from_state: Floats, state: Floats, rows: Ints, result: Floats) -> None:
    width = state.shape[1]
    for k in prange(len(rows)):
        row = rows[k]
        for j in range(width):
            _, keep, new = _gru_gates(from_input, from_state, k, row, j, width)
            result[k, j] = new + keep * (state[row, j] - new)


@elementwise
def _gru_backward(
    from_input: Floats,
    from_state: Floats,
    state: Floats,
    rows: Ints,
    grad: Floats,
    by_input: Floats,
    by_from_state: Floats,
    by_state: Floats,
) -> None:
    width = state.shape[1]
    for k in prange(len(rows)):
        row = rows[k]
        for j in range(width):
            reset, keep, new = _gru_gates(from_input, from_state, k, row, j, width)
            by_new = grad[k, j] * (ONE - keep) * (ONE - new * new)
            by_keep = grad[k, j] * (state[row, j] - new) * keep * (ONE - keep)
            by_reset = by_new * from_state[row, 2 * width + j] * reset * (ONE - reset)
            by_input[k, j] = by_from_state[k, j] = by_reset
            by_input[k, width + j] = by_from_state[k, width + j] = by_keep
            by_input[k, 2 * width + j], by_from_state[k, 2 * width + j] = by_new, by_new * reset
            by_state[k, j] = grad[k, j] * keep
