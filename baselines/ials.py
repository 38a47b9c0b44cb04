"""iALS: weighted matrix factorisation by alternating least squares."""

from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from pydantic import Field
from threadpoolctl import threadpool_limits

from hakg import Range, SelfTuning, Train
from hakg.support.arrays import Floats, Ints
from hakg.support.threads import thread_count


class IALS(SelfTuning):
    """Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets", ICDM 2008, from `implicit`.

    Each least-squares step is solved approximately, by conjugate gradients.
    """

    name = "ials"
    label = "iALS"
    role = "reference"
    grid = {
        "l2": Range(1.0, 500.0, log=True),
        "confidence": Range(1.0, 100.0, log=True),
        "factors": [8, 16, 32, 64, 128],
    }
    ladders = {
        "l2": [0.3, 1, 3, 10, 30, 100, 300],
        "confidence": [1, 3, 10, 30, 100],
        "factors": [4, 8, 16, 32, 64, 128],
    }

    class Settings(SelfTuning.Settings):
        factors: int | None = Field(None, ge=1, le=4096)
        l2: float | None = Field(None, gt=0)
        confidence: float | None = Field(None, gt=0)  # an interaction's weight; every other pair weighs 1
        iterations: int = Field(20, ge=1)

    settings: Settings

    def learn(self, train: Train, settings: Any) -> None:
        with threadpool_limits(1, "blas"):  # implicit threads over users itself
            solver = AlternatingLeastSquares(
                factors=settings.factors,
                regularization=settings.l2,
                alpha=settings.confidence,
                iterations=settings.iterations,
                num_threads=thread_count(),
                random_state=train.seed,
            )
            solver.fit(train.matrix, show_progress=False)
        self.users, self.items = solver.user_factors, solver.item_factors

    def score(self, users: Ints, items: Ints) -> Floats:
        blocks = [slice(first, first + 8192) for first in range(0, max(1, len(users)), 8192)]
        return np.concatenate([np.einsum("ij,ij->i", self.users[users[b]], self.items[items[b]]) for b in blocks])

    def score_all(self, users: Ints) -> Floats:
        return self.users[users] @ self.items.T

    def embeddings(self) -> tuple[Floats, Floats]:
        return self.users, self.items
