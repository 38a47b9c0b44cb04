"""The checks that every adapter must pass, on small generated data."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hakg.data.derived import without_attributes
from hakg.data.planted import communities
from hakg.protocol.evaluation import evaluate
from hakg.protocol.fitting import fit
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Recommender, checked_scores
from hakg.protocol.splits import make_split
from hakg.support.arrays import Floats, Ints
from hakg.support.errors import describe

LEARNED = 0.5  # Hit@10 on the planted groups; chance is 0.1


class Finding(NamedTuple):
    check: str
    problem: str = ""  # empty if it passed
    advice: str = ""


def check_adapter(adapter: type[Recommender], settings: dict[str, Any] | None = None) -> list[Finding]:
    """Checks after the first two run only if those pass."""
    subject, findings = _Subject(adapter, settings or {}), []
    checks: list[tuple[str, Callable[[], str], str]] = [
        ("trains", subject.trains, "Fix the error in fit()."),
        (
            "returns one number per pair",
            subject.one_number_per_pair,
            "score(users, items) gets two aligned arrays: return a flat NumPy array with score k for pair k.",
        ),
        (
            "copes with items that have no links or no training interactions",
            subject.cold_items,
            "Guard divisions by a count or degree, and size tables by train.matrix.shape, not by the ids seen.",
        ),
        (
            "ignores pair order",
            subject.pair_order,
            "Return scores in the order given, and turn off dropout and sampling in score(), or seed it by the pair.",
        ),
        (
            "ignores batch size",
            subject.batch_size,
            "Do not normalise or pool across the pairs of one call, and keep the result flat for a single pair.",
        ),
        (
            "repeats under a seed",
            subject.repeats,
            "Seed every generator, as in np.random.default_rng(train.seed), and keep no state on the class.",
        ),
        (
            "learns a planted pattern",
            subject.learns,
            "Higher scores must mean better, and the loss must reach the weights. "
            "If it ranks alike for every user, declare personalised = False.",
        ),
        (
            "reads the graph if it declares uses_graph",
            subject.reads_the_graph,
            "The triples must reach the scores, through a loss or the scoring. Or declare uses_graph = False.",
        ),
        (
            "score_all agrees with score",
            subject.rows_agree,
            "Return users x items, with the numbers that score() gives.",
        ),
    ]
    for name, check, advice in checks:
        try:
            problem = check()
        except Exception as error:
            problem = describe(error)
        findings.append(Finding(name, problem, advice if problem else ""))
        if problem and len(findings) <= 2:
            break
    return findings


class _Subject:
    """Each check returns what is wrong, or nothing."""

    def __init__(self, adapter: type[Recommender], settings: dict[str, Any]) -> None:
        self.adapter, self.settings, self.split = adapter, settings, make_split(communities())
        self.on_shared_loop = {"max_epochs", "patience", "epoch_steps"} <= set(adapter.Settings.model_fields)
        rng, matrix = np.random.default_rng(0), self.split.train
        self.users = rng.integers(matrix.shape[0], size=600)
        self.items = rng.choice(
            np.intersect1d(matrix.indices, self.split.dataset.knowledge.heads - matrix.shape[0]), 600
        )

    def trains(self) -> str:
        self.model = self._fitted(self.split)
        return ""

    def one_number_per_pair(self) -> str:
        self.scores = self._score(self.model, self.users, self.items)
        return ""

    def cold_items(self) -> str:
        items = np.arange(self.split.dataset.n_items)
        bare = self._fitted(replace(self.split, dataset=without_attributes(self.split.dataset)), epochs=1)
        for model in (self.model, bare):
            if np.isposinf(self._score(model, items % 7, items)).any():
                return "some items got an infinite score"
        return ""

    def pair_order(self) -> str:
        order = np.random.default_rng(1).permutation(len(self.users))
        return _difference(self.scores[order], self._score(self.model, self.users[order], self.items[order]))

    def batch_size(self) -> str:
        parts = [slice(0, 1), slice(1, 8), slice(8, 150), slice(150, None)]
        return _difference(
            self.scores, np.concatenate([self._score(self.model, self.users[p], self.items[p]) for p in parts])
        )

    def repeats(self) -> str:
        return _difference(self._early_scores, self._after_two_epochs(self.split))

    def reads_the_graph(self) -> str:
        """Against other links among the same nodes, so that tables keep their sizes and their first values."""
        if not self.adapter.uses_graph:
            return ""
        graph = self.split.dataset.knowledge
        other = replace(
            graph, heads=graph.heads + 1, tails=np.random.default_rng(0).choice(graph.tails, len(graph.tails))
        )
        scores = self._after_two_epochs(replace(self.split, dataset=replace(self.split.dataset, knowledge=other)))
        return "another graph gave the very same scores" * np.array_equal(self._early_scores, scores)

    def learns(self) -> str:
        hit = evaluate(self.model, self.split).mean("hit@10") if self.adapter.personalised else 1.0
        return "" if hit >= LEARNED else f"Hit@10 is {hit:.2f}; chance is 0.10, and a working model passes {LEARNED}"

    def rows_agree(self) -> str:
        table = self.model.score_all(self.users.copy())
        if table is None:
            return ""
        table = checked_scores(self.adapter.name, table, (len(self.users), self.split.dataset.n_items))
        return _difference(self.scores, table[np.arange(len(table)), self.items])

    @cached_property
    def _early_scores(self) -> Floats:
        return self._after_two_epochs(self.split)

    def _after_two_epochs(self, split: Split) -> Floats:
        return self._score(self._fitted(split, epochs=2), self.users, self.items)

    def _fitted(self, split: Split, epochs: int = 40) -> Recommender:
        settings = self.settings
        if self.on_shared_loop:  # a budget that suits the planted data, which is far smaller than any real data
            own: Any = self.adapter(**settings).settings
            settings = settings | {"max_epochs": epochs, "patience": 12, "epoch_steps": None, "validation_users": 48}
            settings |= {"batch_size": min(own.batch_size, 256), "learning_rate": max(own.learning_rate, 0.005)}
        model = self.adapter(**settings)
        fit(model, split, seed=1)
        return model

    def _score(self, model: Recommender, users: Ints, items: Ints) -> Floats:
        return checked_scores(model.name, model.score(users.copy(), items.copy()), users.shape)


def _difference(expected: Floats, found: Floats) -> str:
    spread = np.std(expected[np.isfinite(expected)])
    unequal = ~np.isclose(expected, found, rtol=1e-5, atol=1e-3 * spread + 1e-7)
    return f"{unequal.sum()} of {len(found)} scores changed" if unequal.any() else ""
