import csv
import io
import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from typer.testing import CliRunner

import hakg
from hakg import HakgError
from hakg.data.planted import communities
from hakg.protocol import catalogue
from reproduce import cli, commands, targets
from reproduce.exchange import export_split, import_scores
from reproduce.execution import fitted
from reproduce.execution.process import Process
from reproduce.experiments import explanations
from reproduce.experiments.cells import Cell, NotApplicable, with_records
from reproduce.options import Options
from reproduce.recommending import recommend
from reproduce.runs import split_of
from reproduce.study import Study

# A pair has six paths, through the genres 0 to 5. Path k adds (k + 1) (1 + user mod 3) to its score.
ADAPTER = """
from pathlib import Path
import numpy as np
from hakg import Reason, Recommender

class Model(Recommender):
    name = "mine"

    def fit(self, train):
        with Path(LOG).open("a") as log:
            print("fit", file=log)
        walks = (train.matrix @ train.matrix.T @ train.matrix).toarray()
        self.table = walks + np.random.default_rng(0).random(walks.shape)

    def score(self, users, items):
        return self.table[users, items]

    def explain(self, user, item):
        users, items = self.table.shape
        ways = [[user, users, users + items + k, users + item] for k in range(6)]
        return [Reason((k + 1) * (1 + user % 3), way, [0, 2, 3]) for k, way in enumerate(ways)]

    def score_with(self, user, item, kept):
        return kept @ [path.weight for path in self.explain(user, item)]

    def attention(self, user, item):
        paths = enumerate(self.explain(user, item))
        return {np.int64(node): np.float32(0.01 * (6 - k)) for k, path in paths for node in path.nodes}
"""
TITLE = '=Film "{}", é'


class Fixed(hakg.Recommender):
    name = "fixed"

    def __init__(self, table=None, by_rows=False):
        super().__init__()
        self.table, self.by_rows = table, by_rows

    def fit(self, train):
        pass

    def score(self, users, items):
        return self.table[users, items]

    def score_all(self, users):
        return self.table[users] if self.by_rows else None


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("lists") / "shop", communities()
    folder.mkdir()
    log = {"user": data.user_ids[data.users], "item": data.item_ids[data.items], "timestamp": data.times}
    pd.DataFrame(log).to_csv(folder / "interactions.csv", index=False)
    ids, graph = data.knowledge.node_ids, data.knowledge
    pd.DataFrame({"head": ids[graph.heads], "relation": "genre", "tail": ids[graph.tails]}).to_csv(
        folder / "triples.csv", index=False
    )
    pd.DataFrame({"item": data.item_ids, "name": map(TITLE.format, data.item_ids)}).to_csv(
        folder / "titles.csv", index=False
    )
    (folder / "dataset.toml").write_text('[names]\nfile = "titles.csv"\n')
    return folder


@pytest.fixture(scope="module")
def warm():
    yield (process := Process())
    process.stop()


@pytest.fixture
def home(tmp_path, monkeypatch, warm):
    """A folder to work in, with an adapter. All commands share one fork server, which takes seconds to start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("reproduce.study.Process", lambda: warm)
    monkeypatch.setattr(Study, "__exit__", lambda *_: None)
    (tmp_path / "mine.py").write_text(ADAPTER.replace("LOG", repr(str(tmp_path / "fits"))))
    return tmp_path


def fits(home):
    return len((home / "fits").read_text().split()) if (home / "fits").exists() else 0


def command(*words):
    return CliRunner().invoke(cli.app, list(map(str, words)), catch_exceptions=False)


def study_of(shop, **options):
    return Study(Options(datasets=[str(shop)], **options))


@pytest.mark.parametrize(("refit", "by_rows", "top"), [(False, False, 7), (True, True, 7), (True, False, 1000)])
def test_lists_against_sorting_everything(refit, by_rows, top, monkeypatch):
    monkeypatch.setattr(catalogue, "PAIRS_PER_CALL", 5000)
    split = hakg.make_split(dataset := communities(), hakg.SplitSettings(refit=refit))
    table = np.random.default_rng(0).normal(size=split.train.shape)
    had = (split.train + refit * split.validation).toarray() > 0
    lists = hakg.recommend(Fixed(table, by_rows), split, top=top)
    assert [own["user"] for own in lists] == list(dataset.user_ids)
    for user, own in enumerate(lists):
        best = [item for item in np.argsort(-table[user]) if not had[user, item]][:top]
        assert own["items"] == [{"item": dataset.item_ids[item], "score": table[user, item]} for item in best]


def test_ties_follow_no_order_of_ids_and_infinity_stays_valid_json(planted):
    table = np.zeros(planted.train.shape)
    table[:, 100] = np.inf
    (own,) = json.loads(json.dumps(hakg.recommend(Fixed(table), planted, "u000000"), allow_nan=False))
    items = [each["item"] for each in own["items"]]
    assert own["items"][0] == {"item": "i000100", "score": None} and items[1:] != sorted(items[1:])


def test_the_command_and_python_use_the_stored_run(home, shop):
    flags = "--model", "mine.py", "--dataset", shop
    command("run", *flags)
    users = "--user", "u000013", "--user", "u000001"
    lists = json.loads(command("recommend", *flags, *users, "--top", 3, "--explain", "--json").stdout)
    assert [(own["user"], len(own["items"])) for own in lists] == [("u000013", 3), ("u000001", 3)]
    first = lists[0]["items"][0]
    assert first["name"] == TITLE.format(first["item"]) and 12 <= int(first["item"][1:]) < 24  # its own community's
    assert first["paths"][0] == {
        "weight": 12,
        "nodes": ["u000013", TITLE.format("i000000"), "genre000005", first["name"]],
        "relations": ["interacts", "genre", "genre (inverse)"],
        "text": f"you → {TITLE.format('i000000')} → genre → genre000005 → {first['name']}",
    }
    assert first["paths"][0]["text"] in command("recommend", *flags, *users, "--top", 3, "--explain").stdout
    assert recommend("mine.py", shop, ["u000013", "u000001"], 3, True) == lists
    command("recommend", *flags, "--output", "out/lists.csv")
    rows = list(csv.DictReader(io.StringIO((home / "out" / "lists.csv").read_text("utf-8"))))
    assert len(rows) == 144 * 20 and all(row["name"] == "'" + TITLE.format(row["item"]) for row in rows)
    assert fits(home) == 1


def test_a_model_that_cannot_be_kept_is_fitted_again_and_says_so(home, shop, capsys):
    (file := home / "mine.py").write_text(file.read_text().replace("self.table =", "self.train = train; self.table ="))
    first = recommend("mine.py", shop, "u000001", 2)
    assert "fitted again" not in capsys.readouterr().err and recommend("mine.py", shop, "u000001", 2) == first
    assert recommend("mine.py", shop, "u000001", 3)[0]["items"][:2] == first[0]["items"]
    assert "fitted again" in capsys.readouterr().err and fits(home) == 2


def test_bad_input_is_refused_before_any_training(home, shop):
    faults = {
        "no user 'u00001'. Did you mean": {"users": ["u000001", "u00001"]},
        r"no user '7'. .* such as 'u000000'.* shop \(2-core\)": {"users": np.int64(7), "core": 2},
        "from 1 to 1,000 items, not 0": {"top": 0},
        "not '5'": {"top": "5"},
        "Name some users": {"top": 1000, "explain": True},
        "mostpop gives no explanations": {"model": "mostpop", "explain": True},
    }
    for message, arguments in faults.items():
        with pytest.raises(HakgError, match=message):
            recommend(**{"model": "mine.py", "dataset": shop} | arguments)
    assert not (home / "results" / "runs").exists()


def test_the_targets_on_a_model_whose_paths_add_up(home, shop):
    study = study_of(shop, models=["mine.py", "mostpop"], focus="mine")
    command("run", "--model", "mine.py", "--dataset", shop)
    made = targets.make(study, "table-faithfulness")
    rows = made.outputs["table-faithfulness"].data.set_index(["ranking", "removed"])
    scales = 1 + np.arange(144) % 3
    assert list(rows.loc["weight", "value"]) == pytest.approx([6 * 2, 15 * 2, 20 * 2])
    assert list(rows.loc["attention", "value"]) == pytest.approx([1 * 2, 6 * 2, 15 * 2])
    assert list(rows.loc["random", "value"]) == pytest.approx([3.5 * 2, 10.5 * 2, 17.5 * 2], rel=0.05)
    assert tuple(rows.loc[("weight", 3), ["low", "high"]]) == pytest.approx(
        stats.ttest_1samp(15 * scales, 0).confidence_interval()
    )
    cell = with_records(study, *explanations.FIGURE.cells(study), False)
    (record,) = cell.records
    paired = stats.ttest_rel(*(np.array(record.result["falls"][name])[:, 2] for name in ("attention", "random")))
    found = rows.loc[("attention", 5)]
    assert (found["over_random_low"], found["over_random_high"]) == pytest.approx(paired.confidence_interval())
    assert found["p_holm"] < 0.05 and "by construction" in " ".join(made.outputs["table-faithfulness"].notes)

    figure = explanations.FIGURE.reduce(study, [cell])
    assert TITLE.format("i000000") in set(figure.figure["name"]) and len(figure.data) == 4 * 6 * 4
    assert "Film" not in record.path.read_text() and fits(home) == 1
    unmeasured = replace(cell, records=[replace(record, result=record.result | {"falls": {}})])
    table = explanations.FAITHFULNESS.reduce(study, [unmeasured])
    assert table.data["value"].isna().all() and "not measured: Model" in " ".join(table.notes)
    with pytest.raises(NotApplicable, match="mostpop has no explain"):
        targets.needed(study_of(shop, models=["mostpop"], focus="mostpop"), "fig-explain")


@pytest.fixture
def outside(home, shop):
    """A study under full ranking, and every pair's score from a program that has seen only the export."""
    study = study_of(shop, ranking="full", metrics=["recall@5", "coverage@5"])
    study.catalogue.installed = []  # or an import would load every adapter, to see that the name is free
    export_split(study, home / "out")
    users, items, known = (pd.read_csv(f"out/{name}.tsv", sep="\t") for name in ("users", "items", "known"))
    pairs = users.merge(items, "cross")
    is_known = pd.MultiIndex.from_frame(pairs).isin(pd.MultiIndex.from_frame(known))
    alike = pairs["user"].str[1:].astype(int) // 12 == pairs["item"].str[1:].astype(int) // 12
    pairs["score"] = np.random.default_rng(0).random(len(pairs)) + 0.1 * alike
    return study, pairs.assign(known=is_known).sort_values("score", ascending=False)


def imported(study, frame):
    frame.to_csv("lists.csv", index=False)
    return with_records(study, Cell([import_scores(study, "other", study.results.parent / "lists.csv")]), False)


@pytest.mark.parametrize("column", ["score", "rank"])
def test_imported_lists_score_as_their_model_does_down_to_their_depth(outside, column):
    study, pairs = outside
    split = split_of(study.datasets[0], study.split)
    model = Fixed(pairs.pivot(index="user", columns="item", values="score").to_numpy())
    direct = hakg.evaluate(model, split, study.scoring, top=10)
    lists = pairs[~pairs["known"]].groupby("user").head(10)
    cell = imported(study, lists.assign(rank=lists.groupby("user").cumcount() + 1)[["user", "item", column]])
    for metric in ("recall@10", "ndcg@10", "mrr@3"):
        assert cell.scores(metric)[0] == pytest.approx(direct.per_user(metric)) and 0 < direct.mean(metric) < 1
    assert cell.scores("coverage@10").item() == lists["item"].nunique() / split.dataset.n_items
    assert np.isnan(cell.scores("recall@11")).all() and np.isnan(cell.scores("gini@11")).all()


def test_known_items_shorten_a_list_and_a_whole_table_has_no_depth(outside, capsys):
    study, pairs = outside
    lists = pairs.groupby("user").head(12)
    depth = (~lists["known"]).groupby(lists["user"]).sum().min()
    assert imported(study, lists).records[0].result["depth"] == depth < 12
    commands.import_(study, "other", study.results.parent / "lists.csv")
    assert f"shortest list has {depth} items" in capsys.readouterr().out
    whole = imported(study, pairs)
    assert whole.scores("recall@500").mean() == 1 and whole.scores("coverage@500").item() == 1


def test_lists_that_would_mislead_are_refused(outside, shop):
    study, pairs = outside
    export_split(study_of(shop), study.results.parent / "sampled")
    faults = {
        "no new item for 1 of the 144 test users, such as 'u000007'": pairs[
            pairs["known"] | (pairs["user"] != "u000007")
        ],
        "user 'u000000' and item 'x' has an id that the dataset shop lacks": pairs.head(1).assign(
            user="u000000", item="x"
        ),
        "is scored twice": pd.concat([pairs, pairs.head(1)]),
        "no 'score' or 'rank' column": pairs[["user", "item"]],
        "scores the sampled candidates": pairs.merge(pd.read_csv("sampled/candidates.tsv", sep="\t")),
    }
    for message, frame in faults.items():
        with pytest.raises(HakgError, match=message):
            imported(study, frame)


@pytest.fixture
def kept(tmp_path):
    model = Fixed(np.random.default_rng(0).random((4, 5)))
    model.more = {
        "links": [sparse.eye(3, format="csr"), sparse.eye_array(2, format="csc")],
        7: (np.float32(2), "a", None),
    }
    model.log.chosen = {"l2": 5}
    fitted.keep(model, tmp_path, (4, 5))
    return model


def test_a_kept_model_comes_back_whole(kept, tmp_path):
    assert fitted.restored(blank := Fixed(), tmp_path, (4, 5))
    assert repr(vars(blank)) == repr(vars(kept)) and np.array_equal(blank.table, kept.table)


def test_a_damaged_file_never_gives_other_scores(kept, tmp_path):
    content = (file := tmp_path / fitted.FILE).read_bytes()
    flipped = [content[:at] + bytes([content[at] ^ 16]) + content[at + 1 :] for at in range(0, len(content), 23)]
    for damaged in (b"", content[: len(content) // 2], *flipped):
        file.write_bytes(damaged)
        assert not fitted.restored(blank := Fixed(), tmp_path, (4, 5)) or repr(vars(blank)) == repr(vars(kept))


def test_no_pickle_is_written_or_loaded(kept, tmp_path, monkeypatch):
    with np.load(file := tmp_path / fitted.FILE) as arrays:
        np.savez(file, **dict(arrays) | {"array 0": kept.table.astype(object)})
    loaded = []
    monkeypatch.setattr(pickle, "load", lambda *given, **_: loaded.append(given))
    assert not fitted.restored(Fixed(), tmp_path, (4, 5)) and not loaded
    file.unlink()
    fitted.keep(Fixed(kept.table.astype(object)), tmp_path, (4, 5))
    assert not file.exists()
