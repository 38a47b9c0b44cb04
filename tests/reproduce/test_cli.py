import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from hakg import HakgError
from reproduce.adapter_files import ROOT, load_class
from reproduce.profile import BUILT_IN, load_profile
from reproduce.score_files import read_scores
from reproduce.targets import TARGETS
from reproduce.tasks.inspection import check_settings


def test_help_imports_nothing_heavy():
    code = "import sys, reproduce.cli; print({'numpy', 'pandas', 'torch', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_bundled_dataset_and_mostpop(space):
    card = space.json("data", "ml-100k")
    assert (card["users"], card["items"], card["interactions"], card["users_evaluated"]) == (943, 1682, 100_000, 943)
    result = space.json("run", "--model", "mostpop", "--dataset", "ml-100k", "--profile", "quick")
    assert (
        result["metrics"]["hit@10"] == pytest.approx(0.42, abs=0.03) and result["converged"] and result["seconds"] > 0
    )
    assert {f"{name}@{n}" for name in ("hit", "ndcg", "mrr") for n in range(1, 16)} <= result["metrics"].keys()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("reproduce", "fig44"), "Did you mean 'fig4'"),
        (("run", "--model", "absent.py"), "no adapter file absent.py"),
        (("run", "--model", "one.py", "--set", "powr=2"), "Did you mean 'power'"),
        (("run", "--model", "one.py", "--set", "power=much"), "power='much'"),
        (("run", "--model", "one.py", "--set", "power"), "key=value"),
        (("run", "--model", "one.py", "--ratio", "80"), "ratio=80"),
        (("run", "--model", "one.py", "--metric", "auc"), "Unknown metric"),
        (("run", "--model", "one.py", "--profile", "fast"), "cpu, paper, quick, smoke"),
        (("data", "nowhere"), "neither a folder nor"),
        (("new-baseline", "../x"), "cannot be the name"),
    ],
)
def test_bad_input_gets_a_message_before_any_work(space, arguments, message):
    space.adapter("one.py")
    assert message in space.hakg(*arguments, fails=True) and space.fits() == []


def test_make_passes_its_variables_as_text():
    variables = ["PROFILE=smoke", r"DATASETS=my\ data it's", "MODELS=$(shell,true);x", "SEEDS=3"]
    line = subprocess.check_output(["make", "-sn", "-o", ".venv/installed", "fig4", *variables], cwd=ROOT, text=True)
    words = subprocess.check_output(["sh", "-c", "printf '%s\\n' " + line], text=True).splitlines()
    flags = [
        "--profile",
        "smoke",
        "--dataset",
        "my data",
        "--dataset",
        "it's",
        "--model",
        "$(shell,true);x",
        "--seeds",
        "3",
    ]
    assert words == [".venv/bin/hakg", "reproduce", "fig4", *flags]


@pytest.mark.parametrize("target", TARGETS)
def test_make_has_every_target_and_lists_it(target):
    assert f"reproduce {target} " in subprocess.check_output(["make", "-n", target], cwd=ROOT, text=True)
    assert target in subprocess.check_output(["make", "help"], cwd=ROOT, text=True)


@pytest.mark.parametrize("name", [file.stem for file in BUILT_IN.glob("*.toml")])
def test_built_in_profiles_have_valid_settings(name):
    profile = load_profile(name)
    for table, settings in [*profile.settings.items(), *(pair for own in profile.on.values() for pair in own.items())]:
        model = table.partition(" ")[0]  # a variant's table is named like "hakg subgraph=false"
        file = "hakg/model/hakg.py" if model == "hakg" else f"baselines/{model}.py"
        on_loop = load_class(file).on_shared_loop
        assert check_settings(file, (profile.shared | profile.sweeps if on_loop else {}) | settings) is None


def test_a_profile_extends_another(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "quick"\n[settings.hakg]\nlayers = 3\n')
    mine = load_profile(str(tmp_path / "mine.toml"))
    assert mine.name == "mine" and mine.settings["hakg"] == load_profile("quick").settings["hakg"] | {"layers": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "mine.toml"', "extends itself"),
        ("seeds = ", "not valid TOML"),
        ('extends = "quick"\nseed = 3', "'seeds'"),
    ],
)
def test_a_bad_profile_is_explained(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(HakgError, match=message):
        load_profile(str(tmp_path / "mine.toml"))


def test_the_example_in_the_usage_page_goes_from_an_adapter_to_a_table(space):
    example = (ROOT / "docs" / "usage.md").read_text().partition("## From adapter to table")[2].partition("\n## ")[0]
    adapter, command, paper = re.findall(r"```\w*\n(.*?)```", example, re.DOTALL)
    (space.folder / "mine.py").write_text(adapter)
    (space.folder / "paper.tex").write_text(paper)
    space.hakg(*shlex.split(command)[1:])
    rows = pd.read_csv(space.folder / "results" / "quick" / "table-comparison.csv").query("metric == 'hit@10'")
    hits = rows.set_index("label")["value"]
    if not (shutil.which("pdftotext") and shutil.which("kpsewhich") and subprocess.getoutput("kpsewhich acmart.cls")):
        pytest.skip("needs pdflatex, pdftotext and the acmart class")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=space.folder, check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=space.folder, text=True)
    gain = f"{hits['Mine'] / hits.drop('Mine').max() - 1:+.1%}".replace("-", "−")
    assert re.search(rf"Mine +{hits['Mine']:.4f}", text) and re.search(rf"Improvement +{re.escape(gain)}\*", text), text


def test_scores_from_elsewhere_join_the_comparison(space):
    assert "do not hide the test items" in space.hakg("export", "out")
    train, pairs = (pd.read_csv(space.folder / "out" / f"{name}.tsv", sep="\t") for name in ("train", "candidates"))
    assert list(pairs) == ["user", "item"] and len(pairs) == 144 * 101 and pairs.merge(train).empty
    scores = pairs.assign(score=pairs["item"].map(train["item"].value_counts()).fillna(0)).sample(
        frac=1, random_state=0
    )
    user, item = scores.iloc[0, :2]
    faults = {
        f"no score for 1 of the 14,544 candidates, such as user '{user}' and item '{item}'": scores[1:],
        "user 'nobody' and item 'x' is not a candidate": pd.concat(
            [scores, pd.DataFrame([["nobody", "x", 1]], columns=list(scores))]
        ),
        f"user '{user}' and item '{item}' is scored twice": pd.concat([scores, scores[:1]]),
    }
    for message, frame in faults.items():
        frame.to_csv(space.folder / "scores.tsv", sep="\t", index=False)
        assert message in space.hakg("import", "scores.tsv", "--name", "other", fails=True)
    scores.to_csv(space.folder / "scores.tsv", sep=";", index=False)
    space.hakg("import", "scores.tsv", "--name", "other")
    assert "Scored outside this harness: other" in space.hakg(
        "reproduce", "table-comparison", "--model", "mostpop", "--model", "other"
    )
    values = space.csv("table-comparison").groupby("model")["value"].apply(list)
    assert values["other"] == values["mostpop"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("0,25", "−1,500", [0.25, -1.5]),
        ("1e-3", "-inf", [0.001, -float("inf")]),
        ("1,234", "5", None),
        ("0,25", "1.5", None),
    ],
)
def test_scores_as_spreadsheets_save_them(tmp_path, first, second, expected):
    (tmp_path / "s.csv").write_text(f"User;Item;Score\na;7;{second}\na;007;{first}\n")
    arguments = tmp_path / "s.csv", pd.DataFrame({"user": "a", "item": ["007", "7"]})
    if expected:
        assert read_scores(*arguments).tolist() == expected
    else:
        with pytest.raises(HakgError, match=f"line 3: '{first}' is not a number"):
            read_scores(*arguments)


def test_filters_splits_and_a_missing_graph_reach_the_caption(space):
    flags = (
        "--min-rating",
        4,
        "--core",
        10,
        "--cut",
        "1998-03-01",
        "--refit",
        "--dataset",
        "ml-100k",
        "--profile",
        "quick",
    )
    notes = space.json("run", "--model", "mostpop", *flags)["notes"]
    assert "ML-100K (ratings of 4 or more, 10-core): cut in time at 1998-03-01" in notes and "refitted" in notes
    assert "test users with no training data left out" in notes and "test items with no training data" in notes
    (space.folder / "shop" / "triples.csv").unlink()
    file = space.folder / space.adapter("one.py")
    file.write_text(file.read_text() + "\n    uses_graph = True\n")
    assert "no triples, so one ran on interactions alone" in space.json("run", "--model", "one.py")["notes"]
