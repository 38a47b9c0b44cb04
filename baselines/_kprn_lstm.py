"""The element-wise half of an LSTM cell, fused into one pass on the CPU. Rows may share their inputs."""

from typing import Any

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from hakg.ops.fusing import can_fuse, in_parts, sigmoid, tanh
from hakg.ops.graph_ops import as_arrays, gather, scatter_sum
from hakg.support.arrays import Floats, Ints
from hakg.support.simd import LANES, at, load, store


def lstm(from_input: Tensor, inputs: Tensor, from_state: Tensor, memory: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """(output, memory), in nn.LSTMCell's layout. Row k reads from_input[inputs[k]] and the others at rows[k]."""
    return (_FusedLSTM.apply if can_fuse(memory, memory.shape[1]) else portable_lstm)(
        from_input, inputs, from_state, memory, rows
    )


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


@njit(forceinline=True)
def _gates(from_input: Floats, step: int, from_state: Floats, row: int, size: int) -> tuple[Any, ...]:
    write = sigmoid(load(from_input, step) + load(from_state, row))
    keep = sigmoid(load(from_input, step + size) + load(from_state, row + size))
    new = tanh(load(from_input, step + 2 * size) + load(from_state, row + 2 * size))
    return write, keep, new, sigmoid(load(from_input, step + 3 * size) + load(from_state, row + 3 * size))


@in_parts
def _lstm_forward(
    from_input: Floats,
    inputs: Ints,
    from_state: Floats,
    memory: Floats,
    rows: Ints,
    output: Floats,
    next_memory: Floats,
) -> None:
    size = memory.shape[1]
    for k in prange(len(rows)):
        step, row, own = at(inputs, k) * size, at(rows, k) * size, np.int64(k) * size
        for j in range(0, size, LANES):
            write, keep, new, show = _gates(from_input, 4 * step + j, from_state, 4 * row + j, size)
            kept = keep * load(memory, row + j) + write * new
            store(next_memory, own + j, kept)
            store(output, own + j, show * tanh(kept))


@in_parts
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
    size = memory.shape[1]
    for k in prange(len(rows)):
        step, row, own = at(inputs, k) * size, at(rows, k) * size, np.int64(k) * size
        for j in range(0, size, LANES):
            write, keep, new, show = _gates(from_input, 4 * step + j, from_state, 4 * row + j, size)
            before, passed = load(memory, row + j), load(by_output, own + j)
            squashed = tanh(keep * before + write * new)
            by_kept = load(by_next, own + j) + passed * show * (1 - squashed * squashed)
            store(by_gates, 4 * own + j, by_kept * new * write * (1 - write))
            store(by_gates, 4 * own + size + j, by_kept * before * keep * (1 - keep))
            store(by_gates, 4 * own + 2 * size + j, by_kept * write * (1 - new * new))
            store(by_gates, 4 * own + 3 * size + j, passed * squashed * show * (1 - show))
            store(by_memory, own + j, by_kept * keep)
