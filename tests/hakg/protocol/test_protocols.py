"""Splits in time and by item, refitting, and a given split's repeats."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from baselines.bprmf import BPRMF
from baselines.mostpop import MostPop
from hakg import HAKG, HakgError, Recommender, Scoring, SplitSettings, evaluate, fit, from_frames, make_split
from hakg.data.dataset import TEST, TRAIN, VALIDATION, GivenSplit
from hakg.data.planted import private_directors
from hakg.protocol.candidates import sampled_candidates
from hakg.support.arrays import binary_matrix
from hakg.training.loop import Loop

DAYS = [("a", "p", 1), ("b", "p", 2), ("a", "q", 3), ("b", "r", 4), ("c", "p", 6), ("a", "r", 6), ("b", "q", 9)]


def pairs(split, part):
    users, items = getattr(split, part).nonzero()
    return {
        user + item for user, item in zip(split.dataset.user_ids[users], split.dataset.item_ids[items], strict=True)
    }


@pytest.fixture(scope="module")
def days():
    return from_frames(
        pd.DataFrame([(u, i, f"2024-01-0{d}") for u, i, d in DAYS], columns=["user", "item", "timestamp"])
    )


@pytest.mark.parametrize(
    "cut", [{"cut": "2024-01-06"}, {"cut": "2024-01-06T01:00+01:00"}, {"cut": 1704499200}, {"ratio": 0.72}]
)
def test_a_temporal_split_by_hand(days, cut):
    split = make_split(days, SplitSettings(method="temporal", **cut))
    assert [pairs(split, part) for part in ("train", "validation", "test")] == [
        {"ap", "bp", "aq"},
        {"br"},
        {"ar", "bq"},
    ]
    assert (
        split.description
        == "cut in time at 2024-01-06, with 57% before it, 1 test users with no training data left out"
    )
    assert "cp" in pairs(make_split(days, SplitSettings(method="temporal", new_users=True, **cut)), "test")


@pytest.mark.parametrize(
    ("cut", "message"), [("2023-01-01", "from 2024-01-01 to 2024-01-09"), ("1/6/24", "cannot be read")]
)
def test_a_bad_cut(days, cut, message):
    with pytest.raises(HakgError, match=message):
        make_split(days, SplitSettings(method="temporal", cut=cut))


class Spy(Recommender):
    name = "spy"

    def fit(self, train):
        self.train = train

    def score(self, users, items):
        return np.zeros(len(users))


def test_a_model_gets_the_times_and_ids_of_training_data_only(days):
    fit(spy := Spy(), make_split(days, SplitSettings(method="temporal", cut="2024-01-06")))
    day = (spy.train.times.toarray() - 1704067200).clip(-1) // 86400 + 1
    assert day.tolist() == [[1, 3, 0], [2, 0, 0], [0, 0, 0]] and list(spy.train.graph.node_ids) == list("abcpqr")


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(0)
    log = {
        "user": rng.integers(1500, size=30_000),
        "item": rng.integers(1500, size=30_000),
        "timestamp": rng.integers(10**9, 2 * 10**9, 30_000),
    }
    triples = {"head": rng.integers(1500, size=4000), "relation": "is", "tail": rng.integers(100, size=4000)}
    return from_frames(pd.DataFrame(log), pd.DataFrame(triples))


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("method", ["temporal", "cold-items"])
def test_on_noise_nothing_that_a_model_is_given_beats_chance(noise, method, refit):
    """Each signal is tried both ways up, as a model could learn either."""
    split = make_split(noise, SplitSettings(method=method, refit=refit))
    fit(spy := Spy(), split)
    train, graph = spy.train, spy.train.graph
    matrix, links = train.matrix, graph.users_and_items(graph.adjacency(1, 2))[1]
    by_item = [matrix.getnnz(axis=0), train.times.max(0).toarray().ravel(), links.getnnz(axis=1), np.arange(1500)]
    by_item.append(np.isin(np.arange(1500), [] if train.warm_items is None else train.warm_items) * 1.0)
    tables = [np.tile(each, (1500, 1)) for each in by_item]
    tables += [(matrix @ each @ each.T).toarray() for each in (links, matrix.T)]
    for table in tables:
        for sign in (1, -1):
            spy.score = lambda users, items, table=sign * table: table[users, items]
            assert evaluate(spy, split).mean("hit@10") == pytest.approx(10 / 101, abs=0.025)


def test_new_items_keep_their_links_and_meet_only_one_another(noise):
    split = make_split(noise, SplitSettings(method="cold-items"))
    assert [len(split.pools[part]) for part in ("train", "validation", "test")] == [1080, 120, 300]
    for part in ("validation", "test"):
        assert set(sampled_candidates(split, part, split.evaluated_users(part)).items) == set(split.pools[part])
        assert not split.train[:, split.pools[part]].nnz
    fit(model := BPRMF(max_epochs=1), split)
    assert set(Loop(model, model.train).examples(1)[1]) == set(split.pools["train"])
    assert (evaluate(model, split, Scoring(ranking="full")).competitors == 299).all()
    assert (model.train.knowledge.heads == noise.knowledge.heads).all()


def test_the_graph_finds_new_items_and_interactions_alone_do_not():
    split = make_split(private_directors(), SplitSettings(method="cold-items"))
    sizes = {"entity_size": 16, "type_size": 8, "relation_size": 8, "attention_size": 16, "paths": 5}
    models = HAKG(**sizes, max_epochs=4, learning_rate=0.005, batch_size=128), BPRMF(max_epochs=20)
    for model in models:
        fit(model, split)
    graph, plain = (evaluate(model, split).mean("hit@10") for model in models)
    assert graph > 0.95 and plain < 0.2


def test_a_refit_trains_on_both_parts_for_the_epochs_that_validation_chose(planted, tmp_path):
    settings, split = {"patience": 2, "learning_rate": 0.05}, make_split(planted.dataset, SplitSettings(refit=True))
    fit(usual := BPRMF(**settings), planted)
    by_hand = BPRMF(**settings, max_epochs=usual.log.best_epoch)
    Loop(
        by_hand, replace(usual.train, matrix=planted.seen["validation"], validate=lambda *_: len(by_hand.log.epochs))
    ).run()
    for _ in ("trained", "resumed"):
        fit(refitted := BPRMF(**settings), split, checkpoints=tmp_path)
        assert (refitted.score_all(np.arange(9)) == by_hand.score_all(np.arange(9))).all()
        assert (refitted.log.best_epoch, refitted.log.converged) == (usual.log.best_epoch, True)
    with pytest.raises(HakgError, match="cannot be scored"):
        evaluate(refitted, split, Scoring(part="validation"))


def test_a_loop_of_its_own_chooses_without_seeing_the_validation_pairs(planted):
    class Chooser(Spy):
        def fit(self, train):
            """Remembering the training pairs would win, if they held the validation pairs."""
            seen = train.matrix.toarray()
            tables = {"memory": seen, "neighbours": seen @ seen.T @ seen}
            self.choice = max(tables, key=lambda name: train.validate(lambda users, items: tables[name][users, items]))
            self.pairs = train.matrix.nnz

    fit(model := Chooser(), make_split(planted.dataset, SplitSettings(refit=True)))
    assert (model.choice, model.pairs) == ("neighbours", planted.train.nnz + planted.validation.nnz)


def test_test_pairs_that_also_train_are_left_out_or_missed(days):
    """Pairs in order: ap aq ar bp bq br cp. The test file also lists ap and cp."""
    parts = np.array([TRAIN, VALIDATION, TEST, TRAIN, TRAIN, TEST, TRAIN])
    split = make_split(replace(days, given_split=GivenSplit(parts, None, binary_matrix([0, 2], [0, 0], (3, 3)))))
    fit(model := MostPop(), split)
    found = [
        evaluate(model, split, Scoring(ranking="full", repeats=kind)).per_user("recall@3")
        for kind in ("left-out", "misses")
    ]
    assert [each.tolist() for each in found] == [[1, 1], [0.5, 1, 0]]
