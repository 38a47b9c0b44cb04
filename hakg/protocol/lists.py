"""A trained model's best items for some users, by original id and name, and the paths behind them."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np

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
    numbers = checked_users(split.dataset, users, top, explain)
    return described(split.dataset, numbers, shortlists(model, split, numbers, top, explain))


def checked_users(dataset: Dataset, users: Iterable[object] | None, top: int, explain: bool) -> Ints:
    """Their numbers."""
    known = {name: number for number, name in enumerate(dataset.user_ids)}
    wanted = known if users is None else [str(users)] if isinstance(users, str | int) else list(map(str, users))
    for user in wanted:
        if user not in known:
            close = get_close_matches(user, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Its users have ids such as {dataset.user_ids[0]!r}."
            raise HakgError(f"{dataset.name} has no user {user!r}. {hint}")
    if not 1 <= top <= LONGEST_LIST:
        raise HakgError(f"A list has from 1 to {LONGEST_LIST:,} items, not {top:,}.")
    if explain and len(wanted) * top > MOST_EXPLAINED:
        raise HakgError(
            f"At most {MOST_EXPLAINED:,} items are explained at once. Name some users, or shorten the lists."
        )
    return np.array([known[user] for user in wanted], np.int64)


def shortlists(
    model: Recommender, split: Split, users: Ints, top: int, explain: bool, progress: Progress = silent
) -> dict[str, Any]:
    """In the dataset's own numbers: "items", "scores" and perhaps "paths", each users x places. -1 is no item."""
    trained_on = split.seen["validation"] if split.settings.refit else split.train
    found: dict[str, Any] = {"items": [], "scores": []} | ({"paths": []} if explain else {})
    for block in in_blocks(users, split.dataset.n_items):
        progress("listing", len(found["items"]), len(users))
        scores, listed = score_catalogue(model, block, trained_on)
        items = best_items(scores, listed, top)
        found["items"] += items.tolist()
        found["scores"] += np.take_along_axis(scores, items, 1).tolist()
        if explain:
            found["paths"] += [
                [reasons(model, split, user, item) for item in own[own >= 0]]
                for user, own in zip(block, items, strict=True)
            ]
    return found
