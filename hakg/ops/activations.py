"""Activations that vectorise inside compiled kernels."""

from typing import Any

import numpy as np
from numba import njit

from hakg.support.compiled import kernel

elementwise = kernel(fastmath={"contract", "arcp"}, error_model="numpy", parallel=True)
ONE, _HALF = np.float32(1), np.float32(0.5)


@njit(inline="always", error_model="numpy")
def tanh(x: Any) -> Any:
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
def sigmoid(x: Any) -> Any:
    return _HALF + _HALF * tanh(_HALF * x)
