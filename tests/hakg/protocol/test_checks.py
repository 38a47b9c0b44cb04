"""`hakg check` must catch each deliberately faulty adapter, and for the right reason."""

import numpy as np
import pytest

from hakg import Recommender
from hakg.protocol.checks import check_adapter


class Sound(Recommender):
    name = "sound"

    def fit(self, train):
        self.counts = train.matrix.getnnz(axis=0)
        self.table = (train.matrix @ train.matrix.T @ train.matrix).toarray()

    def score(self, users, items):
        return self.table[users, items]


def faulty(**methods):
    return type("Faulty", (Sound,), methods)


def unseeded(self, train):
    Sound.fit(self, train)
    self.table += np.random.default_rng().random(self.table.shape)


def needs_links(self, train):
    Sound.fit(self, train)
    self.last = train.knowledge.tails.max()


def counts_triples(self, train):
    Sound.fit(self, train)
    self.table += len(train.knowledge.heads) + train.graph.n_nodes


def follows_triples(self, train):
    Sound.fit(self, train)
    self.table += np.bincount(train.knowledge.heads, train.knowledge.tails, train.graph.n_nodes)[144:290] / 1000


FAULTS = [
    ("trains", faulty(fit=lambda self, train: train.test)),
    ("one number per pair", faulty(score=lambda self, users, items: self.table[users, items, None])),
    (
        "no training interactions",
        faulty(score=lambda self, users, items: self.table[users, items] / self.counts[items]),
    ),
    ("no links", faulty(fit=needs_links)),
    ("pair order", faulty(score=lambda self, users, items: np.sort(self.table[users, items]))),
    ("batch size", faulty(score=lambda self, users, items: self.table[users, items] / len(users))),
    ("repeats", faulty(fit=unseeded)),
    ("planted", faulty(score=lambda self, users, items: -self.table[users, items])),
    ("planted", faulty(score=lambda self, users, items: self.counts[items])),
    ("reads the graph", faulty(uses_graph=True)),
    ("reads the graph", faulty(uses_graph=True, fit=counts_triples)),
    ("score_all", faulty(score_all=lambda self, users: self.table[users] + 1)),
]


@pytest.mark.parametrize("adapter", [Sound, type("Linked", (Sound,), {"uses_graph": True, "fit": follows_triples})])
def test_a_sound_adapter_passes_all_nine(adapter):
    assert [finding.problem for finding in check_adapter(adapter)] == [""] * 9


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("check", "adapter"), FAULTS)
def test_a_fault_is_caught_with_advice(check, adapter):
    failed = next(finding for finding in check_adapter(adapter) if finding.problem)
    assert check in failed.check and failed.advice
