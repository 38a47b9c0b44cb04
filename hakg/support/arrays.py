"""Array type names and small helpers on sorted or compressed arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Texts = NDArray[np.object_]


def offsets(sorted_groups: Ints, n_groups: int) -> Ints:
    """Where each group starts, then the total: a CSR row pointer."""
    return np.concatenate([[0], np.cumsum(np.bincount(sorted_groups, minlength=n_groups))])


def groups_of(group_offsets: Ints) -> Ints:
    """The inverse of `offsets`: each element's group."""
    return np.repeat(np.arange(len(group_offsets) - 1), np.diff(group_offsets))


def binary_matrix(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_matrix:
    """A float32 CSR matrix with sorted indices and a one at each distinct (row, column)."""
    matrix = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
    matrix.data[:] = 1
    return matrix
