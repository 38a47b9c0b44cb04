"""ItemKNN: an item scores its similarity to the user's items."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from baselines._neighbours import nearest_items
from hakg import Range, RowRecommender, SelfTuning, Train
from hakg.support.arrays import Floats, Ints


class ItemKNN(SelfTuning, RowRecommender):
    """Deshpande and Karypis, "Item-Based Top-N Recommendation Algorithms", TOIS 2004, on implicit's neighbour search.

    Cosine similarity, with `shrink` added to each item's count so that rare items are trusted less. A `weighting`
    makes users with many items count less: by TF-IDF, or by the root of their number of items.
    """

    name = "itemknn"
    role = "reference"
    grid = {
        "neighbours": Range(5, 5000, log=True),
        "shrink": [0, 5, 20, 100, 500],
        "weighting": ["none", "idf", "root"],
    }
    ladders = {
        "neighbours": [8, 20, 60, 200, 600, 2000, 5000],
        "shrink": [0, 5, 20, 100, 500],
        "weighting": ["idf", "none", "root"],
    }

    class Settings(SelfTuning.Settings):
        neighbours: int | None = Field(None, ge=1, le=100_000)
        shrink: float | None = Field(None, ge=0)
        weighting: Literal["none", "idf", "root"] | None = None

    settings: Settings

    def learn(self, train: Train, settings: Any) -> None:
        self.matrix = train.matrix
        lengths = np.maximum(1, train.matrix.getnnz(axis=1))
        weights = {
            "none": np.ones(len(lengths)),
            "idf": np.log(train.matrix.shape[1] / (1 + lengths)) ** 2,
            "root": (lengths / lengths.mean()) ** -0.5,
        }[settings.weighting]
        counts = train.matrix.T @ weights + settings.shrink
        nearest = nearest_items(train.matrix, weights, np.where(counts > 0, counts, 1) ** -0.5, settings.neighbours)
        self.similarity = nearest.T.tocsr()  # column i: i's neighbours

    def score_all(self, users: Ints) -> Floats:
        return (self.matrix[users] @ self.similarity).toarray()
