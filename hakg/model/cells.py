"""The element-wise halves of GRU and LSTM cells, fused into one pass on the CPU.

Each cell's inputs may be shared: a row says which entry of a table of already-transformed values it uses.
"""

from typing import Any

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from hakg.model.graph_ops import as_arrays, gather, scatter_sum
from hakg.support.arrays import Floats, Ints

_kernel = njit(cache=True, fastmath={"contract", "arcp"}, error_model="numpy", parallel=True)
_ONE, _HALF = np.float32(1), np.float32(0.5)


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


def lstm(from_input: Tensor, inputs: Tensor, from_state: Tensor, memory: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """(output, memory), in nn.LSTMCell's layout. Row k reads from_input[inputs[k]] and the others at rows[k]."""
    return (_FusedLSTM.apply if memory.is_cpu else portable_lstm)(from_input, inputs, from_state, memory, rows)


def portable_lstm(
    from_input: Tensor, inputs: Tensor, from_state: Tensor, memory: Tensor, rows: Tensor
) -> tuple[Tensor, Tensor]:
    write, keep, new, show = (gather(from_input, inputs) + gather(from_state, rows)).chunk(4, 1)
    memory = keep.sigmoid() * gather(memory, rows) + write.sigmoid() * new.tanh()
    return show.sigmoid() * memory.tanh(), memory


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
def _tanh(x: Any) -> Any:
    """The [9/10] Padé approximant: within 4e-6, and unlike math.tanh it vectorises."""
    x = min(max(x, np.float32(-7.25)), np.float32(7.25))
    square = x * x
    numerator, denominator = np.float32(55), np.float32(1)
    for coefficient in (25740, 2837835, 91891800, 654729075):
        numerator = numerator * square + np.float32(coefficient)
    for coefficient in (1485, 315315, 18918900, 310134825, 654729075):
        denominator = denominator * square + np.float32(coefficient)
    return x * numerator / denominator


@njit(inline="always", error_model="numpy")
def _sigmoid(x: Any) -> Any:
    return _HALF + _HALF * _tanh(_HALF * x)


@njit(inline="always", error_model="numpy")
def _gru_gates(from_input: Floats, from_state: Floats, k: int, row: int, j: int, width: int) -> tuple[Any, Any, Any]:
    reset = _sigmoid(from_input[k, j] + from_state[row, j])
    keep = _sigmoid(from_input[k, width + j] + from_state[row, width + j])
    return reset, keep, _tanh(from_input[k, 2 * width + j] + reset * from_state[row, 2 * width + j])


@_kernel
def _gru_forward(from_input: Floats, from_state: Floats, state: Floats, rows: Ints, result: Floats) -> None:
    width = state.shape[1]
    for k in prange(len(rows)):
        row = rows[k]
        for j in range(width):
            _, keep, new = _gru_gates(from_input, from_state, k, row, j, width)
            result[k, j] = new + keep * (state[row, j] - new)


@_kernel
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
            by_new = grad[k, j] * (_ONE - keep) * (_ONE - new * new)
            by_keep = grad[k, j] * (state[row, j] - new) * keep * (_ONE - keep)
            by_reset = by_new * from_state[row, 2 * width + j] * reset * (_ONE - reset)
            by_input[k, j] = by_from_state[k, j] = by_reset
            by_input[k, width + j] = by_from_state[k, width + j] = by_keep
            by_input[k, 2 * width + j], by_from_state[k, 2 * width + j] = by_new, by_new * reset
            by_state[k, j] = grad[k, j] * keep


@njit(inline="always", error_model="numpy")
def _lstm_gates(from_input: Floats, step: int, from_state: Floats, row: int, j: int, width: int) -> tuple[Any, ...]:
    write = _sigmoid(from_input[step, j] + from_state[row, j])
    keep = _sigmoid(from_input[step, width + j] + from_state[row, width + j])
    new = _tanh(from_input[step, 2 * width + j] + from_state[row, 2 * width + j])
    return write, keep, new, _sigmoid(from_input[step, 3 * width + j] + from_state[row, 3 * width + j])


@_kernel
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
            output[k, j] = show * _tanh(kept)


@_kernel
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
            squashed = _tanh(keep * memory[row, j] + write * new)
            by_kept = by_next[k, j] + by_output[k, j] * show * (_ONE - squashed * squashed)
            by_gates[k, j] = by_kept * new * write * (_ONE - write)
            by_gates[k, width + j] = by_kept * memory[row, j] * keep * (_ONE - keep)
            by_gates[k, 2 * width + j] = by_kept * write * (_ONE - new * new)
            by_gates[k, 3 * width + j] = by_output[k, j] * squashed * show * (_ONE - show)
            by_memory[k, j] = by_kept * keep
