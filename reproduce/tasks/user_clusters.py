"""Figure 7's measurement: how a few users and their items lie in a model's embedding space."""

from typing import Any

import numpy as np
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_samples

from hakg.protocol.parts import Split
from hakg.protocol.recommender import Recommender
from hakg.support.errors import HakgError

USERS, ITEMS_EACH = 10, 40


def user_clusters(model: Recommender, split: Split) -> dict[str, Any]:
    """Points for seeded users and the training items that only one of them has: its owner, place and silhouette."""
    embeddings = model.embeddings()
    if embeddings is None or tuple(map(len, embeddings)) != split.train.shape:
        raise HakgError(f"{model.name}.embeddings() must return one row for each user and one for each item.")
    users, rng = split.evaluated_users(sample=USERS), np.random.default_rng(split.settings.seed)
    histories = split.train[users]
    unshared = histories.getnnz(axis=0) == 1
    items = [rng.permutation(row.indices[unshared[row.indices]])[:ITEMS_EACH] for row in histories]
    owners = np.concatenate([np.arange(len(users)), np.repeat(np.arange(len(users)), list(map(len, items)))])
    if not 1 < len(users) < len(owners):
        raise HakgError(f"{split.dataset.name} has too few users with items of their own for Figure 7.")
    points = np.vstack([embeddings[0][users], embeddings[1][np.concatenate(items)]]).astype(np.float64)
    perplexity = min(30, (len(points) - 1) / 3)
    places = TSNE(perplexity=perplexity, metric="cosine", init="random", random_state=0).fit_transform(points)
    return {
        "user_ids": split.dataset.user_ids[users].tolist(),
        "owners": owners.tolist(),
        "places": places.tolist(),
        "silhouettes": silhouette_samples(points, owners, metric="cosine").tolist(),
    }
