from itertools import permutations

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from hakg import HakgError, Recommender, Scoring, SplitSettings, evaluate, make_split
from hakg.protocol.candidates import sampled_candidates
from hakg.protocol.metrics import Ranks, parse_metric


class Fixed(Recommender):
    name = "fixed"

    def __init__(self, table, rows=False):
        super().__init__()
        self.table, self.rows = table, rows

    def fit(self, train):
        pass

    def score(self, users, items):
        return self.table[users, items]

    def score_all(self, users):
        return self.table[users] if self.rows else None


def trec(relevant, scores, cutoff):
    """Per query. trec_eval's reciprocal rank has no cut-off, so the lists are cut first."""
    names = {"hit": "success", "ndcg": "ndcg_cut", "recall": "recall", "precision": "P"}
    top = {query: dict(sorted(own.items(), key=lambda pair: -pair[1])[:cutoff]) for query, own in scores.items()}
    measures = {f"{name}.{cutoff}" for name in names.values()} | {"recip_rank"}
    found = pytrec_eval.RelevanceEvaluator(relevant, measures).evaluate(top)
    keys = {metric: f"{name}_{cutoff}" for metric, name in names.items()} | {"mrr": "recip_rank"}
    return {metric: np.array([found[query][key] for query in relevant]) for metric, key in keys.items()}


@pytest.fixture(scope="module")
def table(planted):
    shape = planted.train.shape
    return np.random.default_rng(0).permutation(shape[0] * shape[1]).reshape(shape).astype(float)


@pytest.mark.parametrize("cutoff", [1, 5, 10, 15, 60])
@pytest.mark.parametrize("method", ["leave-one-out", "ratio"])
def test_sampled_metrics_match_trec_eval(planted, table, method, cutoff):
    split = make_split(planted.dataset, SplitSettings(method=method, ratio=0.7))
    candidates = sampled_candidates(split, "test", split.evaluated_users())
    relevant, scores, owners = {}, {}, []
    for user, item in zip(*split.test.nonzero(), strict=True):
        negatives = candidates.items[(candidates.users == user) & ~candidates.held_out]
        relevant[f"{user} {item}"] = {str(item): 1}
        scores[f"{user} {item}"] = {str(each): table[user, each] for each in (item, *negatives)}
        owners.append(user)
    ranks = evaluate(Fixed(table), split)
    for metric, values in trec(relevant, scores, cutoff).items():
        expected = [values[np.array(owners) == user].mean() for user in ranks.evaluated]
        np.testing.assert_allclose(ranks.per_user(f"{metric}@{cutoff}"), expected, atol=1e-9)


@pytest.mark.parametrize("rows", [False, True])
@pytest.mark.parametrize("cutoff", [1, 2, 20, 500])
def test_full_ranking_matches_trec_eval(planted, table, cutoff, rows, monkeypatch):
    monkeypatch.setattr("hakg.protocol.catalogue.PAIRS_PER_CALL", 5000)
    split = make_split(planted.dataset, SplitSettings(method="ratio", ratio=0.55))
    known = (split.train + split.validation).toarray() > 0
    relevant = {str(user): {str(item): 1 for item in split.test[user].indices} for user in split.evaluated_users()}
    scores = {
        user: {str(item): table[int(user), item] for item in np.flatnonzero(~known[int(user)])} for user in relevant
    }
    ranks = evaluate(Fixed(table, rows), split, Scoring(ranking="full"))
    for metric, expected in trec(relevant, scores, cutoff).items():
        np.testing.assert_allclose(ranks.per_user(f"{metric}@{cutoff}"), expected, atol=1e-9)


def test_constant_scores_give_ten_in_101(planted):
    ranks = evaluate(Fixed(np.zeros(planted.train.shape)), planted)
    assert ranks.mean("hit@10") == pytest.approx(10 / 101)
    assert ranks.mean("mrr@2") == pytest.approx(1.5 / 101)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=6), st.integers(1, 7))
def test_a_tie_is_the_mean_over_its_orderings(entries, cutoff):
    scores, relevant = map(np.array, zip(*entries, strict=True))
    relevant[0] = True
    orders = [order for order in permutations(range(len(scores))) if (np.diff(scores[list(order)]) <= 0).all()]
    lists = {str(k): {str(item): -float(place) for place, item in enumerate(order)} for k, order in enumerate(orders)}
    wanted = {query: {str(item): 1 for item in np.flatnonzero(relevant)} for query in lists}
    own = scores[relevant][:, None]
    ranks = Ranks(np.zeros(len(own), int), (scores > own).sum(1), (scores == own).sum(1) - 1, own[:, 0], listwise=True)
    for metric, values in trec(wanted, lists, cutoff).items():
        assert ranks.mean(f"{metric}@{cutoff}") == pytest.approx(values.mean())


def test_nan_is_an_error_that_names_the_model(planted):
    with pytest.raises(HakgError, match="fixed returned NaN"):
        evaluate(Fixed(np.full(planted.train.shape, np.nan)), planted)


def test_a_sample_of_users_keeps_their_candidates(planted, table):
    everyone, some = evaluate(Fixed(table), planted), evaluate(Fixed(table), planted, Scoring(users=20))
    assert len(some.evaluated) == 20
    assert (some.above == everyone.above[np.isin(everyone.users, some.users)]).all()


@pytest.mark.parametrize("text", ["auc@10", "ndcg", "hit@0", "hit@-1", "hit@1000000"])
def test_unknown_metrics_are_refused(text):
    with pytest.raises(HakgError, match="Unknown metric"):
        parse_metric(text)
