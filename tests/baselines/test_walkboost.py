"""WalkBoost's features against dense formulas, its trees against scikit-learn, and what it must not learn from."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from baselines import _walk_features, walkboost
from baselines._trees import as_arrays, summed_leaves
from baselines._walk_features import attribute_links, build_tables, features
from baselines.walkboost import WalkBoost, hold_out
from hakg import HakgError, Train
from hakg.data.dataset import Knowledge
from hakg.support.arrays import binary_matrix


def found_features(tables, users, items, long_walks=True):
    places, blocks = zip(*features(tables, users, items, long_walks), strict=True)
    return np.hstack(blocks)[:, np.argsort(np.concatenate(places))]


def rows_to_one(table):
    return table / (table.sum(1, keepdims=True) + 1e-12)


def test_the_walks_and_degrees(random_train, monkeypatch):
    monkeypatch.setattr(_walk_features, "_USERS_AT_ONCE", 3)
    train = random_train(0)
    x, knowledge = train.matrix.toarray().astype(float), train.knowledge
    lengths, counts = x.sum(1, keepdims=True), x.sum(0)
    links = np.zeros((2, 9, 20))  # no two items share a sequel
    for head, relation, tail in zip(knowledge.heads, knowledge.relations, knowledge.tails, strict=True):
        if relation < 2:
            links[relation, head - 7, tail] = 1
    links = sorted((each[:, each.sum(0) > 1] for each in links), key=lambda each: -each.any(1).sum())
    shares = [rows_to_one(each) for each in (*links, np.hstack(links))]
    lifts = [each * counts.sum() / (counts @ each) for each in shares]

    history, others, damped = x / lengths, 1 - np.eye(7), x / counts**0.5
    by_users = (history @ damped.T * others) @ (damped / lengths)
    cosines = damped.T @ damped * (1 - np.eye(9))
    alike = (x / counts**0.25 @ x.T) / (lengths @ lengths.T) ** 0.5 * others
    expected = [by_users, history @ cosines, history @ cosines, rows_to_one(alike**4) @ damped]
    expected += [history @ share @ back.T for share, lift in zip(shares, lifts, strict=True) for back in (share, lift)]
    onward = damped.T @ (damped / lengths)
    expected += [rows_to_one(by_users) @ onward]
    expected += [rows_to_one(by_users) @ share @ lift.T for share, lift in zip(shares, lifts, strict=True)]
    expected += [rows_to_one(history @ shares[-1] @ lifts[-1].T) @ onward]
    usual = history @ counts[:, None]
    degrees = [lengths, usual, counts, lengths.T @ x / counts, *(share @ share.T @ counts for share in shares)]
    expected += [*map(np.log1p, degrees), np.log1p(counts) - np.log1p(usual)]

    users, items = np.divmod(np.random.default_rng(0).permutation(63), 9)
    found = found_features(build_tables(train, attribute_links(train), False), users, items)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, np.broadcast_to(theirs, (7, 9))[users, items], rtol=1e-4, atol=1e-6)


def test_the_low_rank_fits(random_train, monkeypatch):
    monkeypatch.setattr(_walk_features, "BANDS", (2, 7))
    monkeypatch.setattr(_walk_features, "EASE_ITEMS", 6)
    train, (users, items) = random_train(0), np.divmod(np.arange(63), 9)
    x = train.matrix.toarray().astype(float)
    lengths, counts = x.sum(1, keepdims=True), x.sum(0)
    *_, narrow, cosine, wide, _, _, _, _, _, ease = found_features(build_tables(train, [], True), users, items)

    left, strengths, right = np.linalg.svd(x / lengths**0.5 / counts**0.25, full_matrices=False)
    for found, band in ((narrow, 2), (wide, 7)):
        best = left[:, :band] * strengths[:band] @ right[:band]
        np.testing.assert_allclose(found, (best / lengths**0.5).ravel(), atol=1e-4)
    sides = (side[:, :2] * strengths[:2] ** 0.5 for side in (left, right.T))
    of_users, of_items = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in sides)
    np.testing.assert_allclose(cosine, (of_users @ of_items.T).ravel(), atol=1e-3)

    popular, expected = np.argsort(-counts, kind="stable")[:6], np.zeros((7, 9))
    for item in popular:
        rest = x[:, popular[popular != item]]
        ridge = (20 + 2 * x.sum() / 6) * np.eye(5)
        expected[:, item] = rest @ np.linalg.solve(rest.T @ rest + ridge, rest.T @ x[:, item])
    np.testing.assert_allclose(ease, expected.ravel(), atol=1e-5)


def test_the_trees_as_arrays_score_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1300, 4)).astype(np.float32)
    rows[:, 3] = 1 + rng.integers(6, size=1300) * np.finfo(np.float32).eps  # thresholds that no float32 holds
    labels = rows[:, 0] * rows[:, 1] + (rows[:, 3] - 1) * 4e6 + rng.normal(size=1300) > 1
    booster = HistGradientBoostingClassifier(max_iter=12, max_leaf_nodes=9, random_state=0).fit(rows, labels)
    trees = as_arrays(booster)
    assert 3 in trees[1]
    difference = booster.decision_function(rows) - summed_leaves(rows.T.copy(), *trees)
    np.testing.assert_allclose(difference, np.log(labels.mean() / (1 - labels.mean())), atol=1e-9)


def with_a_long_tail():
    """Each user has 3 of 20 common items, and 3 that nobody else has. The last 5 items have no interaction."""
    rng = np.random.default_rng(0)
    items = np.hstack([rng.random((300, 20)).argsort(1)[:, :3], 20 + np.arange(900).reshape(300, 3)])
    knowledge = Knowledge(*np.zeros((3, 0), int), (), np.repeat([0, 1], [300, 925]), ("user", "item"))
    return Train(binary_matrix(np.repeat(np.arange(300), 6), items.ravel(), (300, 925)), knowledge, None)


def test_a_hold_out_hides_its_positives_and_offers_no_item_that_is_left_without_users():
    matrix = with_a_long_tail().matrix
    rest, users, items, labels = hold_out(matrix, 30, np.random.default_rng(0))
    assert (matrix.toarray()[users, items] == labels).all() and 100 < labels.sum() < 200
    assert not rest.toarray()[users, items].any() and (rest > matrix).nnz == 0
    assert rest.getnnz(axis=0)[items].all() and (rest.getnnz(axis=1) == 5).all()


def test_an_item_gains_nothing_by_having_no_training_data(monkeypatch):
    """Such an item is in the catalogue only because it is held out for someone."""
    train = with_a_long_tail()

    def advantage():
        """In log odds, over items with one user."""
        (model := WalkBoost(trees=30, factors=False)).fit(train)
        cold, rare = (model.score(np.arange(100), first + np.arange(100) % 5) for first in (920, 915))
        return (cold - rare).mean()

    def every_item_an_example(matrix, negatives, rng):
        rest, users, items, labels = hold_out(matrix, negatives, rng)
        owners, hidden = (matrix - rest).nonzero()
        drawn = labels == 0
        return rest, np.append(owners, users[drawn]), np.append(hidden, items[drawn]), np.r_[[1] * 300, labels[drawn]]

    assert advantage() < 0.05
    monkeypatch.setattr(walkboost, "hold_out", every_item_an_example)
    assert advantage() > 2  # so the data does hold the trap


def test_it_reads_neither_times_nor_validation(planted):
    class Untouchable:
        def __getattribute__(self, name):
            raise AssertionError("it read the times")

    scores = []
    for times in (None, Untouchable()):
        model = WalkBoost(trees=5)
        model.fit(Train(planted.train, planted.dataset.knowledge, None, times=times))
        scores.append(model.score(np.zeros(144, int), np.arange(144)))
    assert (scores[0] == scores[1]).all() and scores[0].std() > 0


def test_users_with_one_item_each_are_refused():
    train = with_a_long_tail()
    with pytest.raises(HakgError, match="two or more training items"):
        WalkBoost(factors=False).fit(replace(train, matrix=binary_matrix(range(300), range(300), (300, 925))))
