"""Models that choose their own settings do so on validation alone."""

from dataclasses import replace

import numpy as np
import pytest

from baselines.ease import EASE
from baselines.ials import IALS
from baselines.itemknn import ItemKNN
from baselines.rp3beta import RP3beta
from hakg import Scoring, SelfTuning, SplitSettings, Train, evaluate, fit, make_split

PAIRS = np.divmod(np.arange(0, 60 * 150, 7), 150)


class Climber(SelfTuning):
    name = "climber"
    ladders = {"a": list(range(9)), "b": list(range(9))}

    class Settings(SelfTuning.Settings):
        a: int | None = None
        b: int | None = None

    def learn(self, train, settings):
        self.tried = [*getattr(self, "tried", []), (settings.a, settings.b)]

    def score(self, users, items):
        return self.tried[-1]


def climbed(height, **given):
    (model := Climber(**given)).fit(Train(None, None, lambda score, users: height(*score(None, None))))
    return model


def test_it_climbs_to_the_top_and_ends_fitted_there():
    model = climbed(lambda a, b: -((a - 7) ** 2) - 3 * (b - (8 - a)) ** 2 / 4)  # b's best depends on a
    assert model.log.chosen == {"a": 7, "b": 1} and model.tried[-1] == (7, 1)
    assert len(set(model.tried)) == len(model.tried) - 1 < 25


def test_a_given_value_is_kept():
    model = climbed(lambda a, b: a + b, a=0)
    assert model.log.chosen == {"b": 8} and {a for a, _ in model.tried} == {0}
    assert climbed(None, a=1, b=2).tried == [(1, 2)]


def test_a_tie_keeps_the_middle():
    assert climbed(lambda a, b: 0).log.chosen == {"a": 4, "b": 4}


@pytest.fixture(scope="module")
def split(random_dataset):
    return make_split(random_dataset(0, n_users=60, n_items=150, density=0.1), SplitSettings(negatives=20))


@pytest.mark.parametrize("ranking", ["sampled", "full"])
@pytest.mark.parametrize("adapter", [EASE, IALS, ItemKNN, RP3beta])
def test_no_neighbour_of_the_choice_validates_better_and_the_test_part_is_not_read(adapter, ranking, split):
    def fitted(on=split, **settings):
        fit(
            model := adapter(validation_ranking=ranking, **settings, **{"iterations": 2} if adapter is IALS else {}), on
        )
        return model

    def validation(model):
        return evaluate(model, split, Scoring(part="validation", ranking=ranking)).mean("ndcg@10")

    model = fitted(replace(split, test=split.test[::-1]))
    chosen = model.log.chosen
    assert chosen == fitted().log.chosen and (model.score(*PAIRS) == fitted(**chosen).score(*PAIRS)).all()
    for name, ladder in adapter.ladders.items():
        rung = ladder.index(chosen[name])
        for value in ladder[max(0, rung - 1) : rung + 2]:
            assert validation(fitted(**chosen | {name: value})) <= validation(model)


def test_a_refit_keeps_the_choice_that_was_made_without_the_validation_part(split):
    refit = replace(split, settings=split.settings.model_copy(update={"refit": True}))
    fit(rehearsed := EASE(), split)
    fit(model := EASE(), refit)
    assert model.log.chosen == rehearsed.log.chosen and (model.matrix != split.seen["validation"]).nnz == 0
