"""scikit-learn's boosted trees as arrays: they can be stored, and they score many pairs ten times as fast."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel

Trees = tuple[Ints, Ints, Floats, Ints, Ints, Floats]
_PAIRS_AT_ONCE = 512


def as_arrays(booster: HistGradientBoostingClassifier) -> Trees:
    """Where each tree starts, then each node's feature (-1 at a leaf), threshold, children and value."""
    trees = [predictors[0].nodes for predictors in booster._predictors]
    nodes = np.concatenate(trees)
    thresholds = nodes["num_threshold"].astype(np.float32)  # rounded down, so single precision divides as double does
    thresholds = np.where(
        thresholds > nodes["num_threshold"], np.nextafter(thresholds, np.float32(-np.inf)), thresholds
    )
    features = np.where(nodes["is_leaf"], -1, nodes["feature_idx"])
    children = nodes["left"].astype(np.int32), nodes["right"].astype(np.int32)
    return np.cumsum([0, *map(len, trees)]), features, thresholds, *children, nodes["value"].copy()


@kernel(nogil=True)
def summed_leaves(
    table: Floats, starts: Ints, features: Ints, thresholds: Floats, lefts: Ints, rights: Ints, values: Floats
) -> Floats:
    """`table` is features x pairs. A parent comes before its children, so one pass moves all pairs with no branch."""
    totals = np.zeros(table.shape[1])
    for first in range(0, len(totals), _PAIRS_AT_ONCE):
        own = totals[first : first + _PAIRS_AT_ONCE]
        at = np.empty(len(own), np.int32)
        for tree in range(len(starts) - 1):
            at[:] = 0
            for node in range(starts[tree], starts[tree + 1]):
                if features[node] >= 0:
                    row, here = table[features[node], first : first + len(own)], np.int32(node - starts[tree])
                    threshold, left, right = thresholds[node], lefts[node], rights[node]
                    for k in range(len(at)):
                        onward = left if row[k] <= threshold else right
                        at[k] = onward if at[k] == here else at[k]
            leaves = values[starts[tree] :]
            for k in range(len(at)):
                own[k] += leaves[np.uint32(at[k])]
    return totals
