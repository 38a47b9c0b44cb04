"""The shipped runs answer today's profiles, and give the published numbers."""

from dataclasses import replace

import pandas as pd
import pytest

from reproduce import targets
from reproduce.experiments.cells import with_records
from reproduce.options import Options
from reproduce.shipped import PUBLISHED, Shipped
from reproduce.study import Study


@pytest.mark.parametrize("profile", ["quick", "cpu"])
def test_figure_4_is_redrawn_from_shipped_runs_alone(profile, tmp_path, request):
    if profile == "cpu":
        request.getfixturevalue("shared_data")
    published, target = pd.read_csv(PUBLISHED / profile / "fig4.csv"), targets.TARGETS["fig4"]
    with Study(Options(profile=profile, results=tmp_path, reuse="published", models=["paper", "references"])) as study:
        cells = [with_records(study, cell, allow_stale=False) for cell in target.cells(study)]
        assert [str(cell.runs[0]) for cell in cells if len(cell.records) < len(cell.runs)] == []
        redrawn = target.reduce(study, cells).data
    assert list(redrawn["model"]) == list(published["model"])
    assert list(redrawn["value"]) == pytest.approx(list(published["value"]), abs=1e-5)


@pytest.mark.parametrize("dates", [("2026", "2027"), ("2027", "2026")])
def test_the_later_run_is_taken_where_one_predates_a_setting(dates, tmp_path):
    with Study(Options(results=tmp_path, reuse="published")) as study:
        run = study.one_run("bprmf", 0, {})
        record = study.store.get(run)
    fewer = {name: value for name, value in run.settings.items() if name != "cuda_graphs"}
    shipped = Shipped(tmp_path)
    for settings, date in zip((run.settings, fewer), dates, strict=True):
        shipped.add([replace(record, training=run.training | {"settings": settings}, environment={"date": date})])
    assert len(shipped.records(run)) == 2 and shipped.get(run).environment["date"] == "2027"
