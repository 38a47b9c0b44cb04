"""Tuning: where the search looks, when it gives up on a trial, and what the command keeps."""

import json
import shutil
import tomllib
from dataclasses import asdict
from itertools import product

import numpy as np
import pytest

from hakg import HakgError, Range
from reproduce import search
from reproduce.search import Trial

# The further `x` is from `best`, the more noise drowns a good score. Its epochs report that distance.
BOWL = """
from pathlib import Path
import numpy as np
import hakg
from hakg.protocol.recommender import Epoch

class Model(hakg.Recommender):
    name = label = {name!r}
    {declared}

    class Settings(hakg.Settings):
        x: float = 1.0
        best: float = 3.0
        epochs: int = 0

    def fit(self, train):
        x, best = self.settings.x, self.settings.best
        with Path({log!r}).open("a") as log:
            print(self.name, x, file=log)
        assert x != 13
        for epoch in range(1, 1 + self.settings.epochs):
            train.progress("epoch", epoch, self.settings.epochs)
            self.log.epochs.append(Epoch(epoch / (10 + abs(x - best) ** 3), 0.0, 1, 1.0, {{}}))
            self.log.best_epoch = epoch
        self.table = (train.matrix @ train.matrix.T @ train.matrix).toarray()
        self.table += 30 * abs(x - best) * np.random.default_rng(0).normal(size=self.table.shape)

    def score(self, users, items):
        return self.table[users, items]
"""


def bowl(space, name, declared):
    (space.folder / f"{name}.py").write_text(BOWL.format(name=name, declared=declared, log=str(space.log)))
    return "--model", f"{name}.py"


def tune(space, *flags, **options):
    return space.hakg("reproduce", "tune", "--model", "mostpop", *flags, **options)


def choices(space):
    return {each["model"]: each for each in tomllib.loads((space.output / "tuned.toml").read_text())["tuned"]}


def extend_profile(space, lines):
    with (space.folder / "small.toml").open("a") as profile:
        profile.write(lines)


def searched(grid, objective, rounds):
    history = []
    for _ in range(rounds):
        history += [Trial(point, objective(point), []) for point in search.next_points(grid, history, search.ROUND)]
    return [trial.point for trial in history]


def test_the_first_round_has_a_point_in_each_quarter_of_each_axis():
    grid = {"rate": asdict(Range(1e-8, 1.0, log=True)), "depth": asdict(Range(1, 4)), "size": [8, 16, 32, 64]}
    points = searched(grid | {"share": asdict(Range(0.0, 0.8)), "mode": ["a", "b"]}, lambda point: 0.5, 1)
    assert {name: sorted(point[name] for point in points) for name in points[0]} == {
        "rate": [1e-7, 1e-5, 1e-3, 0.1],
        "depth": [1, 2, 3, 4],
        "size": [8, 16, 32, 64],
        "share": [0.1, 0.3, 0.5, 0.7],
        "mode": ["a", "a", "b", "b"],
    }


def test_points_are_new_keep_to_their_ranges_and_repeat_from_the_same_history():
    grid = {"rate": asdict(Range(1e-6, 1.0, log=True)), "depth": asdict(Range(1, 3)), "sizes": [[8], [8, 4]]}
    points = searched(grid, lambda point: 0.5, 5)
    rates = [point["rate"] for point in points]
    assert len({json.dumps(point) for point in points}) == 20 and points == searched(grid, lambda point: 0.5, 5)
    assert 1e-6 <= min(rates) < 1e-4 and 1e-2 < max(rates) <= 1
    assert {repr(point["depth"]) for point in points} == {"1", "2", "3"}
    assert {tuple(point["sizes"]) for point in points} == {(8,), (8, 4)}


@pytest.mark.parametrize("best", [0.1, 0.9])
def test_the_search_moves_towards_what_validated_well(best):
    points = searched({"x": asdict(Range(0.0, 1.0))}, lambda point: 1 - abs(point["x"] - best), 5)
    assert np.median([abs(point["x"] - best) for point in points[8:]]) < 0.2  # 0.4 for blind draws


def test_a_grid_of_lists_is_used_up_without_repeats():
    points = searched({"a": [1, 2, 3], "b": ["u", "v"]}, lambda point: point["a"], 2)
    assert sorted((point["a"], point["b"]) for point in points) == list(product([1, 2, 3], "uv"))


def test_the_bar_is_the_median_of_finished_trials_at_a_third_of_the_epochs():
    curves = [0.1, 0.5, 0.2], [0.2, 0.3, 0.6], [0.4]
    history = [*(Trial({}, 0.5, curve) for curve in curves), Trial({}, None, [0.9] * 9)]
    assert search.bar(history) == [0, 0, 0, 0.4, 0.4, 0.4, 0.5, 0.5, 0.5]
    assert search.bar([Trial({}, 0.5, [0.5] * 30)]) == [0] * 10 + [0.5] * 80
    assert search.bar([]) == search.bar([Trial({}, 0.5, [])]) == []


@pytest.mark.parametrize(
    ("axis", "flagged", "inside"),
    [
        (asdict(Range(1.0, 101.0)), [0.5, 1, 5, 97, 200], [0, 7, 95, None]),
        (asdict(Range(1e-4, 1.0, log=True)), [1e-5, 1.5e-4, 0.7], [0, 2e-4, 0.6]),
        ([0, 5, 20], [20, 21], [0, 5]),
        ([1, 2], [], [1, 2]),
        (["a", "b", "c"], [], ["a", "c"]),
    ],
)
def test_which_values_are_at_an_edge(axis, flagged, inside):
    assert [value for value in flagged + inside if search.at_an_edge(axis, value)] == flagged


@pytest.mark.parametrize("ends", [(2, 1), (1, 1), (0, 1, True)])
def test_an_empty_range_is_refused(ends):
    with pytest.raises(HakgError, match="needs low < high"):
        Range(*ends)


def test_every_model_has_as_many_trials_and_a_tuning_resumes(space):
    flags = [
        *bowl(space, "ranged", "grid = {'x': hakg.Range(2.0, 9.0)}"),
        *bowl(space, "listed", "grid = {'x': [1, 2, 3, 4, 5, 6, 7]}"),  # which holds the profile's own point
    ]
    tune(space, *flags, "--trials", 3)
    first = space.fits()
    assert [fit.split()[0] for fit in first] == ["listed"] * 3 + ["ranged"] * 3
    assert [choice["trials"] for choice in choices(space).values()] == [3, 3]

    printed = tune(space, *flags, "--trials", 6)
    later, resumed = space.fits(), space.csv("tune")
    assert len(later) == 6 and not {*first} & {*later} and printed.count("6 of 6") == 2
    shutil.rmtree(space.folder / "results")
    tune(space, *flags, "--trials", 6, "--jobs", 1)
    assert space.fits() == sorted(first + later) and space.csv("tune").equals(resumed)


def test_tuning_chooses_on_validation_and_later_runs_use_it(space):
    inside, short = bowl(space, "inside", "grid = {'x': [0, 3, 7]}"), bowl(space, "short", "grid = {'x': [0, 1, 2]}")
    assert "not tuned on this data" in space.json("run", *inside)["notes"].lower()
    shutil.rmtree(space.folder / "results")
    printed = tune(space, *inside, *short)
    assert {name: (each["settings"], each["trials"]) for name, each in choices(space).items()} == {
        "inside": ({"x": 3}, 4),
        "short": ({"x": 2}, 3),
    }
    assert "x = 2▲" in printed and "x = 3▲" not in printed and "Validation NDCG@10" in printed
    assert space.csv("tune").dropna(subset="at_edge")[["model", "at_edge"]].to_numpy().tolist() == [["short", "x"]]
    records = [json.loads(path.read_text()) for path in space.folder.glob("results/runs/*/*/*/*-*.json")]
    assert [record["measurement"]["scoring"]["part"] for record in records] == ["validation"] * 7

    later = space.json("run", *inside)
    assert later["settings"]["x"] == 3 and "tuned" not in later["notes"]
    assert "tuned under another protocol" in space.json("run", *inside, "--ratio", 0.8)["notes"]


def test_a_weak_trial_is_stopped_and_a_failed_one_costs_no_other(space):
    extend_profile(space, "[settings.one]\nepochs = 8\n")
    assert "AssertionError" in tune(space, *bowl(space, "one", "grid = {'x': [3, 9, 13]}"), fails=True)
    rows = space.csv("tune").set_index("trial")
    assert list(rows.query("stopped").index) == ['{"x": 9}'] and list(rows.query("chosen").index) == ['{"x": 3}']
    records = [json.loads(path.read_text()) for path in space.folder.glob("results/runs/one/*/*/trial-*.json")]
    epochs = {record["training"]["settings"]["x"]: len(record["log"]["epochs"]) for record in records}
    assert epochs == {1: 8, 3: 8, 9: 4} and space.fits().count("one 13.0") == 1


def test_a_variant_is_tuned_apart_or_set_by_a_table_of_its_own(space):
    declared = "grid = {'x': [3, 6]}; tuned_apart = [{'best': 6}, {'best': 9}, {'best': 3}]"
    model = bowl(space, "one", declared)

    def variant(best):
        found = space.json("run", *model, "--set", f"best={best}")
        return found["settings"]["x"], "not tuned" in found["notes"].lower()

    tune(space, *model)
    extend_profile(space, '[on.shop."one best=9"]\nx = 9\n')
    assert [variant(6), variant(9)] == [(3, True), (9, False)]
    space.hakg("reproduce", "tune-variants", "--model", "mostpop", "--focus", "one.py")
    chosen = {name: choice["settings"] for name, choice in choices(space).items()}
    assert chosen == {"one": {"x": 3}, "one best=6": {"x": 6}, "one best=9": {}}
    assert variant(6) == (6, False)


def test_a_model_that_tunes_itself_is_not_called_untuned_and_shows_its_choice(space):
    found = space.json("run", "--model", "ease", "--ranking", "full")
    assert found["settings"]["l2"] > 0 and found["settings"]["validation_ranking"] == "full"
    assert "tuned" not in found["notes"]
    assert "not tuned on this data" in space.json("run", "--model", "ease", "--set", "l2=7")["notes"].lower()
