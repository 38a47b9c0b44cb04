"""Activations on sixteen lanes, for the fused CPU kernels, and what those kernels share."""

from typing import Any

import numba
from numba import njit
from torch import Tensor

from hakg.support.compiled import kernel
from hakg.support.simd import LANES, above

# A kernel works in `parts` at once. Where they would add to the same rows, each part gets a copy to add to.
in_parts = kernel(error_model="numpy", parallel=True)


Constant = tuple[int, ...]


def constant(width: int) -> Constant:
    """A small width in LANES as a tuple's length, which is part of its type, so a kernel's loops unroll for it.

    Wider loops gain nothing, and share the kernel that is compiled for the empty tuple.
    """
    return (0,) * (width // LANES) * (width <= 4 * LANES)


def parts() -> int:
    return min(numba.get_num_threads(), 8)  # bounds the copies


def joined(copies: Tensor) -> Tensor:
    return copies.sum(0) if len(copies) > 1 else copies[0]


def can_fuse(tensor: Tensor, *widths: int) -> bool:
    return tensor.is_cpu and tensor.element_size() == 4 and all(width % LANES == 0 for width in widths)


@njit(forceinline=True)
def relu(x: Any) -> Any:
    return above(0, x, 0, x)  # a NaN stays one


@njit(forceinline=True)
def tanh(x: Any) -> Any:
    """The [9/10] Padé approximant: within 4e-6, and unlike math.tanh it vectorises."""
    x = above(x, 7.25, 7.25, above(-7.25, x, -7.25, x))
    square = x * x
    numerator = (((55 * square + 25740) * square + 2837835) * square + 91891800) * square + 654729075
    denominator = ((((square + 1485) * square + 315315) * square + 18918900) * square + 310134825) * square + 654729075
    return x * numerator / denominator


@njit(forceinline=True)
def sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * tanh(0.5 * x)
