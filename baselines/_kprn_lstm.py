"""The element-wise half of an LSTM cell, fused into one pass on the CPU. Rows may share their inputs."""

from typing import Any

import torch
from numba import njit, prange
from torch import Tensor

from hakg.ops.activations import ONE, elementwise, sigmoid, tanh
from hakg.ops.graph_ops import as_arrays, gather, scatter_sum
from hakg.support.arrays import Floats, Ints


def lstm(from_input: Tensor, inputs: Tensor, from_state: Tensor, memory: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """(output, memory), in nn.LSTMCell's layout. Row k reads from_input[inputs[k]] and the others at rows[k]."""
    return (_FusedLSTM.apply if memory.is_cpu else portable_lstm)(from_input, inputs, from_state, memory, rows)


def portable_lstm(
    from_input: Tensor, inputs: Tensor, from_state: Tensor, memory: Tensor, rows: Tensor
) -> tuple[Tensor, Tensor]:
    write, keep, new, show = (gather(from_input, inputs) + gather(from_state, rows)).chunk(4, 1)
    memory = keep.sigmoid() * gather(memory, rows) + write.sigmoid() * new.tanh()
    return show.sigmoid() * memory.tanh(), memory


class _FusedLSTM(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Tensor) -> tuple[Tensor, Tensor]:
        *_, memory, rows = given
        ctx.save_for_backward(*given)
        results = memory.new_empty(len(rows), memory.shape[1]), memory.new_empty(len(rows), memory.shape[1])
        _lstm_forward(*as_arrays(*given, *results))
        return results

    @staticmethod
    def backward(ctx: Any, by_output: Tensor, by_next: Tensor) -> tuple[Tensor | None, ...]:
        from_input, inputs, _, memory, rows = ctx.saved_tensors
        by_gates, by_memory = memory.new_empty(len(rows), from_input.shape[1]), by_next.new_empty(by_next.shape)
        _lstm_backward(*as_arrays(*ctx.saved_tensors, by_output, by_next, by_gates, by_memory))
        by_rows = (scatter_sum(each, rows, len(memory)) for each in (by_gates, by_memory))
        return scatter_sum(by_gates, inputs, len(from_input)), None, *by_rows, None


@njit(inline="always", error_model="numpy")
def _lstm_gates(from_input: Floats, step: int, from_state: Floats, row: int, j: int, width: int) -> tuple[Any, ...]:
    write = sigmoid(from_input[step, j] + from_state[row, j])
    keep = sigmoid(from_input[step, width + j] + from_state[row, width + j])
    new = tanh(from_input[step, 2 * width + j] + from_state[row, 2 * width + j])
    return write, keep, new, sigmoid(from_input[step, 3 * width + j] + from_state[row, 3 * width + j])


@elementwise
def _lstm_forward(
    from_input: Floats,
    inputs: Ints,
    from_state: Floats,
    memory: Floats,
    rows: Ints,
    output: Floats,
    next_memory: Floats,
) -> None:
    width = memory.shape[1]
    for k in prange(len(rows)):
        step, row = inputs[k], rows[k]
        for j in range(width):
            write, keep, new, show = _lstm_gates(from_input, step, from_state, row, j, width)
            next_memory[k, j] = kept = keep * memory[row, j] + write * new
            output[k, j] = show * tanh(kept)


@elementwise
def _lstm_backward(
    from_input: Floats,
    inputs: Ints,
    from_state: Floats,
    memory: Floats,
    rows: Ints,
    by_output: Floats,
    by_next: Floats,
    by_gates: Floats,
    by_memory: Floats,
) -> None:
    width = memory.shape[1]
    for k in prange(len(rows)):
        step, row = inputs[k], rows[k]
        for j in range(width):
            write, keep, new, show = _lstm_gates(from_input, step, from_state, row, j, width)
            squashed = tanh(keep * memory[row, j] + write * new)
            by_kept = by_next[k, j] + by_output[k, j] * show * (ONE - squashed * squashed)
            by_gates[k, j] = by_kept * new * write * (ONE - write)
            by_gates[k, width + j] = by_kept * memory[row, j] * keep * (ONE - keep)
            by_gates[k, 2 * width + j] = by_kept * write * (ONE - new * new)
            by_gates[k, 3 * width + j] = by_output[k, j] * squashed * show * (ONE - show)
            by_memory[k, j] = by_kept * keep
