"""The store and the runner, through the command."""

import errno
import json
import shutil
import signal
import time
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from hakg import HakgError
from reproduce.execution.display import Pace
from reproduce.execution.locks import try_lock
from reproduce.execution.machine import resolve_device
from reproduce.execution.runner import Runner
from reproduce.records import read_record

SLOW = ("--set", "max_epochs=80", "--set", "patience=80", "--device", "cpu")


def test_only_what_changed_is_run_again_and_nothing_is_deleted(space):
    command = space.comparison(space.adapter("one.py"), space.adapter("two.py"))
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
    assert len(list(space.folder.glob("results/runs/two/*/*/score-*.json"))) == 3


def test_failures_are_named_and_lose_nothing_else(space):
    (space.folder / "unparsable.py").write_text("def (")
    (space.folder / "unimportable.py").write_text("import no_such_library")
    models = [
        space.adapter("raises.py", extra="1 / 0"),
        space.adapter("dies.py", extra="import os; os.kill(os.getpid(), 9)"),
    ]
    errors = space.hakg(
        *space.comparison(*models, "unparsable.py", "unimportable.py", space.adapter("fine.py")), fails=True
    )
    assert "raises on shop failed: ZeroDivisionError: division by zero (raises.py, line 15)" in errors
    assert "dies on shop failed: its process was killed" in errors
    assert "unparsable.py: SyntaxError" in errors and "unimportable.py: ModuleNotFoundError" in errors
    assert set(space.csv("table-comparison").dropna(subset="value")["model"]) == {"mostpop", "fine"}


@pytest.mark.parametrize("kill", [signal.SIGINT, signal.SIGKILL])
def test_after_an_interruption_the_same_command_goes_on_to_the_same_result(space, kill):
    process = space.start("run", "--model", "bprmf", *SLOW)
    while not list(space.folder.glob("results/runs/*/*/*/checkpoint.safetensors")):
        assert process.poll() is None
        time.sleep(0.01)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(kill)
    assert "Traceback" not in process.communicate(timeout=20)[1] and process.returncode != 0
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=2)[1])
    assert not list(space.folder.glob("results/runs/*/*/*/score-*.json"))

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
    processes = [space.start(*space.comparison(*models)) for _ in range(2)]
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
    space.hakg(*space.comparison(*others))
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
    (readings,) = space.folder.glob("results/runs/big/*/*/readings.json")
    readings.write_text(json.dumps(json.loads(readings.read_text()) | {"disturbed": False}))
    space.hakg(*command)
    assert space.csv("table3-timing").set_index("model").at["big", "peak_memory_gb"] > 2


def test_captions_say_where_the_settings_were_tuned(space):
    def notes(rest):
        (space.folder / "small.toml").write_text(f'extends = "smoke"\ndatasets = ["shop"]\ntuned_on = {rest}')
        return space.json("run", "--model", space.adapter("one.py"))["notes"].lower()

    own = "[settings.one]\npower = 2"
    assert "tuned" not in notes(f'["mall", "shop"]\n{own}') + notes(f'"shop"\n{own}')
    assert "tuned" not in notes('"mall"\n[on.shop.one]\npower = 2')
    assert "not tuned on this data" in notes(f'["mall", "shops"]\n{own}')
    assert "not tuned on this data" in notes('"shop"')  # the profile does not know this model


@pytest.mark.parametrize(("gpu_gib", "expected"), [(0, (16, 1)), (4, (1, 16)), (12, (2, 8)), (80, (4, 4))])
def test_trainings_share_a_gpu_as_its_memory_allows(gpu_gib, expected, monkeypatch):
    monkeypatch.setattr("reproduce.execution.machine.cores", lambda: list(range(16)))
    monkeypatch.setattr("hakg.support.limits.available_memory", lambda: 2**37)
    worker = SimpleNamespace(call=lambda *_, **__: gpu_gib * 2**30)
    assert Runner(None, None, worker, "cuda").layout([None] * 30) == expected


def test_time_left_is_not_thrown_by_a_pause_or_a_moving_total():
    """Epochs of 100 steps take 50 s, half of it a pause for paths. Scoring then starts a new count."""
    reports = [(0, 0, 400), (26, 4, 400), (50, 100, 500), (100, 200, 600), (101, 0, 4), (111, 1, 4)]
    pace = Pace()
    assert [pace.seconds_left(*report) for report in reports] == [0, 0, 200, 200, 0, 30]


def test_a_copied_results_folder_redraws_without_training(space, tmp_path_factory):
    command = space.comparison(space.adapter("one.py"))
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
    space.fits()
    for cut, fits in (([path], []), ([path, path.with_name("fitted.npz")], ["one"])):
        for file in cut:
            file.write_bytes(file.read_bytes()[:100])
        space.hakg("run", "--model", "one.py")
        assert space.fits() == fits and path.with_suffix(".damaged").exists()
        assert json.loads(path.read_text())["result"] == whole["result"]
    path.write_text(json.dumps(whole | {"format": 3}))
    with pytest.raises(HakgError, match="format 3"):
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
    stored["log"]["chosen"] = {}  # the one field that a log has gained since
    assert record.ranks.mean("hit@10") == 0.75 and json.loads(record.to_bytes()) == stored


def test_an_adapters_children_end_with_it_and_hang_nothing(space):
    forked = "import multiprocessing as m, subprocess as s, time; m.Process(target=time.sleep, args=[900]).start()"
    detached = "print(s.Popen(['sleep', '900'], start_new_session=True).pid, file=open('pids', 'a'), flush=True)"
    space.adapter("stays.py", extra=f"{forked}; {detached}")
    space.adapter("dies.py", extra=f"{forked}; {detached}; __import__('os')._exit(3)")
    assert "dies on shop failed: its process crashed (code 3)" in space.hakg(
        *space.comparison("stays.py", "dies.py"), fails=True, cold=True
    )
    left = [
        psutil.Process(int(pid)) for pid in (space.folder / "pids").read_text().split() if psutil.pid_exists(int(pid))
    ]
    assert space.fits() == ["dies", "stays"] and all(each.status() == psutil.STATUS_ZOMBIE for each in left)


def test_cut_files_cost_at_most_a_training(space):
    command = ["reproduce", "fig4", "--model", "mostpop", "--model", space.adapter("one.py")]
    space.hakg(*command)
    expected = space.csv("fig4")
    for pattern, kept in (
        ("cache/adapters/*", 9),
        ("cache/drawn/*/*", 3),
        ("runs/*/*/threads", 0),
        ("runs/one/*/1/inputs.*", 9),
    ):
        for file in (space.folder / "results").glob(pattern):
            file.write_bytes(file.read_bytes()[:kept])
    space.hakg(*command)
    assert space.fits() == ["one", "one"] and space.csv("fig4").equals(expected)


def test_a_file_system_without_locks_is_refused(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    with pytest.raises(HakgError, match="cannot hold locks"), ExitStack() as stack:
        try_lock(stack, tmp_path / "lock")


def test_a_gpu_that_torch_cannot_run_on_is_not_taken(monkeypatch, capsys):
    def no_kernels(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nMore advice")

    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.ones", no_kernels)
    assert resolve_device("auto") == "cpu" and "no kernel image" in capsys.readouterr().err
    with pytest.raises(HakgError, match="cannot run on cuda: CUDA error"):
        resolve_device("cuda")


def test_an_output_says_when_its_runs_mix_libraries(space):
    command = space.comparison(space.adapter("one.py"))
    assert " mix " not in space.hakg(*command)
    (path,) = space.folder.glob("results/runs/one/*/*/score-*.json")
    record = json.loads(path.read_text())
    record["environment"]["versions"]["numpy"] = "1.0"
    path.write_text(json.dumps(record))
    assert "These runs mix numpy 1.0 and 2." in " ".join(space.hakg(*command).split())
