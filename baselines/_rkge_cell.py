"""One step of RKGE's recurrent network, fused into one pass each way on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hakg.ops.fusing import can_fuse, tanh
from hakg.ops.graph_ops import as_arrays, gather
from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel
from hakg.support.simd import LANES, accumulate, at, load, splat, store, total

_ONE = np.float32(1)


def step(inputs: Tensor, places: Tensor, recurrent: Tensor, state: Tensor, present: Tensor) -> Tensor:
    """Row k reads inputs[places[k]] if it is present, and else keeps its state. The last column is the gate's."""
    return (_Fused.apply if can_fuse(state, state.shape[1]) else portable_step)(
        inputs, places, recurrent, state, present
    )


def portable_step(inputs: Tensor, places: Tensor, recurrent: Tensor, state: Tensor, present: Tensor) -> Tensor:
    candidate, gate = (gather(inputs, places) + recurrent).tensor_split([-1], 1)
    return torch.lerp(state, candidate.tanh(), gate.sigmoid() * present[:, None])


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, places: Tensor, recurrent: Tensor, state: Tensor, present: Tensor) -> Tensor:
        ctx.shape, activated, result = inputs.shape, recurrent.new_empty(recurrent.shape), state.new_empty(state.shape)
        _forward(*as_arrays(inputs, places, recurrent, state, present, activated, result))
        ctx.save_for_backward(places, state, activated)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        by_inputs, by_recurrent, by_state = (
            grad.new_zeros(ctx.shape),
            grad.new_empty(len(grad), ctx.shape[1]),
            grad.new_empty(grad.shape),
        )
        _backward(*as_arrays(*ctx.saved_tensors, grad, by_inputs, by_recurrent, by_state))
        return by_inputs, None, by_recurrent, by_state, None


@kernel(nogil=True, error_model="numpy")
def _forward(
    inputs: Floats,
    places: Ints,
    recurrent: Floats,
    state: Floats,
    present: np.ndarray,
    activated: Floats,
    result: Floats,
) -> None:
    size = state.shape[1]
    for k in range(len(state)):
        row, own = places[k] * (size + 1), k * (size + 1)
        activated[k, size] = gate = np.float32(present[k]) / (
            _ONE + np.exp(-at(inputs, row + size) - recurrent[k, size])
        )
        for j in range(0, size, LANES):
            candidate, before = tanh(load(inputs, row + j) + load(recurrent, own + j)), load(state, k * size + j)
            store(activated, own + j, candidate)
            store(result, k * size + j, before + gate * (candidate - before))


@kernel(nogil=True)
def _backward(
    places: Ints,
    state: Floats,
    activated: Floats,
    grad: Floats,
    by_inputs: Floats,
    by_recurrent: Floats,
    by_state: Floats,
) -> None:
    size = state.shape[1]
    for k in range(len(state)):
        row, own, gate, by_gate = places[k] * (size + 1), k * (size + 1), activated[k, size], splat(0)
        for j in range(0, size, LANES):
            passed, candidate = load(grad, k * size + j), load(activated, own + j)
            by_gate, by_sum = (
                by_gate + passed * (candidate - load(state, k * size + j)),
                passed * gate * (1 - candidate * candidate),
            )
            store(by_recurrent, own + j, by_sum)
            accumulate(by_inputs, row + j, by_sum)
            store(by_state, k * size + j, passed * (_ONE - gate))
        by_recurrent[k, size] = total(by_gate) * gate * (_ONE - gate)
        by_inputs[places[k], size] += by_recurrent[k, size]
