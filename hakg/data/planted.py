"""Small generated datasets whose right answer is known, for checking that a model learns."""

import numpy as np

from hakg.data.dataset import ITEM, USER, Dataset, Knowledge
from hakg.support.arrays import Ints, Texts

ATTRIBUTE = 2
FIRST_DAY, DAY = 1_704_067_200.0, 86_400.0  # 1 January 2024; each user takes one item a day


def communities(groups: int = 12, users_each: int = 12, items_each: int = 12, seed: int = 0) -> Dataset:
    """Each user takes most items of one group, and a genre marks each group. Popularity says nothing.

    The last item of each group has no genre. The catalogue also has an item with a genre and no interactions,
    and one with neither.
    """
    rng = np.random.default_rng(seed)
    n_users, taken = groups * users_each, items_each - 2
    places = rng.permuted(np.tile(np.arange(items_each), (n_users, 1)), axis=1)[:, :taken]
    items = (np.arange(n_users) // users_each * items_each)[:, None] + places
    grouped = np.arange(groups * items_each)
    linked = np.append(grouped[grouped % items_each < items_each - 1], len(grouped))
    return _dataset("communities", items, len(grouped) + 2, linked, linked // items_each % groups, "genre")


def private_directors(n_users: int = 150, items_each: int = 8) -> Dataset:
    """Each user takes the items of a director whom nobody else watches: only the graph leads to a held-out item."""
    items = np.arange(n_users * items_each)
    return _dataset("directors", items.reshape(n_users, -1), len(items), items, items // items_each, "director")


def _dataset(name: str, histories: Ints, n_items: int, linked: Ints, attributes: Ints, kind: str) -> Dataset:
    """`histories` has a row of items for each user, oldest first."""
    n_users, length = histories.shape
    times = np.argsort(histories, axis=1).ravel()
    user_ids, item_ids = _ids("u", n_users), _ids("i", n_items)
    node_ids = np.concatenate([user_ids, item_ids, _ids(kind, attributes.max() + 1)])
    knowledge = Knowledge(
        heads=n_users + linked,
        relations=np.zeros(len(linked), np.int32),
        tails=n_users + n_items + attributes,
        relation_names=(kind,),
        node_types=np.repeat([USER, ITEM, ATTRIBUTE], [n_users, n_items, attributes.max() + 1]),
        type_names=("user", "item", kind),
        node_ids=node_ids,
        node_names=np.full(len(node_ids), "", object),
    )
    users, items = np.repeat(np.arange(n_users), length), np.sort(histories, axis=1).ravel()
    return Dataset(name, user_ids, item_ids, users, items, times, knowledge, seconds=FIRST_DAY + DAY * times)


def _ids(prefix: str, count: int) -> Texts:
    return np.array([f"{prefix}{number:06}" for number in range(count)], object)
