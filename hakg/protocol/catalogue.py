"""Scoring the whole catalogue for a block of users, and the best items of each."""

import numpy as np
from scipy import sparse

from hakg.protocol.recommender import Recommender, checked_scores
from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel


def score_catalogue(
    model: Recommender, users: Ints, known: sparse.csr_matrix, pool: Ints | None = None
) -> tuple[Floats, np.ndarray]:
    """Two tables, users x items: the scores, and whether an item may be listed. It may not if the user has it."""
    listed = np.ones((len(users), known.shape[1]), bool)
    listed[known[users].nonzero()] = False
    if pool is not None:
        listed &= np.isin(np.arange(known.shape[1]), pool)
    table = model.score_all(users.copy())
    if table is not None:
        return checked_scores(model.name, table, listed.shape), listed
    rows, items = listed.nonzero()
    table = np.zeros(listed.shape)
    table[listed] = checked_scores(model.name, model.score(users[rows], items), items.shape)
    return table, listed


def best_items(scores: Floats, listed: np.ndarray, count: int) -> Ints:
    """Users x count, best first, padded with -1. Ties go by one fixed shuffle of the items, as ids may follow rank."""
    return _best_items(scores, listed, np.random.default_rng(0).permutation(scores.shape[1]), count)


@kernel(nogil=True)
def _best_items(scores: Floats, listed: np.ndarray, order: Ints, count: int) -> Ints:
    best, kept = np.full((len(scores), count + 1), -1), np.empty(count + 1, scores.dtype)
    for row in range(len(scores)):
        filled = 0
        for item in order:
            score = scores[row, item]
            if (filled < count or score > kept[count - 1]) and listed[row, item]:
                place = filled
                while place and kept[place - 1] < score:
                    kept[place], best[row, place] = kept[place - 1], best[row, place - 1]
                    place -= 1
                kept[place], best[row, place], filled = score, item, min(filled + 1, count)
    return best[:, :count]
