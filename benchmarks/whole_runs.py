"""Whole commands against the same commands at an earlier commit, which is unpacked from this clone's history."""

import csv
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

from benchmarks.measure import Row
from hakg import HakgError
from reproduce.adapter_files import ROOT
from reproduce.catalogue import PAPER_ORDER

EARLIER = "ca8f7a9"
_MAIN = "from reproduce.cli import main; main()"


def figure_4() -> Iterator[Row]:
    """Both train the models that the earlier commit has."""
    models = [f"--model={name}" for name in (*PAPER_ORDER, "ease", "ials", "itemknn", "lightgcn")]
    with _both_versions("reproduce", "fig4", *models) as versions:
        times, scores = [], []
        for code, folder in versions:
            times.append(_hakg(code, folder, "reproduce", "fig4", *models)[0])
            with (folder / "results" / "quick" / "fig4.csv").open() as file:
                values = [
                    float(row["value"]) for row in csv.DictReader(file) if (row["metric"], row["n"]) == ("ndcg", "10")
                ]
            scores.append(sum(values) / len(values))
    remark = f"mean NDCG@10 of {len(values)} models: {scores[0]:.4f} against {scores[1]:.4f}"
    yield Row("make fig4", times[0], EARLIER, times[1], 1.7, remark)


def early_stopping(dataset: str) -> Iterator[Row]:
    """Both draw the same examples and paths, so two epochs stand for as many as the published run took."""
    with (ROOT / "docs" / "results" / "cpu" / "fig-curves.csv").open() as file:
        epochs = sum((row["dataset"], row["model"]) == (dataset, "hakg") for row in csv.DictReader(file))
    if not epochs:
        raise HakgError(f"No run of HAKG on {dataset} is published.")
    times, scores = [], []
    with _both_versions("run", "--model", "hakg", "--set", "entity_size=32", "--set", "update=plain") as versions:
        for code, folder in versions:
            flags = "--profile", "cpu", "--dataset", dataset, "--set", "max_epochs=2", "--json"
            summary = json.loads(_hakg(code, folder, "run", "--model", "hakg", *flags)[1])
            last = json.loads(Path(summary["record"]).read_bytes())["log"]["epochs"][-1]
            times.append(summary["seconds"] + (epochs - 2) * sum(last["seconds"].values()))
            scores.append(last["validation"])
    remark = f"{epochs} epochs and the test, from 2; validation then {scores[0]:.4f} against {scores[1]:.4f}"
    yield Row("HAKG to early stopping on cpu", times[0], EARLIER, times[1], 2.0, remark)


def plan() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        spent, _ = _hakg(ROOT, Path(folder), "plan", "all", "--profile", "cpu")
    yield Row("make plan TARGET=all PROFILE=cpu", spent, "two minutes", 120, most=1)


@contextmanager
def _both_versions(*warm_up: str) -> Iterator[list[tuple[Path, Path]]]:
    """The code and an empty folder, for ours and then the earlier. Both have compiled their kernels."""
    archive = subprocess.run(["git", "archive", EARLIER], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise HakgError(f"This benchmark needs a clone that has the commit {EARLIER}.")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(earlier := Path(scratch, "code"), filter="data")
        versions = [(ROOT, Path(scratch, "ours")), (earlier, Path(scratch, "theirs"))]
        for code, folder in versions:
            _hakg(code, folder, *warm_up, "--profile", "smoke", "--results", "warm-up")
        yield versions


def _hakg(code: Path, folder: Path, *arguments: str) -> tuple[float, str]:
    folder.mkdir(exist_ok=True)
    variables, start = os.environ | {"PYTHONPATH": str(code)}, perf_counter()
    if "HAKG_DATA" in variables:
        variables["HAKG_DATA"] = str(Path(variables["HAKG_DATA"]).expanduser().absolute())
    done = subprocess.run(
        [sys.executable, "-c", _MAIN, *arguments], cwd=folder, env=variables, capture_output=True, text=True
    )
    if done.returncode:
        raise HakgError(f"hakg {' '.join(arguments)} failed in {code}: {done.stderr.strip().splitlines()[-1]}")
    return perf_counter() - start, done.stdout
