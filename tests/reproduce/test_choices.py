"""Nothing that a user chose, or made, is lost in silence."""

import shutil
import subprocess
import tomllib

from reproduce.adapter_files import ROOT


def test_two_folders_of_one_name_are_two_datasets(space):
    (space.folder / "old").mkdir()
    space.add_data("old/shop", seed=1)
    space.hakg(*space.comparison(), "--dataset", "old/shop", "--dataset", "shop", "--dataset", "./shop")
    values = space.csv("table-comparison").query("metric == 'hit@10'").set_index("dataset")["value"]
    assert list(values.index) == ["old/shop", "./shop"] and values.nunique() == 2


def test_a_focus_with_a_taken_name_is_refused(space):
    command = space.comparison(space.adapter("one.py"))
    assert "both use the name 'one'" in space.hakg(*command, "--focus", space.adapter("two.py", "one"), fails=True)


def test_a_folder_does_not_get_the_settings_of_the_dataset_that_it_is_named_like(space):
    space.add_data("yelp")
    found = space.json("run", "--model", "itemknn", "--profile", "cpu", "--dataset", "./yelp")
    assert found["settings"]["neighbours"] != 5000 and found["dataset"] == "yelp (folder)"


def test_a_smaller_tuning_keeps_the_better_choice_and_a_later_edit_wins(space):
    file = space.folder / space.adapter("one.py")
    text = file.read_text().replace("1.0", "-1.0")
    for grid in ([-2, 3], [-2]):
        file.write_text(f"{text}\n    grid = {{'power': {grid}}}\n")
        space.hakg("reproduce", "tune", "--model", "mostpop", "--model", "one.py")
        assert tomllib.loads((space.output / "tuned.toml").read_text())["tuned"][0]["settings"] == {"power": 3}
    with (space.folder / "small.toml").open("a") as profile:
        profile.write("[settings.one]\npower = 7\n")
    later = space.json("run", "--model", "one.py")
    assert later["settings"] == {"power": 7} and "edited since they were tuned" in later["notes"]


def test_gaps_never_cost_a_whole_output(space):
    command = space.comparison(space.adapter("one.py"))
    space.hakg(*command)
    whole = (space.output / "table-comparison.csv").read_bytes()
    assert "is left as it is" in space.hakg(*command, "--at-hand", "--ratio", 0.7, fails=True)
    assert (space.output / "table-comparison.csv").read_bytes() == whole
    shutil.rmtree(space.folder / "results" / "runs" / "one")
    assert "Runs are missing" in space.hakg(*command, "--at-hand")
    assert (space.output / "replaced" / "table-comparison.csv").read_bytes() == whole


def test_make_refuses_a_variable_that_it_would_ignore():
    assert (
        "Write SEEDS"
        in subprocess.run(["make", "-n", "fig4", "SEED=3"], cwd=ROOT, capture_output=True, text=True).stderr
    )
