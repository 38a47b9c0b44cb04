"""RP3beta: a three-step random walk, with popular items held back."""

from typing import Any

import numpy as np
from pydantic import Field
from scipy import sparse

from baselines._neighbours import nearest_items
from hakg import Range, RowRecommender, SelfTuning, Train
from hakg.support.arrays import Floats, Ints


class RP3beta(SelfTuning, RowRecommender):
    """Paudel et al., "Updatable, Accurate, Diverse, and Scalable Recommendations for Interactive Applications", 2016.

    Each step's chance is raised to `alpha`, and a walk is divided by its last item's count raised to `beta`. Each of
    the user's items keeps only its likeliest `neighbours`.
    """

    name = "rp3beta"
    role = "reference"
    grid = {"alpha": Range(0.0, 1.5), "beta": Range(0.0, 1.0), "neighbours": Range(10, 5000, log=True)}
    ladders = {
        "beta": [0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9],
        "alpha": [0.0, 0.25, 0.5, 0.75, 1.0, 1.25],
        "neighbours": [8, 20, 60, 200, 600, 2000, 5000],
    }

    class Settings(SelfTuning.Settings):
        alpha: float | None = Field(None, ge=0, le=4)
        beta: float | None = Field(None, ge=0, le=4)
        neighbours: int | None = Field(None, ge=1, le=100_000)

    def learn(self, train: Train, settings: Any) -> None:
        lengths, counts = (np.maximum(1.0, train.matrix.getnnz(axis=axis)) for axis in (1, 0))
        nearest = nearest_items(train.matrix, lengths**-settings.alpha, counts**-settings.beta, settings.neighbours)
        self.onward = (sparse.diags(counts ** (settings.beta - settings.alpha)) @ nearest).astype(np.float32)
        self.first_step = (sparse.diags(lengths**-settings.alpha) @ train.matrix).astype(np.float32)

    def score_all(self, users: Ints) -> Floats:
        return (self.first_step[users] @ self.onward).toarray()
