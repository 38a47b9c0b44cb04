"""The store and the runner, through the command."""

import json
import shutil
import signal
import time
from types import SimpleNamespace

import psutil
import pytest

from hakg import HakgError
from reproduce.execution.display import Pace
from reproduce.execution.runner import Runner
from reproduce.records import read_record

SLOW = ("--set", "max_epochs=400", "--set", "patience=400", "--device", "cpu")


def comparison(*models):
    return [
        "reproduce",
        "table-comparison",
        "--model",
        "mostpop",
        *(word for model in models for word in ("--model", model)),
    ]


def test_only_what_changed_is_run_again_and_nothing_is_deleted(space):
    command = comparison(space.adapter("one.py"), space.adapter("two.py"))
    space.hakg(*command)
    assert space.fits() == ["one", "two"]
    space.hakg(*command)
    assert space.fits() == []

    space.adapter("two.py", extra="print('chatter')")
    steps = {step["run"]: step for step in space.json("plan", *command[1:])["runs"]}
    assert (steps["one on shop"]["state"], steps["two on shop"]["reason"]) == ("done", "sources changed: two.py")
    assert "Stale" in space.hakg(*command, "--at-hand") and space.fits() == []
    assert space.json("run", "--model", "two.py")["users"] == 144  # its print does not spoil the JSON
    assert space.fits() == ["two"]

    space.add_data("shop", seed=1)
    space.hakg(*command)
    assert space.fits() == ["one", "two"]
    assert len(list(space.folder.glob("results/runs/two/*/score-*.json"))) == 3


def test_failures_are_named_and_lose_nothing_else(space):
    (space.folder / "unparsable.py").write_text("def (")
    (space.folder / "unimportable.py").write_text("import no_such_library")
    models = [
        space.adapter("raises.py", extra="1 / 0"),
        space.adapter("dies.py", extra="import os; os.kill(os.getpid(), 9)"),
    ]
    errors = space.hakg(*comparison(*models, "unparsable.py", "unimportable.py", space.adapter("fine.py")), fails=True)
    assert "raises on shop failed: ZeroDivisionError: division by zero (raises.py, line 15)" in errors
    assert "dies on shop failed: its process was killed" in errors
    assert "unparsable.py: SyntaxError" in errors and "unimportable.py: ModuleNotFoundError" in errors
    assert set(space.csv("table-comparison").dropna(subset="value")["model"]) == {"mostpop", "fine"}


@pytest.mark.parametrize("kill", [signal.SIGINT, signal.SIGKILL])
def test_after_an_interruption_the_same_command_goes_on_to_the_same_result(space, kill):
    process = space.start("run", "--model", "bprmf", *SLOW)
    while not list(space.folder.glob("results/runs/*/*/checkpoint.safetensors")):
        assert process.poll() is None
        time.sleep(0.01)
    workers = psutil.Process(process.pid).children()
    process.send_signal(kill)
    assert "Traceback" not in process.communicate(timeout=20)[1] and process.returncode != 0
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=2)[1])
    assert not list(space.folder.glob("results/runs/*/*/*.json"))

    resumed = space.json("run", "--model", "bprmf", *SLOW)
    whole = space.json("run", "--model", "bprmf", *SLOW, "--results", "other")
    assert (resumed["metrics"], resumed["validation"]) == (whole["metrics"], whole["validation"])


def test_another_protocol_reuses_the_weights(space):
    sampled = space.json("run", "--model", "bprmf")
    full = space.json("run", "--model", "bprmf", "--ranking", "full", "--users", 50, "--metric", "Recall@20")
    first, second = (read_record(each["record"]) for each in (sampled, full))
    assert first.log == second.log and second.ranks.listwise  # even the epochs' times
    assert full["users"] == 50 and "recall@20" in full["metrics"] and "a seeded sample of 50 users" in full["notes"]
    assert {"torch", "python"} <= first.environment["versions"].keys() and "cores" in first.environment["hardware"]


def test_two_commands_at_once_share_the_work(space):
    models = [space.adapter(f"m{k}.py", extra="import time; time.sleep(0.5)") for k in range(4)]
    processes = [space.start(*comparison(*models)) for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert space.fits() == ["m0", "m1", "m2", "m3"]


def test_a_timed_run_never_overlaps_another(space):
    note = (
        "import time as t; start = t.time(); t.sleep(0.7); print(self.name, start, t.time(), file=open('spans', 'a'))"
    )
    others = [space.adapter(f"m{k}.py", extra=note) for k in range(5)]
    timing = space.start(
        "reproduce",
        "table3-timing",
        "--device",
        "cpu",
        "--model",
        "mostpop",
        "--model",
        space.adapter("timed.py", extra=note),
    )
    space.hakg(*comparison(*others))
    assert timing.wait(120) == 0
    spans = [(name, float(start), float(end)) for name, start, end in map(str.split, (space.folder / "spans").open())]
    timed, rest = ([span for span in spans if (span[0] == "timed") == wanted] for wanted in (True, False))
    assert timed and len(rest) == 5 and all(a[2] <= b[1] or b[2] <= a[1] for a in timed for b in rest)


def test_a_timed_run_keeps_its_peak_memory_through_an_interruption(space):
    """The first attempt takes 2 GB and dies. The second finds its work done."""
    dies = "held = b'x' * 2_000_000_000; train.progress('scoring', 0, 1); __import__('os')._exit(1)"
    extra = f"if train.checkpoints and not (done := train.checkpoints / 'done').exists(): done.touch(); {dies}"
    command = ["reproduce", "table3-timing", "--device", "cpu", "--model", "mostpop"]
    command += ["--model", space.adapter("big.py", extra=extra)]
    space.hakg(*command, fails=True)
    (readings,) = space.folder.glob("results/runs/big/*/readings.json")
    readings.write_text(json.dumps(json.loads(readings.read_text()) | {"disturbed": False}))
    space.hakg(*command)
    assert space.csv("table3-timing").set_index("model").at["big", "peak_memory_gb"] > 2


def test_captions_say_where_the_settings_were_tuned(space):
    def notes(tuned_on):
        lines = f'extends = "smoke"\ndatasets = ["shop"]\ntuned_on = {tuned_on}\n[on.shop.one]\npower = 2'
        (space.folder / "small.toml").write_text(lines)
        return space.json("run", "--model", space.adapter("one.py"))["notes"]

    assert "tuned" not in notes('["mall", "shop"]') + notes('"shop"')
    assert "tuned on other data (mall, shops)" in notes('["mall", "shops"]')


@pytest.mark.parametrize(("gpu_gib", "expected"), [(0, (16, 1)), (4, (1, 16)), (12, (2, 8)), (80, (4, 4))])
def test_trainings_share_a_gpu_as_its_memory_allows(gpu_gib, expected, monkeypatch):
    monkeypatch.setattr("reproduce.execution.machine.cores", lambda: list(range(16)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**37))
    worker = SimpleNamespace(call=lambda *_: gpu_gib * 2**30)
    assert Runner(None, None, worker, "cuda").layout([None] * 30) == expected


def test_time_left_is_not_thrown_by_a_pause_or_a_moving_total():
    """Epochs of 100 steps take 50 s, half of it a pause for paths. Scoring then starts a new count."""
    reports = [(0, 0, 400), (26, 4, 400), (50, 100, 500), (100, 200, 600), (101, 0, 4), (111, 1, 4)]
    pace = Pace()
    assert [pace.seconds_left(*report) for report in reports] == [0, 0, 200, 200, 0, 30]


def test_a_copied_results_folder_redraws_without_training(space, tmp_path_factory):
    command = comparison(space.adapter("one.py"))
    space.hakg(*command)
    before = space.csv("table-comparison")
    shutil.copytree(space.folder, moved := tmp_path_factory.mktemp("elsewhere") / "copy")
    space.folder, space.output = moved, moved / "results" / "small"
    shutil.rmtree(space.output)
    space.hakg(*command)
    assert space.fits() == ["one"] and space.csv("table-comparison").equals(before)


def test_a_damaged_record_is_kept_and_redone_and_a_newer_one_is_refused(space):
    path = space.folder / space.json("run", "--model", space.adapter("one.py"))["record"]
    whole = json.loads(path.read_text())
    path.write_text(path.read_text()[:100])
    space.hakg("run", "--model", "one.py")
    assert space.fits() == ["one", "one"] and path.with_suffix(".damaged").exists()
    path.write_text(json.dumps(whole | {"format": 2}))
    with pytest.raises(HakgError, match="format 2"):
        read_record(path)


def test_a_record_of_format_1_opens_whole(tmp_path):
    """Written out by hand, so that it cannot drift with the code. Every later release must pass this."""
    epoch = {"validation": 0.5, "loss": 0.6, "pairs": 8, "share": 1.0, "seconds": {"training": 2.0}}
    stored = {
        "format": 1,
        "dataset": "shop",
        "training": {"model": "bprmf", "seed": 0},
        "measurement": {"task": "score"},
        "log": {"epochs": [epoch], "best_epoch": 1, "converged": False, "engine": "", "seconds": {"setup": 1.0}},
        "result": {"users": [0, 3], "above": [0, 9], "ties": [0, 1], "competitors": [100, 100], "listwise": False},
        "seconds": {"training": 3.0, "task": 0.1},
        "environment": {"threads": 1},
    }
    (tmp_path / "record.json").write_text(json.dumps(stored))
    record = read_record(tmp_path / "record.json")
    assert record.ranks.mean("hit@10") == 0.75 and json.loads(record.to_bytes()) == stored
