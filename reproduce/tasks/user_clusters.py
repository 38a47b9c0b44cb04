"""Figure 7's measurement: how groups of ten users and their items lie in a model's embedding space."""

from typing import Any

import numpy as np
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_samples

from hakg.protocol.parts import Split
from hakg.protocol.recommender import Recommender
from hakg.support.arrays import Floats, Ints
from hakg.support.errors import HakgError

USERS, ITEMS_EACH = 10, 40
GROUPS = 50  # one is drawn, and is too few to tell models apart


def user_clusters(model: Recommender, split: Split) -> dict[str, Any]:
    """Each point's owner, place and silhouette in the drawn group, and each user's mean silhouette in the others."""
    embeddings = model.embeddings()
    if embeddings is None or tuple(map(len, embeddings)) != split.train.shape:
        raise HakgError(f"{model.name}.embeddings() must return one row for each user and one for each item.")
    rng = np.random.default_rng(split.settings.seed)

    def points_of(users: Ints) -> tuple[Floats, Ints]:
        """The users, then the training items that only one of them has."""
        histories = split.train[users]
        unshared = histories.getnnz(axis=0) == 1
        items = [rng.permutation(row.indices[unshared[row.indices]])[:ITEMS_EACH] for row in histories]
        owners = np.concatenate([np.arange(len(users)), np.repeat(np.arange(len(users)), list(map(len, items)))])
        return np.vstack([embeddings[0][users], embeddings[1][np.concatenate(items)]]).astype(np.float64), owners

    drawn = split.evaluated_users(sample=USERS)
    points, owners = points_of(drawn)
    if not 1 < len(drawn) < len(owners):
        raise HakgError(f"{split.dataset.name} has too few users with items of their own for Figure 7.")
    rest = rng.permutation(np.setdiff1d(split.evaluated_users(sample=GROUPS * USERS), drawn))
    others = map(points_of, rest[: len(rest) // USERS * USERS].reshape(-1, USERS))
    perplexity = min(30, (len(points) - 1) / 3)
    places = TSNE(perplexity=perplexity, metric="cosine", init="random", random_state=0).fit_transform(points)
    return {
        "user_ids": split.dataset.user_ids[drawn].tolist(),
        "owners": owners.tolist(),
        "places": places.tolist(),
        "silhouettes": silhouette_samples(points, owners, metric="cosine").tolist(),
        "other_users": [each for group in others for each in _by_user(*group)],
    }


def _by_user(points: Floats, owners: Ints) -> list[float]:
    if len(owners) == USERS:  # no user has an item of their own
        return []
    return (np.bincount(owners, silhouette_samples(points, owners, metric="cosine")) / np.bincount(owners)).tolist()
