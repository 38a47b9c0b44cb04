"""The pairs that a model is asked to score."""

from dataclasses import dataclass

import numpy as np

from hakg.protocol.negatives import distinct_negatives
from hakg.protocol.parts import Split
from hakg.support.arrays import Ints, groups_of
from hakg.support.rng import seed_of


@dataclass(frozen=True, eq=False)
class Candidates:
    """Pairs sorted by user and item, so their order says nothing about which are held out."""

    users: Ints
    items: Ints
    held_out: np.ndarray  # bool


def sampled_candidates(split: Split, part: str, users: Ints) -> Candidates:
    """Held-out items and negatives of some sorted users. A user's negatives do not depend on the other users."""
    held_out = getattr(split, part)[users]
    n_items = split.dataset.n_items
    if part == "test" and split.given_negatives is not None:
        rows, items = split.given_negatives[users].nonzero()
    else:
        seed, count = seed_of(split.settings.seed, part == "test"), split.settings.negatives
        pool = split.pools.get(part)
        seen = split.seen[part] if pool is None else split.seen[part][:, pool].sorted_indices()
        rows, items = distinct_negatives(seen.indptr, seen.indices, seen.shape[1], users, count, seed)
        items = items if pool is None else pool[items]
    negative_keys = rows.astype(np.int64) * n_items + items
    held_out_keys = groups_of(held_out.indptr).astype(np.int64) * n_items + held_out.indices
    tagged = np.sort(np.concatenate([2 * negative_keys, 2 * held_out_keys + 1]))
    rows, items = np.divmod(tagged >> 1, n_items)
    return Candidates(users[rows], items, (tagged & 1).astype(bool))
