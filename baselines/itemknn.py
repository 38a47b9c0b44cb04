"""ItemKNN: an item scores its similarity to the user's items."""

from typing import Literal

import numpy as np
from implicit.nearest_neighbours import all_pairs_knn
from pydantic import Field
from scipy import sparse

import hakg
from hakg import RowRecommender, Train
from hakg.support.arrays import Floats, Ints
from hakg.support.threads import thread_count


class ItemKNN(RowRecommender):
    """Deshpande and Karypis, "Item-Based Top-N Recommendation Algorithms", TOIS 2004, on implicit's neighbour search.

    Cosine similarity, with `shrink` added to each item's count so that rare items are trusted less. A `weighting`
    makes users with many items count less: by TF-IDF, or by the root of their number of items.
    """

    name = "itemknn"
    role = "reference"
    grid = {"neighbours": [20, 50, 200, 2000], "shrink": [0, 5, 20, 100]}

    class Settings(hakg.Settings):
        neighbours: int = Field(200, ge=1, le=100_000)
        shrink: float = Field(5, ge=0)
        weighting: Literal["none", "idf", "root"] = "none"

    settings: Settings

    def fit(self, train: Train) -> None:
        self.matrix = train.matrix
        lengths = np.maximum(1, train.matrix.getnnz(axis=1))
        weights = {
            "none": np.ones(len(lengths)),
            "idf": np.log(train.matrix.shape[1] / (1 + lengths)) ** 2,
            "root": (lengths / lengths.mean()) ** -0.5,
        }[self.settings.weighting]
        counts = train.matrix.T @ weights + self.settings.shrink
        scaled = sparse.diags(weights**0.5) @ train.matrix @ sparse.diags(np.where(counts > 0, counts, 1) ** -0.5)
        most = min(self.settings.neighbours + 1, train.matrix.shape[1])  # the item itself is among them
        nearest = all_pairs_knn(scaled.tocsr(), most, show_progress=False, num_threads=thread_count())
        nearest = nearest.tocsr().astype(np.float32)
        self.similarity = (nearest - sparse.diags(nearest.diagonal())).T.tocsr()  # column i: i's neighbours

    def score_all(self, users: Ints) -> Floats:
        return (self.matrix[users] @ self.similarity).toarray()
