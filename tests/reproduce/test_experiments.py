"""Every target's reduction and figure, on made-up records whose right answers are known."""

import shutil
import subprocess
from dataclasses import replace
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text

from figures import page, style
from hakg.data.planted import communities
from hakg.protocol.recommender import Epoch, FitLog
from hakg.protocol.statistics import Estimate, holm, p_value
from reproduce import outputs, targets
from reproduce.adapters import Adapter
from reproduce.catalogue import PAPER_ORDER
from reproduce.experiments.cells import with_records
from reproduce.experiments.verdicts import Evidence, overall
from reproduce.options import Options
from reproduce.profile import load_profile
from reproduce.records import Record
from reproduce.runs import Data
from reproduce.study import Study

ODD = "a_b & 50% $x$ <i>"
USERS = 400
PAPER = load_profile("paper")
COUNTS = np.repeat([5, 10, 20, 20], [200, 100, 50, 50])
FIGURES = [name for name in targets.TARGETS if name.startswith("fig")]


def made_up(run):
    """HAKG at the paper's settings is far ahead, then KGAT, and every other run is alike but for noise."""
    settings, name = run.settings, run.model.name
    rng = np.random.default_rng([run.seed, *name.encode()])
    worst = 3 if name == "hakg" and settings == run.model.defaults | PAPER.shared else 12 if name == "kgat" else 40
    ranks = {"users": list(range(USERS)), "above": rng.integers(worst, size=USERS).tolist(), "ties": [0] * USERS}
    result = ranks | {"competitors": [100] * USERS, "listwise": False, "train_counts": COUNTS.tolist(), "items": 500}
    result |= {"parts": [72, 8, 20], "peak_memory": 2e9, "peak_gpu_memory": 0, "interactions": 80_000 * run.data.share}
    result |= {"user_ids": list("abcdefghij"), "owners": [*range(10)] * 4, "places": rng.random((40, 2)).tolist()}
    result |= {
        "silhouettes": (rng.random(40) / 10 + (name == "kgat") / 2).tolist(),
        "pairs": 100,
        "short": 1,
        "seconds": 5,
    }
    result |= {"extrapolated": dict.fromkeys(("blind walks", "BFS", "DFS"), (1e6, 2e6) * 50)}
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


def new_study(folder, installed, datasets=1, filled=True, **options):
    study = Study(Options(profile="paper", results=folder, **options))
    study.lineup.models, study.machine = installed, "A machine, 2 threads"
    names = ["mi-1m", "last-fm", "a $folder$ with a name that is far too long for any panel"][:datasets]
    study.datasets = [Data(replace(communities(seed=seed), name=name), name) for seed, name in enumerate(names)]
    runs = {run.key: run for cells in targets.needed(study, "all").values() for cell in cells for run in cell.runs}
    study.store.get = {run.key: made_up(run) for run in runs.values() if filled}.get
    study.store.get = lambda run, records=study.store.get: records(run.key)
    return study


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
    assert found.table.bold == {(0, 2), (0, 4), (0, 6)} and found.table.rows[5][1] == "FMG†"
    assert "Means of 2 seeds" in " ".join(found.notes) and "Not converged" in found.notes[-1]


def test_figure_4_has_every_cutoff(one):
    rows = output(one, "fig4").data.query("model == 'kgat' and metric == 'hit'")
    assert list(rows["n"]) == list(range(1, 16)) and rows["value"].iloc[9] == pytest.approx(hits(one, "kgat").mean())


def test_sparsity_groups_by_hand(one):
    rows = output(one, "fig5").data.query("model == 'cke' and metric == 'hit@10'")
    assert list(rows["users"]) == [200, 100, 50, 50] and list(rows["density"]) == [0.01, 0.02, 0.04, 0.04]
    assert list(rows["value"]) == pytest.approx(
        [part.mean() for part in np.split(hits(one, "cke"), [200, 300, 350], axis=1)]
    )


def test_gains_under_ratio_splits(one):
    split = one.split.model_copy(update={"method": "ratio", "ratio": 0.85})
    row = output(one, "fig6").figure.query("model == 'kgat' and metric == 'hit@10' and ratio == 0.85").iloc[0]
    assert row["annotation"] == f"{1 / hits(one, 'kgat', split=split).mean() - 1:+.1%}" and row["test_share"] == 0.2


def test_times_by_hand(one):
    found = output(one, "table3-timing")
    row = found.data.set_index("model").loc["hakg"]
    assert tuple(row[["epoch_seconds", "sampling_seconds", "to_best_seconds", "pairs_per_second"]]) == (8, 2, 9.5, 250)
    assert list(found.data["model"]) == ["hakg", "bprmf", "neumf", "cke", "kprn", "kgat", ODD]
    assert found.table.rows[0][3] == "≈ 8.0 s" and "A machine" in " ".join(found.notes)
    assert list(output(one, "fig-scaling").data["exponent"]) == pytest.approx([1] * 10)


def test_sweeps_and_ablations_cover_the_papers_ranges_and_share_runs(one):
    sizes = {
        name: len(targets.TARGETS[name].cells(one)) for name in ("fig8", "fig9", "fig10", "fig11", "table4-ablation")
    }
    assert list(sizes.values()) == [6, 4, 10, 25, 8]
    main = one.runs(one.lineup.focus, one.datasets[0])[0].key
    assert all(main in {cell.runs[0].key for cell in targets.TARGETS[name].cells(one)} for name in sizes)


def test_verdicts_on_the_made_up_results(tmp_path, installed):
    found = output(new_study(tmp_path, installed, seeds=5), "claims").data.groupby("claim")["verdict"].first()
    assert list(found[[3, 6, 7, 10, 11]]) == ["holds"] * 5
    assert list(found[[4, 5, 12]]) == ["contradicted"] * 3
    assert list(found[[1, 2, 8, 9]]) == ["undecided"] * 4  # FMG has not converged, and the ablations are alike


def test_a_gain_that_seeds_could_explain_gets_no_star(tmp_path, installed):
    study = new_study(tmp_path, installed, seeds=3)
    for name, hit_rates in (("hakg", (0.290, 0.303, 0.316)), ("kgat", (0.234, 0.287, 0.340))):
        for run, rate in zip(study.runs(study.lineup.model(name), study.datasets[0]), hit_rates, strict=True):
            study.store.get(run).result["above"] = [50 * (user >= rate * USERS) for user in range(USERS)]
    row = output(study, "table-comparison").data.query("model == 'kgat' and metric == 'hit@10'").iloc[0]
    assert row["gain_low"] < 0 < row["gain"] and row["p"] > 0.5


@pytest.mark.parametrize(
    ("parts", "verdict"),
    [
        ([(0.1, 0.2, "")], "holds"),
        ([(0.1, 0.2, ""), (-0.1, 0.2, "")], "undecided"),
        ([(0.1, 0.2, ""), (-0.2, -0.1, ""), (-0.1, 0.1, "")], "contradicted"),
        ([(-0.2, -0.1, "†")], "undecided"),
        ([(0.0, 0.0, "")], "undecided"),
    ],
)
def test_the_rule_for_a_verdict(parts, verdict):
    assert overall([Evidence("d", "w", Estimate(low, low, high), marks) for low, high, marks in parts])[0] == verdict


def shown_texts(figure):
    hidden = set()
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        hidden |= {tick.label1 for tick in (*axis.majorTicks, *axis.minorTicks)}
        hidden -= {tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high}
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text() and text not in hidden]


@pytest.mark.parametrize("size", ["one", "three"])
@pytest.mark.parametrize("name", FIGURES)
def test_no_text_overlaps_or_is_cut_off(name, size, request):
    found = output(request.getfixturevalue(size), name)
    with matplotlib.rc_context(style.settings()):
        figure = page.draw(found.figure, found.notes)
        figure.set_dpi(200)
        figure.canvas.draw()
        boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in shown_texts(figure)]
    assert [
        text
        for text, box in boxes
        if not figure.bbox.fully_contains(*box.min) or not figure.bbox.fully_contains(*box.max)
    ] == []
    assert [(a, b) for (a, first), (b, second) in combinations(boxes, 2) if first.overlaps(second)] == []


def test_a_model_keeps_its_look_and_no_two_share_one(one):
    everyone, few = (style.looks(output(one, name).figure) for name in ("fig4", "fig6"))
    assert len({(look.marker, look.role == "reference") for look in everyone.values()}) == 16  # even in grey
    assert all(everyone[name] == look for name, look in few.items())


@pytest.mark.skipif(not shutil.which("pdffonts"), reason="needs pdffonts")
def test_fonts_are_embedded(one):
    fonts = subprocess.check_output(
        ["pdffonts", outputs.write(one, "fig6", "", output(one, "fig6"), [])[0]], text=True
    ).splitlines()[2:]
    assert fonts and all("TrueType" in line and line.split()[-5] == "yes" for line in fonts)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_with_no_runs_at_hand_everything_is_drawn_with_gaps(tmp_path, installed):
    models = [model for model in installed if model.name in (*PAPER_ORDER, ODD)]
    made = targets.make(new_study(tmp_path, models, filled=False), "all", at_hand=True)
    assert set(made.outputs["claims"].data["reason"]) == {"runs are missing"}
    assert made.outputs["fig4"].data["value"].isna().all() and len(made.outputs) == len(targets.TARGETS) - 2
    html = made.files["report"][0].read_text()
    assert "a_b &amp; 50% $x$ &lt;i&gt;" in html and "<i>" not in html and 'src="http' not in html


def test_a_warm_start_on_some_datasets_only_is_named_so(tmp_path, installed):
    study = new_study(tmp_path, installed, datasets=2, filled=False)
    warm = {"warm_start": True}
    study.configuration.profile = study.profile.model_copy(
        update={"settings": {"kgat": warm}, "on": {"mi-1m": {"cke": warm}}}
    )
    assert "Warm start from an SVD: CKE (not on last-fm), KGAT." in output(study, "fig4").notes
