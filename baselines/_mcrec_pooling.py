"""MCRec's convolution windows and their max pooling, fused into one pass each way on the CPU."""

from typing import Any

import torch
from torch import Tensor

from hakg.ops.fusing import can_fuse
from hakg.ops.graph_ops import Links, as_arrays
from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel
from hakg.support.simd import LANES, above, accumulate, at, load, splat, store

FILTER = 3


def pool(by_tap: Tensor, starts: Tensor, taps: Tensor, windows: int) -> Tensor:
    """ReLU of the maximum over each pair's windows. Window w sums by_tap[taps[starts[w] : starts[w + 1]]]."""
    return (_Fused.apply if can_fuse(by_tap, by_tap.shape[1]) else portable_pool)(by_tap, starts, taps, windows)


def portable_pool(by_tap: Tensor, starts: Tensor, taps: Tensor, windows: int) -> Tensor:
    summed = Links(starts, taps, len(by_tap)).weighted_sum(by_tap, by_tap.new_ones(len(taps)))
    return summed.view(-1, windows, by_tap.shape[1]).max(1).values.relu()


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, by_tap: Tensor, starts: Tensor, taps: Tensor, windows: int) -> Tensor:
        ctx.shape, pair_starts = by_tap.shape, starts[::windows]
        result, winners = (by_tap.new_empty(len(pair_starts) - 1, by_tap.shape[1]) for _ in range(2))
        _forward(*as_arrays(by_tap, pair_starts, taps, winners, result))
        ctx.save_for_backward(pair_starts, taps, winners)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _backward(*as_arrays(*ctx.saved_tensors, grad, by_taps := grad.new_zeros(ctx.shape)))
        return by_taps, None, None, None


@kernel(nogil=True)
def _forward(by_tap: Floats, starts: Ints, taps: Ints, winners: Floats, result: Floats) -> None:
    size = by_tap.shape[1]
    for pair in range(len(result)):
        for j in range(0, size, LANES):
            best, winner = splat(0), splat(-1)
            for first in range(starts[pair], starts[pair + 1], FILTER):
                summed = splat(0)
                for tap in range(FILTER):
                    summed = summed + load(by_tap, at(taps, first + tap) * size + j)
                best, winner = above(summed, best, summed, best), above(summed, best, first - starts[pair], winner)
            store(result, pair * size + j, best)
            store(winners, pair * size + j, winner)


@kernel(nogil=True)
def _backward(starts: Ints, taps: Ints, winners: Floats, grad: Floats, by_taps: Floats) -> None:
    size = grad.shape[1]
    for pair in range(len(grad)):
        for first in range(starts[pair], starts[pair + 1], FILTER):
            for j in range(0, size, LANES):
                miss = load(winners, pair * size + j) - (first - starts[pair])
                won = above(miss * miss, 0, 0, load(grad, pair * size + j))
                for tap in range(FILTER):
                    accumulate(by_taps, at(taps, first + tap) * size + j, won)
