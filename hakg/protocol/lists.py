"""A trained model's best items for some users, by original id and name, and the paths behind them."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np
from scipy import sparse

from hakg.data.dataset import Dataset
from hakg.protocol.catalogue import best_items, in_blocks, score_catalogue
from hakg.protocol.naming import described
from hakg.protocol.parts import Split
from hakg.protocol.reasons import reasons
from hakg.protocol.recommender import Progress, Recommender, silent
from hakg.support.arrays import Ints
from hakg.support.errors import HakgError

LONGEST_LIST = 1000
MOST_EXPLAINED = 100_000  # items in all


def recommend(
    model: Recommender, split: Split, users: Iterable[object] | None = None, top: int = 20, explain: bool = False
) -> list[dict[str, Any]]:
    """One {"user", "items"} for each of these original ids, or for everyone. What the model trained on is left out."""
    numbers = user_numbers(split.dataset, users)
    check_length(len(numbers), top, explain)
    return described(split.dataset, numbers, shortlists(model, split, numbers, top, explain))


def user_numbers(dataset: Dataset, users: Iterable[object] | None) -> Ints:
    """Of several original ids, of one, or with None of everyone."""
    if users is None:
        return np.arange(dataset.n_users)
    known = {name: number for number, name in enumerate(dataset.user_ids)}
    wanted = [str(users)] if np.isscalar(users) else list(map(str, users))
    for user in wanted:
        if user not in known:
            close = get_close_matches(user, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Its users have ids such as {dataset.user_ids[0]!r}."
            raise HakgError(f"{dataset.name} has no user {user!r}. {hint}")
    return np.array([known[user] for user in wanted], np.int64)


def check_length(n_users: int, top: int, explain: bool) -> None:
    if not (isinstance(top, int | np.integer) and 1 <= top <= LONGEST_LIST):
        raise HakgError(f"A list has from 1 to {LONGEST_LIST:,} items, not {top!r}.")
    if explain and n_users * top > MOST_EXPLAINED:
        raise HakgError(
            f"At most {MOST_EXPLAINED:,} items are explained at once. Name some users, or shorten the lists."
        )


def shortlists(
    model: Recommender, split: Split, users: Ints, top: int, explain: bool, progress: Progress = silent
) -> dict[str, Any]:
    """In the dataset's own numbers: "items", "scores" and perhaps "paths", each users x places. -1 is no item."""
    found: dict[str, Any] = {"items": [], "scores": []}
    for block in in_blocks(users, split.dataset.n_items):
        progress("listing", len(found["items"]), len(users))
        scores, listed = score_catalogue(model, block, trained_on(split))
        items = best_items(scores, listed, top)
        found["items"] += items.tolist()
        found["scores"] += np.take_along_axis(scores, items, 1).tolist()
    if explain:
        found["paths"] = []
        for user, own in zip(users, found["items"], strict=True):
            progress("explaining", len(found["paths"]), len(users))
            found["paths"].append([reasons(model, split, user, item) for item in own if item >= 0])
    return found


def trained_on(split: Split) -> sparse.csr_matrix:
    return split.seen["validation"] if split.settings.refit else split.train
