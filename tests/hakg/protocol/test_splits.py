from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hakg import HakgError, SplitSettings, from_frames, make_split
from hakg.data.dataset import TEST, TRAIN, GivenSplit
from hakg.protocol.candidates import sampled_candidates
from hakg.protocol.negatives import distinct_negatives, independent_negatives


def log(*rows):
    return from_frames(pd.DataFrame(rows, columns=["user", "item", "timestamp"][: len(rows[0])]))


def pairs(split, part):
    users, items = getattr(split, part).nonzero()
    return set(zip(split.dataset.user_ids[users], split.dataset.item_ids[items], strict=True))


def test_leave_one_out_by_hand():
    split = make_split(log(("a", "x", 1), ("a", "y", 2), ("a", "z", 3), ("a", "x", 9), ("b", "x", 1), ("b", "y", 2)))
    assert pairs(split, "test") == {("a", "x")}
    assert pairs(split, "validation") == {("a", "z")}
    assert pairs(split, "train") == {("a", "y"), ("b", "x"), ("b", "y")}


def test_ties_are_broken_by_ids_and_seed_alone():
    rows = [(f"u{user}", f"i{item}") for user in range(600) for item in range(6)]
    split = make_split(log(*rows))
    assert stats.chisquare(split.test.getnnz(axis=0)).pvalue > 0.001
    assert pairs(make_split(log(("other", "extra"), *rows[::-1])), "test") == pairs(split, "test")
    assert pairs(make_split(log(*rows), SplitSettings(seed=1)), "test") != pairs(split, "test")


@given(st.integers(0, 10_000), st.sampled_from(["leave-one-out", "ratio"]))
def test_parts_partition_the_interactions_and_everyone_trains(random_dataset, seed, method):
    dataset = random_dataset(seed, n_users=12, n_items=20)
    split = make_split(dataset, SplitSettings(method=method, ratio=0.6))
    total = (split.train + split.validation + split.test).toarray()
    assert total.max() == 1 and total.sum() == len(dataset.users) and total[dataset.users, dataset.items].all()
    assert split.train.getnnz(axis=1)[dataset.users].all()


def test_ratio_rounds_stochastically_and_a_tenth_validates():
    dataset = log(*[(f"u{user}", f"i{item}") for user in range(3000) for item in range(4)])
    split = make_split(dataset, SplitSettings(method="ratio", ratio=0.9))
    assert split.test.nnz / 12_000 == pytest.approx(0.1, abs=0.01)
    assert set(split.test.getnnz(axis=1)) == {0, 1}
    assert split.validation.nnz == round(0.1 * (12_000 - split.test.nnz))


def test_a_given_split_is_kept_and_gains_validation(planted):
    parts = np.where(np.arange(len(planted.dataset.users)) % 10 == 3, TEST, TRAIN)
    dataset = replace(planted.dataset, given_split=GivenSplit(parts))
    split = make_split(dataset)
    assert (split.test.indices == dataset.items[parts == TEST]).all()
    assert (split.validation.getnnz(axis=1) == 1).all()
    assert "validation drawn" in split.description
    assert pairs(make_split(dataset, SplitSettings(method="leave-one-out")), "test") == pairs(planted, "test")


def test_too_little_data_is_refused():
    with pytest.raises(HakgError, match="too small to split"):
        make_split(log(("a", "x"), ("a", "y"), ("b", "x")))


def test_candidates_are_distinct_unseen_and_sorted(planted):
    found = sampled_candidates(planted, "test", planted.evaluated_users())
    assert (np.bincount(found.users) == 101).all()
    assert (np.diff(found.users * 1000 + found.items) > 0).all()
    assert (np.asarray(planted.seen["test"][found.users, found.items]).ravel() == found.held_out).all()


def test_validation_candidates_ignore_the_test_items(planted):
    other = replace(planted, test=planted.test[::-1])
    first, second = (sampled_candidates(each, "validation", planted.evaluated_users()) for each in (planted, other))
    assert (first.items == second.items).all()


def test_negatives_are_uniform_over_the_unseen():
    seen, unseen = np.array([0, 1, 4, 5, 9]), [2, 3, 6, 7, 8, 10]
    many = np.arange(3001) * 5, np.tile(seen, 3000), 11, np.arange(3000)
    for drawn in (independent_negatives(*many, 2, np.uint64(1)), distinct_negatives(*many, 2, np.uint64(1))[1]):
        items, counts = np.unique(drawn, return_counts=True)
        assert items.tolist() == unseen and stats.chisquare(counts).pvalue > 0.001


def test_with_too_few_negatives_all_are_used():
    rows, items = distinct_negatives(
        np.array([0, 2, 6]), np.array([0, 2, 0, 1, 2, 3]), 4, np.arange(2), 100, np.uint64(0)
    )
    assert rows.tolist() == [0, 0] and sorted(items) == [1, 3]
