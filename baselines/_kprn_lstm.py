"""The element-wise half of an LSTM cell, fused into one pass on the CPU. Rows may share their inputs."""

from typing import Any

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from hakg.ops.fusing import can_fuse, in_parts, joined, parts, sigmoid, tanh
from hakg.ops.graph_ops import as_arrays, gather
from hakg.support.arrays import Floats, Ints
from hakg.support.simd import LANES, accumulate, at, load, store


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
        from_input, _, from_state, memory, _ = ctx.saved_tensors
        sums = [memory.new_zeros(parts(), *each.shape) for each in (from_input, from_state, memory)]
        _lstm_backward(*as_arrays(*ctx.saved_tensors, by_output, by_next, *sums))
        by_input, by_state, by_memory = map(joined, sums)
        return by_input, None, by_state, by_memory, None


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
    to_input: Floats,
    to_state: Floats,
    to_memory: Floats,
) -> None:
    size, count = memory.shape[1], len(to_input)
    for part in prange(count):
        for k in range(part * len(rows) // count, (part + 1) * len(rows) // count):
            step, row, copy = at(inputs, k) * size, at(rows, k) * size, np.int64(part)
            for j in range(0, size, LANES):
                write, keep, new, show = _gates(from_input, 4 * step + j, from_state, 4 * row + j, size)
                before, passed = load(memory, row + j), load(by_output, k * size + j)
                squashed = tanh(keep * before + write * new)
                by_kept = load(by_next, k * size + j) + passed * show * (1 - squashed * squashed)
                by_gates = (
                    by_kept * new * write * (1 - write),
                    by_kept * before * keep * (1 - keep),
                    by_kept * write * (1 - new * new),
                    passed * squashed * show * (1 - show),
                )
                for gate in range(4):
                    accumulate(to_input, copy * from_input.size + 4 * step + gate * size + j, by_gates[gate])
                    accumulate(to_state, copy * from_state.size + 4 * row + gate * size + j, by_gates[gate])
                accumulate(to_memory, copy * memory.size + row + j, by_kept * keep)
