"""The shipped runs answer today's profiles, and give the published numbers, which the docs repeat."""

from dataclasses import replace
from itertools import dropwhile, takewhile

import pandas as pd
import pytest

from reproduce import targets
from reproduce.adapter_files import ROOT
from reproduce.catalogue import PAPER_ORDER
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


def markdown_rows(page, after):
    """The cells of the first table that follows these words."""
    lines = page.read_text("utf-8").partition(after)[2].splitlines()
    table = takewhile(lambda line: line.startswith("|"), dropwhile(lambda line: not line.startswith("|"), lines))
    return [[cell.strip(" *") for cell in line.strip("|").split("|")] for line in table][2:]


def test_the_docs_give_the_published_verdicts():
    published = markdown_rows(PUBLISHED / "cpu" / "claims.md", after="claims")
    told = markdown_rows(PUBLISHED / "README.md", after="## The paper's claims")
    assert len(published) == 13
    assert [row[:5] for row in told] == [[cell.replace("not run", "–") for cell in row[:5]] for row in published]


def test_the_readme_gives_the_published_scores():
    table = pd.read_csv(PUBLISHED / "cpu" / "table-comparison.csv").query("metric == 'ndcg@10'")
    scores = table.pivot_table("value", "model", "dataset")[["mi-1m", "last-fm", "yelp"]]
    published = [scores.loc["hakg"], scores.loc["bprmf"], scores.loc[PAPER_ORDER[1:]].max(), scores.loc["walkboost"]]
    told = [[cell.split()[-1] for cell in row[1:]] for row in markdown_rows(ROOT / "README.md", after="## Findings")]
    assert told == [[f"{value:.3f}" for value in row] for row in published]


@pytest.mark.parametrize(
    ("dataset", "after"), [("last-fm-2k", "## LightKG's"), ("book-crossing", "| AdaKG, the best reported")]
)
def test_the_validation_page_gives_the_published_scores(dataset, after):
    table = pd.read_csv(PUBLISHED / "validation-lightkg" / "table-comparison.csv")
    scores = table[table["dataset"] == dataset].pivot_table("value", "label", "metric")
    rows = markdown_rows(ROOT / "docs" / "validation.md", after)
    told = {row[0].split(",")[0]: [row[1], row[4]] for row in rows if row[1]}
    assert told == {label: [f"{row['recall@10']:.4f}", f"{row['mrr@10']:.4f}"] for label, row in scores.iterrows()}
