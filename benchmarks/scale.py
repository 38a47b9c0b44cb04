"""How costs grow, on generated data with Zipf-like degrees."""

from collections.abc import Iterator

import numpy as np

from baselines.fmg import FMG
from benchmarks.measure import Row, cpu_settings, seconds, set_up
from hakg import HAKG, Dataset, make_split
from hakg.data.dataset import Knowledge
from hakg.protocol.parts import Split
from hakg.support.arrays import Ints

_USUAL = 5000, 10_000, 8000, 400_000, 60_000  # users, items, attributes, interactions, triples: about Last-FM's
_SCORED_ITEMS, _FMG_EPOCHS = 640, 30


def growth() -> Iterator[Row]:
    splits = [make_split(_generated(*(factor * size for size in _USUAL))) for factor in (1, 10)]
    usual, large = map(_scored_pair, splits)
    yield Row("A scored HAKG pair, at ten times the users and items", large, "the usual size", usual, most=4)
    _fmg_fit(make_split(_generated(*(size // 20 for size in _USUAL))))  # compiles its kernels
    (usual, _), (large, set_up_share) = map(_fmg_fit, splits)
    remark = f"set-up and {_FMG_EPOCHS} epochs, from one; set-up is {set_up_share:.0%} of ours"
    yield Row("FMG's fit, at ten times the users and items", large, "the usual size", usual, remark=remark, most=12)


def _scored_pair(split: Split) -> float:
    """With its paths, and with as many pairs an item as scoring every user's candidates has."""
    model = set_up(HAKG(**cpu_settings("hakg", split) | {"warm_start": False}), split).model
    (n_users, n_items), rng = split.train.shape, np.random.default_rng(0)
    items = np.repeat(rng.choice(n_items, _SCORED_ITEMS, replace=False), 101 * n_users // n_items)
    users = rng.integers(n_users, size=len(items))
    model.score(users[:9], items[:9])
    return seconds(model.score, users, items) / len(items)


def _fmg_fit(split: Split) -> tuple[float, float]:
    loop = set_up(model := FMG(), split)
    whole = model.log.seconds["setup"] + _FMG_EPOCHS * seconds(loop.epoch, 1)
    return whole, model.log.seconds["setup"] / whole


def _generated(n_users: int, n_items: int, n_attributes: int, interactions: int, triples: int) -> Dataset:
    rng = np.random.default_rng(0)

    def skewed(count: int, left: int, right: int) -> tuple[Ints, Ints]:
        """Distinct pairs, sorted."""
        weights = [1 / (rng.permutation(size) + 20.0) ** 0.8 for size in (left, right)]
        ends = [rng.choice(len(each), 2 * count, p=each / each.sum()) for each in weights]
        return np.divmod(np.sort(rng.permutation(np.unique(ends[0] * right + ends[1]))[:count]), right)

    (users, items), (heads, tails) = skewed(interactions, n_users, n_items), skewed(triples, n_items, n_attributes)
    types = np.concatenate([np.repeat([0, 1], [n_users, n_items]), 2 + np.arange(n_attributes) % 3])
    knowledge = Knowledge(
        n_users + heads, tails % 3, n_users + n_items + tails, (*"abc",), types, ("user", "item", *"abc")
    )
    user_ids, item_ids = (np.array([f"{k:07}" for k in range(count)], object) for count in (n_users, n_items))
    return Dataset("generated", user_ids, item_ids, users, items, None, knowledge)
