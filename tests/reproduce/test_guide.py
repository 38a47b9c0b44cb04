"""The examples in docs/adding-a-baseline.md, run as written."""

import re
from importlib.util import find_spec

import pytest

from hakg import fit
from hakg.data.graph import joint_graph
from hakg.protocol.checks import check_adapter
from reproduce.adapter_files import ROOT, load_class
from reproduce.starter import write_starter

GUIDE = (ROOT / "docs" / "adding-a-baseline.md").read_text()
EXAMPLES = dict(re.findall(r"```python\n# baselines/(\w+\.py)\n(.*?)```", GUIDE, re.DOTALL))


def test_the_three_kinds_are_short():
    assert len(EXAMPLES) == GUIDE.count("```python")
    for file, most in (("cooccur.py", 15), ("distance.py", 30), ("ngcf.py", 10)):
        assert len(EXAMPLES[file].splitlines()) < most


@pytest.mark.parametrize("file", [*EXAMPLES, "starter.py"])
def test_an_example_passes_the_checks(file, tmp_path):
    if "import dgl" in EXAMPLES.get(file, "") and not find_spec("dgl"):
        pytest.skip("DGL has no wheel for this Python")
    if file in EXAMPLES:
        (tmp_path / file).write_text(EXAMPLES[file])
    else:
        write_starter("starter", tmp_path)
    assert [finding for finding in check_adapter(load_class(str(tmp_path / file))) if finding.problem] == []


def test_the_example_of_explanations_gives_paths_of_the_graph(planted, tmp_path):
    (tmp_path / "votes.py").write_text(EXAMPLES["votes.py"])
    fit(model := load_class(str(tmp_path / "votes.py"))(), planted)
    graph, item = joint_graph(planted.train, planted.dataset.knowledge), planted.test[0].indices[:1]
    links, reasons = set(zip(graph.heads, graph.relations, graph.tails, strict=True)), model.explain(0, item[0])
    assert all({*zip(nodes, relations, nodes[1:], strict=False)} <= links for _, nodes, relations in reasons)
    assert sum(reason.weight for reason in reasons) == pytest.approx(model.score(0 * item, item)[0]) != 0


def test_a_file_in_baselines_gets_its_comparison_ablation_and_sweep(space):
    space.copy_checkout()
    for file in (space.folder / "baselines").glob("[a-z]*.py"):
        if file.stem != "mostpop":  # only to save time
            file.unlink()
    (space.folder / "baselines" / "relnet.py").write_text(EXAMPLES["relnet.py"])
    assert "ok    learns a planted pattern" in space.hakg("check", "relnet")
    for target in ("table-comparison", "table4-ablation", "fig-sweep"):
        space.hakg("reproduce", target, "--focus", "relnet", "--seeds", 2)
    comparison = space.csv("table-comparison")
    assert list(comparison["model"].unique()) == ["hakg", "mostpop", "relnet"] and (comparison["seeds"] == 2).all()
    assert (comparison["p_holm"].isna() == (comparison["model"] == "relnet")).all()
    assert list(space.csv("table4-ablation")["variant"].unique()) == ["RelNet", "RelNet-t", "RelNet-g"]
    assert list(space.csv("fig-sweep")["at"].unique()) == [1, 2, 3] and (space.output / "fig-sweep.pdf").exists()

    (space.folder / "baselines" / "faulty.py").write_text("import no_such_library")
    errors = space.hakg("reproduce", "table-comparison", "--model", "faulty", "--model", "mostpop", fails=True)
    assert "baselines/faulty.py: ModuleNotFoundError" in errors and set(space.csv("table-comparison")["model"]) == {
        "mostpop"
    }
    (space.folder / "baselines" / "faulty.py").unlink()

    records = set(space.folder.glob("results/runs/*/*/*/score-*.json"))
    picture, style = (space.output / "fig-sweep.png").read_bytes(), space.folder / "figures" / "style.py"
    style.write_text(style.read_text().replace("FOCUS_WIDTH = 1.9", "FOCUS_WIDTH = 4"))
    space.hakg("reproduce", "fig-sweep", "--focus", "relnet", "--seeds", 2)
    assert set(space.folder.glob("results/runs/*/*/*/score-*.json")) == records
    assert (space.output / "fig-sweep.png").read_bytes() != picture
