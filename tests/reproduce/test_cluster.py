"""A real Dask scheduler and workers on loopback."""

import json
import shutil
import subprocess
import sys
import time

import psutil
import pytest
from distributed import Client, LocalCluster

from reproduce.adapter_files import ROOT


def until_go(space):
    """Code that holds a fit until the test lets it go, or for a minute."""
    return f"import time; any(Path({str(space.folder / 'go')!r}).exists() or time.sleep(0.05) for _ in range(1200))"


@pytest.fixture
def cluster():
    """The scheduler's address, and a function that starts a worker in a folder."""
    workers = []
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local, Client(local) as client:

        def add_worker(folder):
            folder.mkdir(exist_ok=True)
            flags = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
            command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, *flags]
            workers.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            client.wait_for_workers(len(workers), timeout=60)
            return workers[-1]

        yield local.scheduler_address, add_worker
        for worker in workers:
            worker.kill()
            worker.wait()


def test_runs_come_back_and_a_lost_workers_run_is_retried(space, cluster):
    address, add_worker = cluster
    workers = [add_worker(space.folder / name) for name in ("first", "second")]
    models = [space.adapter(f"m{k}.py", extra=until_go(space)) for k in range(2)]
    command = [
        "reproduce",
        "table-comparison",
        "--model",
        "bprmf",
        "--model",
        models[0],
        "--model",
        models[1],
        "--jobs",
        2,
    ]
    process = space.start(*command, "--scheduler", address)
    while len(space.log.read_text().split()) < 2:  # both workers are now in the middle of a run
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    workers[0].kill()
    time.sleep(0.5)  # for its child to notice
    (space.folder / "go").touch()
    assert process.wait(120) == 0, process.communicate()
    assert len(space.fits()) == 3
    assert space.csv("table-comparison")["value"].notna().all()
    (weights,) = space.folder.glob("results/runs/bprmf/*/*/weights.safetensors")
    assert json.loads(next(weights.parent.glob("score-*.json")).read_text())["environment"]["threads"] == 1
    assert not list((space.folder / "second").iterdir())


def test_late_workers_share_the_runs_and_a_warm_one_runs_the_edited_code(space, cluster):
    address, add_worker = cluster
    models = [space.adapter(f"m{k}.py", extra=until_go(space)) for k in range(2)]
    command = [*space.comparison(*models), "--scheduler", address]
    process = space.start(*command)
    assert any("has no workers" in line for line in process.stderr)
    for name in ("first", "second"):
        add_worker(space.folder / name)
    deadline = time.monotonic() + 40
    while len(space.log.read_text().split()) < 2:  # neither run can end yet, so each has a worker of its own
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
    (space.folder / "go").touch()
    assert process.wait(120) == 0, process.communicate()

    for model in models:
        space.adapter(model, extra="train.matrix.data[:] = 0")
    space.hakg(*command)
    assert space.csv("table-comparison").query("metric == 'hit@10'")["value"].max() < 0.2


def test_a_worker_with_different_code_is_refused(space, cluster):
    address, add_worker = cluster
    for package in ("hakg", "baselines", "reproduce"):
        shutil.copytree(ROOT / package, space.folder / "there" / package)
    changed = space.folder / "there" / "baselines" / "mostpop.py"
    changed.write_text(changed.read_text().replace("return self", "return -self"))
    add_worker(space.folder / "there")
    errors = space.hakg("run", "--model", "mostpop", "--scheduler", address, fails=True)
    assert "code is not what the command started with: baselines/mostpop.py" in errors


def test_without_a_scheduler_nothing_listens(space):
    process = space.start("run", "--model", space.adapter("one.py", extra=until_go(space)))
    while not space.log.read_text():
        assert process.poll() is None
        time.sleep(0.02)
    family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    assert len(family) == 3 and not [socket for each in family for socket in each.net_connections("inet")]
    (space.folder / "go").touch()
    assert process.wait(60) == 0
