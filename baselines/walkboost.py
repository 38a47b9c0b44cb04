"""WalkBoost: boosted trees over the chances of walks. It is this project's own reference, and not a published model."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier

import hakg
from baselines._trees import as_arrays, summed_leaves
from baselines._walk_features import attribute_links, build_tables, features
from hakg import HakgError, Range, Recommender, Train
from hakg.protocol.negatives import distinct_negatives
from hakg.support.arrays import Floats, Ints, binary_matrix, groups_of

MOST_USERS, MOST_HELD_OUT = 16_000, 4  # in one hold-out, and of one user's items
MOST_HOLD_OUTS, INTERACTIONS = 6, 300_000  # small data gets several hold-outs, up to this many interactions in all


class WalkBoost(Recommender):
    """Hide some training items, describe pairs by what remains, and teach trees to find the hidden ones.

    It reads no times. An item with no interaction is never an example: that such an item is in the catalogue shows
    that it is held out for someone, and the trees would learn that.
    """

    name = "walkboost"
    label = "WalkBoost (ours)"
    role = "reference"
    uses_graph = True
    grid = {"learning_rate": Range(0.02, 0.2, log=True), "leaves": Range(4, 64, log=True), "negatives": [15, 30, 60]}
    ablations = {"-graph": {"attributes": False}, "-long": {"long_walks": False}, "-factors": {"factors": False}}

    class Settings(hakg.Settings):
        trees: int = Field(150, ge=1, le=10_000)
        leaves: int = Field(24, ge=2, le=1024)
        learning_rate: float = Field(0.07, gt=0)
        negatives: int = Field(30, ge=1, le=1000)  # for each user in a hold-out
        attributes: bool = True  # the walks through the knowledge graph
        long_walks: bool = True  # of five links
        factors: bool = True  # bands of an SVD, iALS and EASE

    settings: Settings

    def fit(self, train: Train) -> None:
        settings, rng = self.settings, np.random.default_rng(train.seed)
        attributes = attribute_links(train) if settings.attributes else []
        count, rows, labels = int(np.clip(INTERACTIONS // train.matrix.nnz, 1, MOST_HOLD_OUTS)), [], []
        for done in range(count):
            train.progress("holding out", done, count + 1)
            rest, users, items, hidden = hold_out(train.matrix, settings.negatives, rng)
            tables = build_tables(replace(train, matrix=rest), attributes, settings.factors)
            for places, found in features(tables, users, items, settings.long_walks):
                rows.append(found.T)
                labels.append(hidden[places])
        if not labels or np.ptp(known := np.concatenate(labels)) == 0:
            raise HakgError("walkboost needs users with two or more training items, and items that they lack.")
        booster = HistGradientBoostingClassifier(
            max_iter=settings.trees,
            max_leaf_nodes=settings.leaves,
            learning_rate=settings.learning_rate,
            min_samples_leaf=100,
            l2_regularization=5,
            max_features=0.5,
            early_stopping=False,
            random_state=train.seed,
        )
        self.trees = as_arrays(booster.fit(np.vstack(rows), known))
        self.tables = build_tables(train, attributes, settings.factors)

    def score(self, users: Ints, items: Ints) -> Floats:
        scores = np.empty(len(users))
        for places, found in features(self.tables, users, items, self.settings.long_walks):
            scores[places] = summed_leaves(found, *self.trees)
        return scores


def hold_out(
    matrix: sparse.csr_matrix, negatives: int, rng: np.random.Generator
) -> tuple[sparse.csr_matrix, Ints, Ints, Ints]:
    """What remains, then users, items and labels. A user with several items loses a tenth of them, and at least one."""
    owners, lengths = groups_of(matrix.indptr), np.diff(matrix.indptr)
    shuffled = np.argsort(owners + rng.random(matrix.nnz))
    quotas = np.clip(lengths // 10, 1, MOST_HELD_OUT) * (lengths > 1)
    quotas[rng.permutation(np.flatnonzero(quotas))[MOST_USERS:]] = 0
    hidden = np.zeros(matrix.nnz, bool)
    hidden[shuffled] = np.arange(matrix.nnz) - matrix.indptr[owners] < quotas[owners]
    rest = binary_matrix(owners[~hidden], matrix.indices[~hidden], matrix.shape)
    usable = rest.getnnz(axis=0) > 0
    if not usable[matrix.indices[hidden]].any():  # no item has a second user
        usable = matrix.getnnz(axis=0) > 0
    hidden &= usable[matrix.indices]
    users, seed = np.unique(owners[hidden]), rng.integers(2**63, dtype=np.uint64)
    rows, drawn = distinct_negatives(matrix.indptr, matrix.indices, matrix.shape[1], users, negatives, seed)
    items = np.append(matrix.indices[hidden], drawn[usable[drawn]])
    return (
        rest,
        np.append(owners[hidden], users[rows[usable[drawn]]]),
        items,
        (np.arange(len(items)) < hidden.sum()).astype(int),
    )
