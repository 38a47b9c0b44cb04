"""KGAT's bi-interaction aggregator, with its element-wise steps fused on the CPU.

It runs on every node at every training step, where passes over memory cost more than its matrix products.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from hakg.ops.graph_ops import as_arrays
from hakg.support.arrays import Floats
from hakg.support.compiled import kernel

_SLOPE = np.float32(0.01)  # nn.LeakyReLU's


def aggregate(layer: Any, own: Tensor, around: Tensor) -> Tensor:
    """What RecBole's Aggregator does after its sparse product."""
    if not own.is_cpu:
        return portable_aggregate(layer, own, around)
    summed, multiplied = _SumAndProduct.apply(own, around)
    dropout = layer.message_dropout
    draws = dropout.draws(len(own), layer.output_dim, device=own.device)
    return _Activate.apply(layer.W1(summed), layer.W2(multiplied), draws, dropout.threshold, dropout.scale)


def portable_aggregate(layer: Any, own: Tensor, around: Tensor) -> Tensor:
    branches = functional.leaky_relu(layer.W1(own + around)) + functional.leaky_relu(layer.W2(own * around))
    return layer.message_dropout(branches)


def _apply(compiled: Any, like: Tensor, outputs: int, tensors: tuple[Tensor, ...], *numbers: Any) -> tuple[Tensor, ...]:
    results = tuple(like.new_empty(like.shape) for _ in range(outputs))
    compiled(*(array.ravel() for array in as_arrays(*tensors, *results)), *numbers)
    return results


class _SumAndProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, around: Tensor) -> tuple[Tensor, ...]:
        ctx.save_for_backward(own, around)
        return _apply(_combine, own, 2, (own, around))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        return _apply(_combine_backward, grads[0], 2, (*ctx.saved_tensors, *grads))


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, draws: Tensor, threshold: int, scale: float) -> Tensor:
        ctx.numbers = threshold, np.float32(scale)
        ctx.save_for_backward(left, right, draws)
        return _apply(_activate, left, 1, (left, right, draws), *ctx.numbers)[0]

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return *_apply(_activate_backward, grads[0], 2, (*ctx.saved_tensors, *grads), *ctx.numbers), None, None, None


@kernel(parallel=True)
def _combine(own: Floats, around: Floats, summed: Floats, multiplied: Floats) -> None:
    for k in prange(len(own)):
        summed[k], multiplied[k] = own[k] + around[k], own[k] * around[k]


@kernel(parallel=True)
def _combine_backward(
    own: Floats, around: Floats, by_sum: Floats, by_product: Floats, by_own: Floats, by_around: Floats
) -> None:
    for k in prange(len(own)):
        by_own[k], by_around[k] = by_sum[k] + by_product[k] * around[k], by_sum[k] + by_product[k] * own[k]


@kernel(parallel=True)
def _activate(left: Floats, right: Floats, draws: np.ndarray, result: Floats, threshold: int, scale: float) -> None:
    for k in prange(len(left)):
        both = max(left[k], _SLOPE * left[k]) + max(right[k], _SLOPE * right[k])
        result[k] = both * scale * np.float32(draws[k] >= np.int16(threshold))


@kernel(parallel=True)
def _activate_backward(
    left: Floats,
    right: Floats,
    draws: np.ndarray,
    grad: Floats,
    by_left: Floats,
    by_right: Floats,
    threshold: int,
    scale: float,
) -> None:
    for k in prange(len(left)):
        kept = grad[k] * scale * np.float32(draws[k] >= np.int16(threshold))
        by_left[k], by_right[k] = (
            kept * max(_SLOPE, np.float32(left[k] > 0)),
            kept * max(_SLOPE, np.float32(right[k] > 0)),
        )
