"""A stored run is used while its inputs hold, and no longer."""

import os

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from reproduce.identity.fingerprints import code_hash, digest

# Each adapter ranks well while its `sign` is 1. (code above the class, in its body, for `sign`)
WAYS = {
    "array": ("import numpy", "", "numpy.load(f'{Path(__file__).parent}/sign' + '.npy')"),
    "package": ("import pkg.net", "", "pkg.SIGN"),
    "dynamic": ("import importlib", "", "importlib.import_module('la' + 'te').SIGN"),
    "inserted": ("import sys; sys.path.insert(0, str(Path(__file__).parent / 'lib')); import far", "", "far.SIGN"),
    "own_grid": ("", "grid = {'power': [+1]}", "self.grid['power'][0]"),
    "class_body": ("", "grid = {'power': [+1]}; first = grid['power'][0]", "self.first"),
    "inherited": ("from base import Base as Recommender", "", "self.grid['power'][0]"),
    "compiled": ("from kernels import outer", "", "outer()"),
    "native": (
        "from safetensors.numpy import load_file",
        "",
        "load_file(Path(__file__).parent / 'lib' / 'sign.safetensors')['sign']",
    ),
    "listed": ("", "", "1 - 2 * len(list((Path(__file__).parent / 'flags').iterdir()))"),
    "absent": ("", "", "1 - 2 * Path('flip').exists()"),
    "variable": ("import os", "", "int(os.environ['THE_SIGN'])"),
    "forked": (
        "import multiprocessing",
        "",
        "int(multiprocessing.Pool(1).apply(Path('sign').with_suffix('.t').read_text))",
    ),
}
ADAPTER = """
from pathlib import Path
from hakg import Recommender, Settings
{}

class Model(Recommender):
    name = {name!r}
    {}

    class Settings(Settings):
        power: float = 1.0

    def fit(self, train):
        print(self.name, file=Path({log!r}).open("a"), flush=True)
        self.table = ({}) * (train.matrix @ train.matrix.T @ train.matrix).toarray()

    def score(self, users, items):
        return self.table[users, items]
"""


def write_inputs(space, sign, monkeypatch):
    texts = {
        "pkg/__init__.py": f"SIGN = {sign:+}",
        "pkg/net.py": "",
        "late.py": f"SIGN = {sign:+}",
        "lib/far.py": f"SIGN = {sign:+}",
        "base.py": f"import hakg\nclass Base(hakg.Recommender):\n    grid = {{'power': [{sign:+}]}}",
        "inlined.py": f"import numba\n@numba.njit(inline='always')\ndef inner(): return {sign:+}",
        "kernels.py": "import numba\nfrom inlined import inner\n@numba.njit(cache=True)\ndef outer(): return inner()",
        "sign.t": f"{sign:+}",
    }
    for name, parts in WAYS.items():
        texts[f"{name}_model.py"] = ADAPTER.format(*parts, name=name, log=str(space.log)).replace("+1", f"{sign:+}")
    for name, text in texts.items():
        (space.folder / name).parent.mkdir(exist_ok=True)
        (space.folder / name).write_text(text)
        os.utime(space.folder / name, (1e9, 1e9))  # the same size and time, which a .pyc would take for no change
    np.save(space.folder / "sign.npy", sign)
    save_file({"sign": np.array([sign])}, space.folder / "lib" / "sign.safetensors")
    (space.folder / "flags").mkdir(exist_ok=True)
    for flag in (space.folder / "flip", space.folder / "flags" / "a"):
        flag.touch() if sign < 0 else flag.unlink(missing_ok=True)
    monkeypatch.setenv("THE_SIGN", str(sign))


def hits(space):
    return space.csv("table-comparison").query("metric == 'hit@10' and model != 'mostpop'").set_index("model")["value"]


def test_every_kind_of_input_counts(space, monkeypatch):
    command = space.comparison(*(f"{name}_model.py" for name in WAYS))
    for sign, trained in ((1, WAYS), (-1, WAYS), (1, ())):
        write_inputs(space, sign, monkeypatch)
        space.hakg(*command)
        assert space.fits() == sorted(trained)
        assert (hits(space) > 0.9).to_dict() == dict.fromkeys(WAYS, sign > 0)


def test_comments_and_unread_declarations_rerun_nothing_and_are_still_seen(space):
    def write(values):
        (space.folder / "base.py").write_text(
            f"import hakg\nclass Base(hakg.Recommender):\n    grid = {{'power': {values}}}  # {values}"
        )
        parts = "from base import Base as Recommender", f"label = 'L{values}'", "1"
        (space.folder / "one.py").write_text(ADAPTER.format(*parts, name="one", log=str(space.log)))

    write([2])
    space.hakg("run", "--model", "one.py")
    write([2, 3, 4])
    assert "L[2, 3, 4]" in space.hakg(*space.comparison("one.py")) and space.fits() == ["one"]
    space.hakg("reproduce", "tune", "--model", "mostpop", "--model", "one.py")
    assert len(space.csv("tune")) == 4


def test_two_adapters_with_a_helper_of_one_name_each_get_their_own(space):
    for name, sign in (("good", 1), ("bad", -1)):
        (space.folder / name).mkdir()
        (space.folder / name / "utils.py").write_text(f"SIGN = {sign}")
        (space.folder / name / "m.py").write_text(
            ADAPTER.format("import utils", "", "utils.SIGN", name=name, log="log")
        )
    space.hakg(*space.comparison("good/m.py", "bad/m.py"), "--jobs", 1)
    assert (hits(space) > 0.9).to_dict() == {"good": True, "bad": False}


def test_another_file_with_the_same_model_name_is_another_run(space):
    first = space.json("run", "--model", space.adapter("one.py"))
    second = space.json("run", "--model", space.adapter("two.py", "one", "self.table = 0; train.matrix.data[:] = 0"))
    assert second["metrics"]["hit@10"] < 0.2 < first["metrics"]["hit@10"]


def test_checkpoints_of_earlier_inputs_are_not_resumed_and_rerun_starts_again(space):
    keeps = "(train.checkpoints / 'w').exists() or (train.checkpoints / 'w').write_text(Path('value').read_text())"
    space.adapter(
        "one.py", extra=f"{keeps}; print((train.checkpoints / 'w').read_text(), file=open('seen', 'a')); 1 / 0"
    )
    for value in "aab":
        (space.folder / "value").write_text(value)
        space.hakg("run", "--model", "one.py", fails=True)
    assert (space.folder / "seen").read_text().split() == ["a", "a", "b"]
    assert len(list(space.folder.glob("results/runs/one/*/*/w"))) == 2

    command = space.comparison(space.adapter("one.py"), space.adapter("two.py"))
    space.hakg(*command)
    space.fits()
    space.hakg(*command, "--rerun", "two")
    assert space.fits() == ["two"] and len(list(space.folder.glob("results/runs/two/*/*/score-*.json"))) == 2
    assert "does not train 'tow'" in space.hakg(*command, "--rerun", "tow", fails=True)


def test_which_edits_to_the_harness_make_a_run_stale(space):
    space.copy_checkout()

    def states(*edits):
        for file, old, new in edits:
            text = (space.folder / file).read_text()
            assert old in text
            (space.folder / file).write_text(text.replace(old, new, 1) if old else text + new)
        space.hakg(*space.comparison("bprmf"), "--at-hand")
        return list(space.csv("table-comparison").groupby("model")["stale"].any())

    space.hakg(*space.comparison("bprmf"))
    harmless = [
        *((file, "", "\nUNUSED = 1\n") for file in ("hakg/data/reading/delimited.py", "hakg/protocol/splits.py")),
        *((file, "", "\nUNUSED = 1\n") for file in ("reproduce/runs.py", "reproduce/tasks/user_clusters.py")),
        ("hakg/protocol/settings.py", '"leave-one-out", ', '"leave-one-out", "new", '),
        ("hakg/protocol/settings.py", "    negatives: int", "    new: int = 3\n    negatives: int"),
        ("hakg/protocol/settings.py", "    ranking: ", "    new: int = 3\n    ranking: "),
        ("hakg/training/settings.py", "    l2: ", "    new: int = 3\n    l2: "),
    ]
    assert states(*harmless) == [False, False]
    assert states(("hakg/training/settings.py", "Field(10,", "Field(11,")) == [True, False]
    assert states(("reproduce/execution/job.py", "", "\nUNUSED = 1\n")) == [True, True]
    assert states(("reproduce/execution/job.py", "\nUNUSED = 1\n", "")) == [True, False]
    assert states(("hakg/protocol/candidates.py", 'seed, part == "test")', 'seed, part == "test", 1)')) == [True, True]


def test_shipped_runs_spare_all_but_the_users_own_training(space):
    space.hakg(*space.comparison("ease", space.adapter("old.py")), "--seeds", 2)
    expected = space.csv("table-comparison")
    assert "and 6 runs" in space.hakg("publish", "out", "--profile", "small.toml")
    space.fits()

    def trained(*flags):
        space.output = (results := space.folder / f"r{len(list(space.folder.glob('r?')))}") / "small"
        printed = space.hakg(
            *space.comparison("ease", "old.py", space.adapter("mine.py")), "--results", results, *flags
        )
        return printed, {file.parts[-4] for file in results.glob("runs/*/*/*/score-*.json")}

    printed, models = trained("--reuse", "out", "--seeds", 2)
    assert models == {"mine"} and "shipped ones, except for mine" in " ".join(printed.split())
    columns = ["model", "value", "low", "high"]
    found = space.csv("table-comparison").query("shipped")[columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected[columns])

    space.adapter("old.py", extra="1 + 1")
    with (space.folder / "small.toml").open("a") as profile:
        profile.write("[settings.ease]\nl2 = 3\n")
    assert trained("--reuse", "out")[1] == {"mine", "old", "ease"}
    assert trained("--reuse", "out", "--users", 50)[1] == {"mine", "old", "ease", "mostpop"}
    assert "no shipped runs" in space.hakg("run", "--model", "mostpop", "--reuse", "shop", fails=True)


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("return 1", "return 2", True),
        ("return 1", "return 1.0", True),
        ("About.", "Other.", False),
        ("1\n", "(1)  # why", False),
    ],
)
def test_which_edits_change_the_hash_of_code(old, new, matters):
    code = 'def f():\n    """About."""\n    return 1\n'
    assert (code_hash(code.encode()) != code_hash(code.replace(old, new).encode())) == matters


def test_equal_settings_have_one_digest():
    assert digest({"a": 1, "b": (2.0, 0.5)}) == digest({"b": [2, 0.5], "a": 1.0}) != digest({"a": True, "b": [2, 0.5]})
