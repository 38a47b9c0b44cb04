"""Every target's reduction and figure, on made-up records whose right answers are known."""

import re
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats

from figures import fonts, page, style
from hakg import make_split
from hakg.data.planted import communities, private_directors
from hakg.protocol.recommender import Epoch, FitLog, RowRecommender, silent
from hakg.protocol.statistics import Estimate, holm, p_value
from reproduce import outputs, targets
from reproduce.adapters import Adapter
from reproduce.catalogue import PAPER_ORDER
from reproduce.experiments.cells import with_records
from reproduce.experiments.verdicts import Evidence, overall
from reproduce.options import Options
from reproduce.profile import load_profile
from reproduce.records import Record
from reproduce.runs import Data, split_of
from reproduce.study import Study
from reproduce.tasks.scoring import ranks
from reproduce.tasks.user_clusters import user_clusters

ODD = "a_b & 50% $x$ <i>"
USERS = 400
PAPER = load_profile("paper")
COUNTS = np.repeat([5, 10, 20, 20], [200, 100, 50, 50])
FIGURES = [name for name in targets.TARGETS if name.startswith("fig")]
TABLES = [name for name in targets.TARGETS if name not in FIGURES]
DATASETS = ["mi-1m", "last-fm", "a $folder$ with a name that is far too long for any panel", "yelp", "book-crossing"]
HAS_ACMART = shutil.which("kpsewhich") and subprocess.run(["kpsewhich", "acmart.cls"], capture_output=True).stdout


def made_up(run):
    """HAKG at the paper's settings is far ahead, then KGAT, and every other run is alike but for noise."""
    settings, name = run.settings, run.model.name
    rng = np.random.default_rng([run.seed, *name.encode()])
    worst = 3 if name == "hakg" and settings == run.model.defaults | PAPER.shared else 12 if name == "kgat" else 40
    places = {"users": list(range(USERS)), "above": rng.integers(worst, size=USERS).tolist(), "ties": [0] * USERS}
    result = places | {"competitors": [100] * USERS, "listwise": False, "train_counts": COUNTS.tolist(), "items": 500}
    result |= {"parts": [72, 8, 20], "peak_memory": 2e9, "peak_gpu_memory": 0, "interactions": 80_000 * run.data.share}
    result |= {"user_ids": list("abcdefghij"), "owners": [*range(10)] * 4, "places": rng.random((40, 2)).tolist()}
    result |= {
        "silhouettes": (rng.random(40) / 10 + (name == "kgat") / 2).tolist(),
        "pairs": 100,
        "short": 1,
        "seconds": 5,
    }
    result |= {"extrapolated": dict.fromkeys(("blind walks", "BFS", "DFS"), (1e6, 2e6) * 50)}
    result |= {"validation": rng.random()} | ({"parameters": 1_234_567} if name in ("hakg", "kgat") else {})
    result |= {"drawn": [{"paths": [[0.5, [0, USERS, 1, USERS + 1], [0, 1, 0]]], "attention": []}]}
    result |= {"falls": {each: rng.random((20, 3)).tolist() for each in ("weight", "random")}}
    result |= dict.fromkeys(("paths", "with_triples", "spreads"), [3] * 20)
    pace = run.data.share * settings.get("entity_size", 128) / 128
    epochs = [
        Epoch(0.1 * k, 1, 1000, 0.5, {"training": 3 * pace, "sampling": pace, "validation": 9}) for k in (1, 3, 2)
    ]
    log = FitLog(epochs, 2, name != "fmg", seconds={"setup": 1.5}) if run.model.on_shared_loop else FitLog()
    environment = {"date": "2027", "threads": 1}
    return Record(
        run.data.name, run.training, run.measurement, log, result, {"training": 7, "task": 2}, environment, {}
    )


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with Study(Options(results=tmp_path_factory.mktemp("catalogue"))) as study:
        shipped = [model for model in study.catalogue.installed if model.role != "added"]
    return [*shipped, Adapter(ODD, ODD, "odd.py")]


def new_study(folder, installed, datasets=1, record=made_up, **options):
    study = Study(Options(profile="paper", results=folder, trials=1, **options))
    study.lineup.models, study.machine, records = installed, "A machine, 2 threads", {}
    study.datasets = [
        Data(replace(communities(groups=4, users_each=USERS // 4, items_each=40, seed=seed), name=name), name)
        for seed, name in enumerate(DATASETS[:datasets])
    ]
    study.store.get = lambda run: records.get(run.key) or records.setdefault(run.key, record(run))
    return study


def nothing(run):
    return None


def some(installed, *names):
    return [model for model in installed if model.name in names]


def output(study, name):
    target = targets.TARGETS[name]
    return target.reduce(study, [with_records(study, cell, False) for cell in target.cells(study)])


@pytest.fixture(scope="module")
def one(tmp_path_factory, installed):
    return new_study(tmp_path_factory.mktemp("one"), installed, seeds=2)


@pytest.fixture(scope="module")
def three(tmp_path_factory, installed):
    return new_study(tmp_path_factory.mktemp("three"), installed, datasets=3)


def hits(study, model, **fields):
    """Seeds x users, straight from the ranks."""
    runs = study.runs(study.lineup.model(model), study.datasets[0], **fields)
    return np.array([study.store.get(run).result["above"] for run in runs]) < 10


def test_the_comparison_table(one):
    found = output(one, "table-comparison")
    rows = found.data.query("metric == 'hit@10'").set_index("model")
    ours, rivals = hits(one, "hakg"), [model.name for model in one.lineup.models[1:]]
    for name in rivals:
        theirs = hits(one, name)
        expected = theirs.mean(), theirs.mean(1).std(ddof=1), ours.mean() / theirs.mean() - 1
        assert tuple(rows.loc[name, ["value", "spread", "gain"]]) == pytest.approx(expected)
    p_values = np.array([p_value(ours * 1.0, hits(one, name) * 1.0) for name in rivals])
    np.testing.assert_allclose(rows.loc[rivals, "p_holm"], holm(p_values), rtol=1e-6)
    lines = {cells[0].rstrip("†¶"): (row, cells) for row, cells in enumerate(found.table.rows)}
    assert found.table.bold == {(lines["HAKG"][0], column) for column in (1, 2, 3)} and lines["FMG"][1][0] == "FMG†¶"
    assert found.table.underlined == {(lines["KGAT"][0], column) for column in (1, 2, 3)}
    assert found.table.groups == ["", "MI-1M", "MI-1M", "MI-1M"] and set(found.data["dataset"]) == {"mi-1m"}
    assert found.table.rows[-1][:2] == ["Improvement", f"{ours.mean() / hits(one, 'kgat').mean() - 1:+.1%}"]
    assert rows.loc["kgat", "p_holm"] > 0.05  # two seeds are too few for a star
    assert "Means of 2 seeds" in " ".join(found.notes) and "Not converged" in found.notes[-1]


def test_datasets_stand_side_by_side_and_marks_stay_with_their_scores(tmp_path, installed):
    def record(run):
        if (run.model.name, run.data.name) != ("cke", "mi-1m"):
            return replace(made_up(run), log=FitLog(converged=(run.model.name, run.data.name) != ("kgat", "last-fm")))
        return None

    study = new_study(tmp_path, some(installed, "hakg", "cke", "kgat"), 2, record, metrics=["hit@10"])
    study.configuration.profile = study.profile.model_copy(update={"on": {"mi-1m": {"hakg": {}}}})
    table = output(study, "table-comparison").table
    cke, kgat = (f"{hits(new_study(tmp_path, installed), name).mean():.4f}" for name in ("cke", "kgat"))
    assert table.groups == ["", "MI-1M", "Last-FM"]
    assert table.rows[:3] == [["CKE¶°", "–", cke], ["KGAT¶", kgat, kgat + "†"], ["HAKG", "1.0000", "1.0000¶"]]
    assert table.rows[3] == ["Improvement", *[f"{1 / float(kgat) - 1:+.1%}*"] * 2]


def test_two_datasets_of_one_title_go_by_their_names(tmp_path, installed):
    study = new_study(tmp_path, installed[:2], 2, metrics=["hit@10"])
    study.datasets[0] = Data(replace(study.datasets[0].dataset, name="last-fm-kgat"), "last-fm-kgat")
    assert output(study, "table-comparison").table.groups == ["", "last-fm-kgat", "last-fm"]


def test_an_untuned_model_is_marked_and_the_caption_has_its_command(tmp_path, installed):
    study = new_study(tmp_path, some(installed, "hakg", "mostpop", "cke", "kgat"), ranking="sampled", core=2)
    study.configuration.profile = study.profile.model_copy(update={"on": {"mi-1m": {"hakg": {}}}})
    found = output(study, "table-comparison")
    assert set(found.data.query("untuned")["model"]) == {"cke", "kgat"}
    assert 'make tune PROFILE=paper MODELS="cke kgat" CORE=2 RANKING=sampled)' in found.notes[-1]
    found = output(study, "table4-ablation")
    assert set(found.data.query("untuned")["variant"]) == {"HAKG-g", "HAKG +dot (ours)"}
    assert "(to tune: make tune-variants PROFILE=paper FOCUS=hakg CORE=2 RANKING=sampled)" in found.notes[-1]
    assert "¶" not in str(output(study, "tune").table.rows)


def test_figure_4_has_every_cutoff(one):
    rows = output(one, "fig4").data.query("model == 'kgat' and metric == 'hit'")
    assert list(rows["n"]) == list(range(1, 16)) and rows["value"].iloc[9] == pytest.approx(hits(one, "kgat").mean())


def test_sparsity_groups_by_hand(one):
    rows = output(one, "fig5").data.query("model == 'cke' and metric == 'hit@10'")
    assert list(rows["users"]) == [200, 100, 50, 50] and list(rows["density"]) == [0.01, 0.02, 0.04, 0.04]
    assert list(rows["value"]) == pytest.approx(
        [part.mean() for part in np.split(hits(one, "cke"), [200, 300, 350], axis=1)]
    )


class Scores(RowRecommender):
    """A fixed table without ties. One model prefers the first items, so its lists are much alike."""

    name = "scores"

    def __init__(self, run):
        super().__init__()
        dataset = run.data.dataset
        self.table = np.random.default_rng(list(run.model.name.encode())).random((dataset.n_users, dataset.n_items))
        self.table -= (run.model.name == "cke") * np.arange(dataset.n_items) / 20

    def fit(self, train):
        pass

    def score_all(self, users):
        return self.table[users]


def really_ranked(run):
    result = ranks(Scores(run), split_of(run.data, run.split), run.scoring, silent, **run.details)
    return replace(made_up(run), result=result)


def long_tailed(random_dataset, installed, folder, **options):
    study = new_study(folder, some(installed, "hakg", "cke"), record=really_ranked, ranking="full", **options)
    dataset = random_dataset(0, n_users=90, n_items=150, density=0.9 / (1 + np.arange(150) / 3), triples=300)
    study.datasets = [Data(dataset, "tail")]
    return study


def top_ten(run):
    """For each user, by sorting."""
    known = split_of(run.data, run.split).seen["validation"].toarray() > 0
    return np.argsort(-np.where(known, -np.inf, Scores(run).table))[:, :10]


@pytest.mark.parametrize("options", [{}, {"users": 70, "refit": True}])
def test_item_groups_by_hand(random_dataset, installed, tmp_path, options):
    study = long_tailed(random_dataset, installed, tmp_path, ratio=0.6, metrics=["ndcg@5"], **options)
    run = study.runs(study.lineup.focus, study.datasets[0])[0]
    split, lists = split_of(run.data, run.split), top_ten(run)
    counts = (split.train + split.validation if options else split.train).toarray().sum(0)
    rows = output(study, "fig-items").data.query("model == 'hakg' and metric == 'recall@10'").set_index("group")
    assert list(rows.index) == ["unseen", "1", "2", "3", "4", "seen", "all"]
    assert rows["pairs"].iloc[:5].sum() == rows.loc["all", "pairs"] and rows.loc["seen", "fewest"] > 0
    for row in rows.itertuples():
        inside = set(np.flatnonzero((row.fewest <= counts) & (counts <= row.most)))
        wanted = {
            user: inside & set(split.test[user].indices) for user in split.evaluated_users(sample=options.get("users"))
        }
        recalls = [len(items & set(lists[user])) / len(items) for user, items in wanted.items() if items]
        assert (row.value, row.users) == pytest.approx((np.mean(recalls), len(recalls)))


def test_item_groups_are_gaps_for_a_record_of_another_split(random_dataset, installed, tmp_path):
    study = long_tailed(random_dataset, installed, tmp_path)
    study.store.get(study.runs(study.lineup.model("cke"), study.datasets[0])[0]).measurement["candidates"] = "other"
    values = output(study, "fig-items").data.set_index("model")["value"]
    assert values["cke"].isna().all() and values["hakg"].notna().all()


def test_list_metrics_in_tables_and_figures(random_dataset, installed, tmp_path):
    study = long_tailed(random_dataset, installed, tmp_path, metrics=["gini@10", "coverage@10", "novelty@10"])
    found, run = output(study, "table-comparison"), study.runs(study.lineup.model("cke"), study.datasets[0])[0]
    rows = found.data.set_index(["model", "metric"])
    listed = top_ten(run)[split_of(run.data, run.split).evaluated_users()]
    assert rows.loc[("cke", "coverage@10"), "value"] == pytest.approx(len(np.unique(listed)) / 150)
    ours, theirs = (rows.loc[(name, "gini@10"), "value"] for name in ("hakg", "cke"))
    assert ours < theirs and (1, 1) in found.table.bold and found.table.rows[-1][1] == f"{1 - ours / theirs:+.1%}"
    assert list(rows.loc["cke", "p"].notna()) == [False, False, True] and "A lower Gini is better." in found.notes
    figure = output(study, "fig4").figure
    assert set(figure["panel"]) == {"Gini@N", "Coverage@N", "Novelty@N", "ranking"}
    assert figure.query("kind == 'ranking'").set_index("model")["merit"].idxmax() == "hakg"
    groups = output(study, "fig5").data.query("model == 'cke' and metric == 'coverage@10'")
    assert groups["users"].sum() == len(listed) and groups["value"].nunique() > 1


def test_a_cutoff_beyond_imported_lists_is_a_gap_with_no_test(tmp_path, installed):
    study = new_study(tmp_path, some(installed, "hakg", "cke"), metrics=["hit@5", "hit@10"])
    study.store.get(study.runs(study.lineup.model("cke"), study.datasets[0])[0]).result["depth"] = 5
    found = output(study, "table-comparison")
    assert list(found.data.query("model == 'cke'")[["value", "gain", "p"]].count(axis=1)) == [3, 0]
    assert [cells[2] for cells in found.table.rows] == ["–", "1.0000", "–"]


def test_sweeps_and_ablations_are_paired_with_the_default(tmp_path, installed):
    def record(run):
        """Users differ much, and every change from the defaults costs a few of them one place."""
        found, changed = made_up(run), run.settings != run.model.defaults | PAPER.shared
        found.result["above"] = (np.arange(USERS) % 20 + (np.arange(USERS) < 60) * changed).tolist()
        return found

    study = new_study(tmp_path, installed[:1], record=record, metrics=["ndcg@10"])
    places = np.arange(USERS) % 20, np.arange(USERS) % 20 + (np.arange(USERS) < 60)
    default, changed = ((each < 10) / np.log2(each + 2) for each in places)
    low, high = stats.ttest_rel(changed, default).confidence_interval()
    sweep = output(study, "fig9")
    assert (
        list(sweep.data["is_reference"]) == [False, True, False, False]
        and sweep.title == "HAKG by propagation layers, L"
    )
    drawn = sweep.figure.iloc[0]
    assert (drawn["low"], drawn["high"]) == pytest.approx((default.mean() + low, default.mean() + high))
    assert drawn["high"] < default.mean() < sweep.data["high"].iloc[0] and drawn["x_label"] == "Propagation layers, L"
    assert output(study, "fig11").figure["text"].iloc[0].endswith(f"±{(high - low) / 2:.3f}")
    assert output(study, "table4-ablation").table.rows[1][1:] == [
        f"{changed.mean():.4f}*",
        f"−{default.mean() - changed.mean():.4f} ± {(high - low) / 2:.4f}",
    ]


def test_a_sweeps_budget_binds_only_its_model_and_the_caption_has_the_real_settings(tmp_path, installed):
    mine = replace(installed[0], name="mine", label="Mine", role="added", sweeps={"deep": {"layers": [3, 4]}})
    budgets = {"sweeps_of": {"hakg": {"max_epochs": 8, "patience": 2}}, "sweeps": {"patience": 1}}
    for focus, name, epochs in (("hakg", "fig8", 8), ("mine", "fig-sweep", 1000)):
        study = new_study(tmp_path, [installed[0], mine], focus=focus)
        study.profile = study.configuration.profile = study.profile.model_copy(
            update=budgets | {"settings": {"hakg": {"entity_size": 32}}}
        )
        used = [cell.runs[0].settings for cell in targets.TARGETS[name].cells(study)]
        assert {(settings["max_epochs"], settings["patience"]) for settings in used} == {(epochs, 1)}
        notes = " ".join(output(study, name).notes)
        assert f"Max epochs = {epochs}" in notes and ("Entity embedding size = 32" in notes) == (focus == "hakg")
    assert "the first stands in" in notes


def test_with_another_focus_everything_is_about_that_model(tmp_path, installed):
    mine = replace(installed[0], name="mine", label="Mine", role="added")
    study = new_study(tmp_path, [*installed, mine], focus="mine")
    needed = targets.needed(study, "all")
    others = [run for cells in needed.values() for cell in cells for run in cell.runs if run.model is not mine]
    assert "claims" not in needed and {"fig-sweep", "table4-ablation", "table-graph-control"} <= needed.keys()
    assert not any(run.varied or run.data.graph != "true" or run.task in ("epoch", "subgraphs") for run in others)
    found = output(study, "fig4")
    widths = {name: look.line()["linewidth"] for name, look in style.looks(found.figure).items()}
    assert max(widths, key=widths.get) == "mine" and "the paper" not in " ".join(found.notes)


def test_gains_under_ratio_splits(one):
    split = one.split.model_copy(update={"method": "ratio", "ratio": 0.85})
    row = output(one, "fig6").figure.query("model == 'kgat' and metric == 'hit@10' and ratio == 0.85").iloc[0]
    assert row["annotation"] == f"{1 / hits(one, 'kgat', split=split).mean() - 1:+.1%}" and row["test_share"] == 0.2


def test_times_by_hand(one):
    found = output(one, "table3-timing")
    row = found.data.set_index("model").loc["hakg"]
    assert tuple(row[["epoch_seconds", "sampling_seconds", "to_best_seconds", "pairs_per_second"]]) == (8, 2, 9.5, 250)
    assert list(found.data["model"]) == ["hakg", "bprmf", "neumf", "cke", "kprn", "kgat", ODD]
    shown = {cells[0].rstrip("¶"): dict(zip(found.table.header, cells, strict=True)) for cells in found.table.rows}
    assert shown["HAKG"]["Epoch"] == "≈ 8.0 s" and "A machine" in " ".join(found.notes)
    assert (shown["HAKG"]["Parameters"], shown["CKE"]["Parameters"]) == ("1,234,567", "–")
    assert list(output(one, "fig-scaling").data["exponent"]) == pytest.approx([1] * 14)


def test_growth_in_size_is_judged_at_large_sizes(tmp_path, installed):
    study = new_study(tmp_path, installed)
    for run in (cell.runs[0] for cell in targets.TARGETS["fig-scaling"].cells(study)):
        for epoch in study.store.get(run).log.epochs:
            epoch.seconds["training"] = max(256, run.settings["entity_size"]) ** 2
    by_size = output(study, "fig-scaling").data.query("against == 'entity_size'")
    assert list(by_size["exponent"]) == pytest.approx([2] * 9)
    assert list(by_size["fitted"].notna()) == [size >= 256 for size in by_size["x"]]


def test_a_verdict_needs_seeds_and_a_variant_borrows_them(tmp_path, installed):
    study = new_study(tmp_path, installed)
    study.configuration.standing = lambda run: ""
    assert set(output(study, "claims").data.query("claim == '7'")[["verdict", "seeds"]].iloc[0]) == {"holds", 1}
    assert any(note.startswith("Means of 3 to 5 seeds") for note in output(study, "claims").notes)
    study.profile = study.profile.model_copy(update={"claim_seeds": 1})
    assert set(output(study, "claims").data.query("claim == '7'")["reason"]) == {"a model has one seed"}


def test_the_silhouette_is_of_every_whole_group_of_ten_users():
    """Users share one axis, and each one's six items have their own: an item scores 5/6, and a user -1/7."""
    axes, split = np.eye(36), make_split(private_directors(n_users=35))
    result = user_clusters(SimpleNamespace(embeddings=lambda: (axes[[35] * 35], axes[np.arange(280) // 8])), split)
    assert result["silhouettes"] == pytest.approx([-1 / 7] * 10 + [5 / 6] * 60)
    assert result["other_users"] == pytest.approx([(5 - 1 / 7) / 7] * 20)


def test_silhouettes_are_compared_on_the_users_that_both_records_have(tmp_path, installed):
    def more_users_for_two(run):
        record = made_up(run)
        record.result.update({"other_users": [0.9] * 90} if run.model.name in ("hakg", "cke") else {})
        return record

    study = new_study(tmp_path, installed, record=more_users_for_two, seeds=2)
    drawn = output(study, "fig7").data.groupby("model").first()
    assert dict(drawn["silhouette_users"]) == {"cke": 100, "hakg": 100, "kgat": 10, "kprn": 10}
    assert drawn["silhouette"]["hakg"] == pytest.approx(0.9 * 0.9 + 0.1 * 0.05, abs=0.002)
    against_each = output(study, "claims").data.query("claim == '4'")["value"]
    assert list(against_each) == pytest.approx([0, 0, -0.5], abs=0.02)


def test_training_time_is_judged_only_at_the_papers_sizes(tmp_path, installed, monkeypatch):
    monkeypatch.setitem(PAPER.settings, "hakg", {"entity_size": 32})
    monkeypatch.setattr("reproduce.study.load_profile", lambda name: PAPER)
    found = output(new_study(tmp_path, installed, seeds=3), "claims").data.query("claim == '5'")
    assert set(found["reason"]) == {"the sizes are not the paper's"}


def test_sweeps_and_ablations_cover_the_papers_ranges_and_share_runs(one):
    sizes = {
        name: len(targets.TARGETS[name].cells(one)) for name in ("fig8", "fig9", "fig10", "fig11", "table4-ablation")
    }
    assert list(sizes.values()) == [6, 4, 10, 25, 9]
    main = one.runs(one.lineup.focus, one.datasets[0])[0].key
    assert all(main in {cell.runs[0].key for cell in targets.TARGETS[name].cells(one)} for name in sizes)


def test_verdicts_on_the_made_up_results(tmp_path, installed):
    study = new_study(tmp_path, installed, seeds=5)
    assert set(output(study, "claims").data.query("claim == '3'")["reason"]) == {"a model is not tuned"}
    study.configuration.standing = lambda run: ""
    found = output(study, "claims").data.groupby("claim")["verdict"].first()
    assert list(found[["3", "6", "7", "10", "11"]]) == ["holds"] * 5
    assert list(found[["4", "5", "12"]]) == ["contradicted"] * 3
    assert list(found[["1a", "1b", "2"]]) == ["undecided"] * 3  # FMG has not converged
    assert list(found[["8", "9"]]) == ["undecided"] * 2  # the ablations are alike


def test_a_gain_that_seeds_could_explain_gets_no_star(tmp_path, installed):
    study = new_study(tmp_path, installed, seeds=3)
    for name, hit_rates in (("hakg", (0.290, 0.303, 0.316)), ("kgat", (0.234, 0.287, 0.340))):
        for run, rate in zip(study.runs(study.lineup.model(name), study.datasets[0]), hit_rates, strict=True):
            study.store.get(run).result["above"] = [50 * (user >= rate * USERS) for user in range(USERS)]
    row = output(study, "table-comparison").data.query("model == 'kgat' and metric == 'hit@10'").iloc[0]
    assert row["gain_low"] < 0 < row["gain"] and row["p"] > 0.5


@pytest.mark.parametrize("target", ["table4-ablation", "table-graph-control", "fig9"])
@pytest.mark.parametrize(("hit_rates", "starred"), [((0.4,) * 5, True), ((0.4, 0.3, 0.5, 0.35, 0.45), False)])
def test_a_variant_gets_no_star_for_what_its_models_seeds_could_explain(
    tmp_path, installed, target, hit_rates, starred
):
    def record(run):
        usual = run.settings == run.model.defaults | PAPER.shared and run.data.graph == "true"
        found, rate = made_up(run), hit_rates[run.seed] if usual else 0.3
        found.result["above"] = [50 * (user >= rate * USERS) for user in range(USERS)]
        return found

    found = output(new_study(tmp_path, installed[:1], record=record, metrics=["hit@10"]), target)
    variants = found.data.query("not is_reference")
    assert set(variants["seeds"]) == {1} and list(variants["difference"]) == pytest.approx([-0.1] * len(variants))
    assert set(variants["p_holm"] < 0.05) == set(variants["difference_high"] < 0) == {starred}
    assert "takes that variation from its model" in " ".join(found.notes) and "One seed" not in " ".join(found.notes)


@pytest.mark.parametrize(
    ("parts", "verdict"),
    [
        ([(0.1, 0.2, "")], "holds"),
        ([(0.1, 0.2, ""), (-0.1, 0.2, "")], "undecided"),
        ([(0.1, 0.2, ""), (-0.2, -0.1, ""), (-0.1, 0.1, "")], "contradicted"),
        ([(-0.2, -0.1, "a run has not converged")], "undecided"),
        ([(0.0, 0.0, "")], "under 1%"),
        ([(-0.05, 0.005, ""), (-0.1, 0.2, "")], "under 1%"),
    ],
)
def test_the_rule_for_a_verdict(parts, verdict):
    evidence = [Evidence("w", Estimate(low, low, high), [doubt] * bool(doubt)) for low, high, doubt in parts]
    assert overall(evidence)[0] == verdict


def shown_texts(figure):
    hidden = set()
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        hidden |= {tick.label1 for tick in (*axis.majorTicks, *axis.minorTicks)}
        hidden -= {tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high}
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text() and text not in hidden]


@pytest.fixture(scope="module")
def written(one, three):
    """Writes every output once. For each study and figure, the pages that were drawn, of both widths."""
    drawn, draw = {}, page.draw
    with pytest.MonkeyPatch.context() as patch:
        for size, study in (("one", one), ("three", three)):
            for name in targets.TARGETS:
                pages = drawn[size, name] = []
                patch.setattr(page, "draw", lambda *given, pages=pages: pages.extend(found := draw(*given)) or found)
                write(study, name)
    return drawn


def write(study, name):
    found = output(study, name)
    return outputs.write(study, name, replace(found, title=found.title or targets.TARGETS[name].title), [])


@pytest.mark.parametrize("size", ["one", "three"])
@pytest.mark.parametrize("name", FIGURES)
def test_no_text_overlaps_or_is_cut_off(name, size, written):
    assert len(written[size, name]) >= 2
    for figure in written[size, name]:
        with matplotlib.rc_context(style.settings()):
            figure.set_layout_engine("none")
            figure.canvas.draw()
            boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in shown_texts(figure)]
        assert [
            text for text, box in boxes if "…" in text or not all(map(figure.bbox.fully_contains, *box.get_points().T))
        ] == []
        corners = np.array([box.extents for _, box in boxes])
        before = (corners[:, None, :2] <= corners[None, :, 2:]).all(2)
        assert [(boxes[a][0], boxes[b][0]) for a, b in np.argwhere(np.triu(before & before.T, 1))] == []


@pytest.mark.skipif(not HAS_ACMART, reason="needs pdflatex and the acmart class")
def test_everything_compiles_unedited_in_a_two_column_acm_article(written, one, three, tmp_path, installed):
    five = new_study(
        tmp_path, installed, datasets=5, record=lambda run: None if run.model.name == "han" else made_up(run)
    )
    for name in ("claims", "table2-datasets", "table-comparison", "table3-timing", "table4-ablation"):
        write(five, name)
    files = {study: sorted(study.output.glob("*.tex")) for study in (one, three, five)}
    assert len(files[one]) == len(files[three]) == len(TABLES) + 2 * len(FIGURES)
    lines = [r"\documentclass[sigconf]{acmart}", r"\begin{document}\title{A paper}\maketitle"]
    for study, own in files.items():
        lines += [rf"\graphicspath{{{{{study.output}/}}}}", *(rf"\input{{{file}}} Text.\clearpage" for file in own)]
        for file in own:
            assert not re.search("resizebox|scalebox|scriptsize|tiny", file.read_text())
            assert rf"\label{{{'fig' if file.stem.startswith('fig') else 'tab'}:{file.stem}}}" in file.read_text()
    (tmp_path / "paper.tex").write_text("\n".join([*lines, r"\end{document}"]))
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, timeout=600)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert done.returncode == 0, log[-2000:]
    assert re.findall(r"(?:Overfull|.*Float too large|Missing character).*\n.*", log) == []
    comparison = (three.output / "table-comparison.tex").read_text()
    assert comparison.count(r"\begin{tabular}") == 1 and r"\begin{table*}" in comparison
    assert r"\begin{table}" in (one.output / "table-comparison.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_the_caption_is_beside_the_pdf_and_not_in_it(written, one):
    text = subprocess.check_output(["pdftotext", one.output / "fig4.pdf", "-"], text=True)
    comments, _, caption = (one.output / "fig4.tex").read_text().partition(r"\begin{figure*}")
    assert "MI-1M" in text and "seeds" not in text and "Profile paper" in comments
    assert all(words in caption for words in ("Means of 2 seeds", "Not converged", "make tune", "100 negatives"))


def test_a_name_that_no_font_has_is_refused_and_the_csv_is_kept(tmp_path, installed, monkeypatch):
    monkeypatch.setattr(fonts.font_manager, "findSystemFonts", list)
    for label, drawn in (("Модель", True), ("推荐", False)):
        study = new_study(tmp_path, [replace(installed[0], label=label), *some(installed, "cke")], metrics=["hit@10"])
        made = targets.make(study, "fig-curves", at_hand=True)
        assert set(pd.read_csv(study.output / "fig-curves.csv")["label"]) == {label, "CKE"}
        assert (study.output / "fig-curves.png").exists() == drawn == (not made.failures)
    assert "no installed font has '推'" in made.failures[0] and (study.output / "replaced" / "fig-curves.pdf").exists()


def test_publishing_leaves_out_the_figure_with_third_party_names(tmp_path, installed):
    study = new_study(tmp_path, installed)
    study.output.mkdir()
    for name in ("fig-explain.png", "fig-explain.csv", "fig4.png"):
        (study.output / name).touch()
    outputs.publish(study, tmp_path / "out")
    assert [file.name for file in (tmp_path / "out" / "paper").iterdir()] == ["fig4.png"]


def test_a_model_keeps_its_look_and_no_two_share_one(one):
    everyone, few = (style.looks(output(one, name).figure) for name in ("fig4", "fig6"))
    in_grey = {str([look.line()[key] for key in ("marker", "linestyle", "fillstyle")]) for look in everyone.values()}
    assert len(in_grey) == len(one.lineup.models) > 27
    assert all(everyone[name] == look for name, look in few.items())


@pytest.mark.skipif(not shutil.which("pdffonts"), reason="needs pdffonts")
def test_fonts_are_embedded(written, one):
    lines = subprocess.check_output(["pdffonts", one.output / "fig6.pdf"], text=True).splitlines()[2:]
    assert lines and all("TrueType" in line and line.split()[-5] == "yes" for line in lines)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_with_no_runs_at_hand_everything_is_drawn_with_gaps(tmp_path, installed):
    models = [model for model in installed if model.name in (*PAPER_ORDER, ODD)]
    made = targets.make(new_study(tmp_path, models, record=nothing), "all", at_hand=True)
    assert set(made.outputs["claims"].data["reason"]) == {"runs are missing"}
    assert made.outputs["fig4"].data["value"].isna().all() and len(made.outputs) == len(targets.TARGETS) - 3
    html = made.files["report"][0].read_text()
    assert "a_b &amp; 50% $x$ &lt;i&gt;" in html and "<i>" not in html and 'src="http' not in html


def test_a_warm_start_on_some_datasets_only_is_named_so(tmp_path, installed):
    def record(run):
        return None if run.model.name == "han" or (run.model.name, run.data.name) == ("kgat", "mi-1m") else made_up(run)

    study, warm = new_study(tmp_path, installed, 2, record), {"warm_start": True}
    study.configuration.profile = study.profile.model_copy(
        update={"settings": {"kgat": warm, "han": warm}, "on": {"mi-1m": {"cke": warm}}}
    )
    assert "Warm start from an SVD: CKE (not on Last-FM), KGAT." in output(study, "fig4").notes
