"""format-1.tar.xz is a results folder as commit ca8f7a9 wrote it, on the `shop` of these tests.

Its weights and pictures are left out. Every later release must pass these tests on the same archive.
"""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from reproduce.records import read_record

MODELS = [word for name in ("hakg", "mostpop", "bprmf", "ease", "other") for word in ("--model", name)]
COMMANDS = {
    "table-comparison": ([*MODELS, "--seeds", 2], "value"),
    "table4-ablation": (MODELS[:2], "value"),
    "fig9": (MODELS[:2], "value"),
    "fig7": (MODELS[:2], "silhouette"),
    "table3-timing": (MODELS[4:6], "epoch_seconds"),
}


@pytest.fixture
def space(space):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(space.folder, filter="data")
    return space


def test_every_record_opens_whole(space):
    paths = list(space.folder.glob("results/runs/*/*/*-*.json"))
    assert len(paths) > 20
    for path in paths:
        stored = json.loads(path.read_bytes())
        stored["log"]["chosen"] = {}  # the one field that a log has gained since
        assert json.loads(read_record(path).to_bytes()) == stored


@pytest.mark.parametrize("target", COMMANDS)
def test_its_numbers_are_drawn_even_after_the_profile_changes(space, target):
    flags, column = COMMANDS[target]
    before = space.csv(target)[column]
    with (space.folder / "small.toml").open("a") as profile:
        profile.write("[shared]\nlearning_rate = 0.5\n[settings.hakg]\nentity_size = 4\n")
    printed = " ".join(space.hakg("reproduce", target, *flags, "--at-hand").split())
    drawn = space.csv(target)
    if target == "table4-ablation":  # a variant that the archive does not have must be a gap
        later = drawn["variant"].str.contains("+dot", regex=False)
        assert drawn[later][column].isna().all()
        drawn = drawn[~later].reset_index(drop=True)
    pd.testing.assert_series_equal(drawn[column], before)
    assert drawn["stale"].all() and "Unlike the profile" in printed and "learning_rate = 0.00" in printed


def test_an_ablation_never_stands_in_for_the_model(space):
    for path in space.folder.glob("results/runs/hakg/*/score-*.json"):
        if read_record(path).training["settings"]["subgraph"]:
            path.unlink()
    space.hakg("reproduce", "table-comparison", *MODELS, "--at-hand")
    assert set(space.csv("table-comparison").query("seeds == 0")["model"]) == {"hakg"}
