"""EASE: a linear item-to-item model in closed form."""

from typing import Any

import numpy as np
from pydantic import Field
from scipy.linalg import lapack

from hakg import HakgError, Range, RowRecommender, SelfTuning, Train
from hakg.support.arrays import Floats, Ints
from hakg.support.limits import available_memory

_BLOCK = 512


class EASE(SelfTuning, RowRecommender):
    """Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019. Solved in single precision."""

    name = "ease"
    role = "reference"
    grid = {"l2": Range(5.0, 50_000.0, log=True)}
    ladders = {"l2": [5, 12, 30, 80, 200, 500, 1250, 3000, 8000, 20_000, 50_000]}

    class Settings(SelfTuning.Settings):
        l2: float | None = Field(None, gt=0)

    settings: Settings

    def learn(self, train: Train, settings: Any) -> None:
        self.matrix, n_items = train.matrix, train.matrix.shape[1]
        self.weights = np.empty((0, 0), np.float32)  # frees the last try's
        needed, available = 4 * n_items * (n_items + 6 * _BLOCK), available_memory()
        if needed > 0.8 * available:
            raise HakgError(
                f"ease needs {needed / 1e9:,.1f} GB for {n_items:,} items, and {available / 1e9:,.1f} GB is free. "
                "Leave it out with MODELS, or use itemknn or ials."
            )
        gram, by_item = np.empty((n_items, n_items), np.float32), train.matrix.T.tocsr()
        for first in range(0, n_items, _BLOCK):
            (by_item[first : first + _BLOCK] @ train.matrix).toarray(out=gram[first : first + _BLOCK])
        gram.flat[:: n_items + 1] += settings.l2
        # Inverted in place. LAPACK sees the transpose, so its upper triangle is our lower one.
        factor, failed = lapack.spotrf(gram.T, overwrite_a=True)
        if failed:
            raise HakgError(f"ease cannot invert its matrix with l2={settings.l2:g}. Raise l2.")
        inverse = lapack.spotri(factor, overwrite_c=True)[0].T
        for first in range(0, n_items, _BLOCK):
            rows = slice(first, first + _BLOCK)
            inverse[rows, first:] += np.triu(inverse[first:, rows].T, 1)
        inverse /= -inverse.diagonal().copy()
        np.fill_diagonal(inverse, 0)
        self.weights = inverse

    def score_all(self, users: Ints) -> Floats:
        return self.matrix[users] @ self.weights
