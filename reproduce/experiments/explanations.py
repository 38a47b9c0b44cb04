"""A model's subgraphs for a few pairs, and whether its paths are faithful to its scores."""

from typing import Any

import numpy as np
import pandas as pd

from figures.notes import Detail
from figures.tables import Table
from hakg.data.dataset import ITEM, USER, Dataset
from hakg.data.graph import relation_names
from hakg.protocol import statistics
from hakg.protocol.naming import node_name
from hakg.protocol.settings import Scoring
from hakg.support.arrays import Floats
from reproduce.adapters import Adapter
from reproduce.experiments.captions import caption
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target
from reproduce.experiments.summaries import number, with_holm
from reproduce.runs import Data, Run, split_of
from reproduce.study import Study
from reproduce.tasks.explanations import DRAWN, REMOVED

_MOST_PATHS, _USUAL_NODES = 15, 7  # a panel has room for so many paths, of so many nodes
RANKINGS = {"weight": "Weight", "attention": "Attention", "random": "Random"}
_PAIR = "A pair is a user of a seeded sample and the test candidate that the model scores highest."


def _runs(study: Study, model: Adapter, data: Data) -> list[Run]:
    return study.runs(model, data, task="explain", scoring=Scoring())


def _figure_cells(study: Study) -> list[Cell]:
    if not (model := study.lineup.focus).explains:
        raise NotApplicable(f"{model.name} has no explain() method. HAKG, KPRN and RKGE have one.")
    return [Cell(_runs(study, model, data)[:1]) for data in study.datasets]


def _figure(study: Study, cells: list[Cell]) -> Output:
    rows: list[dict[str, Any]] = []
    for cell in cells:
        about, run = cell.columns(study), cell.runs[0]
        # Under other data, a stored node's number would get the wrong name.
        known = cell.records and cell.is_of_this_split
        pairs = cell.records[0].result["drawn"][: DRAWN if len(cells) == 1 else 2] if known else []
        for place, pair in enumerate(pairs, 1):
            panel = {"pair": place, "heading": f"{about['dataset_title']}, pair {place}{cell.marks}"}
            rows += [about | panel | step for step in _steps(split_of(run.data, run.split).dataset, pair)]
        if not pairs:
            empty = {"value": 0.0, "x_label": "No pair has a path"} if known else {"value": np.nan, "x_label": ""}
            rows.append(about | {"pair": 0, "heading": about["dataset_title"] + cell.marks} | empty)
    frame = pd.DataFrame(rows)
    figure = frame.assign(kind="subgraph", panel=frame["pair"], y_label="", main=frame["pair"] <= 1)
    note = (
        f"{cells[0].model.label}'s paths from a user, on the left, to an item. The path that adds most to the score is "
        f"on top, in bold; attributes are in italics. {_PAIR} "
        "Pairs with a path through the knowledge graph are preferred."
    )
    data = frame.drop(columns=["heading", "x_label", "value"], errors="ignore")
    return Output(data, caption(study, cells, note, ranking=False), figure=figure)


def _steps(dataset: Dataset, pair: dict[str, Any]) -> list[dict[str, Any]]:
    """A row for each node of each path. Its `value` is its shade, from 0 to 1."""
    graph, attention, relations = dataset.knowledge, dict(pair["attention"]), ["", *relation_names(dataset.knowledge)]
    longest = max(_USUAL_NODES, *(len(nodes) for _, nodes, _ in pair["paths"]))
    paths, rows = pair["paths"][: max(1, _MOST_PATHS * _USUAL_NODES**2 // longest**2)], []  # narrow boxes are also tall
    shades = {node: attention.get(node, weight) for weight, nodes, _ in reversed(paths) for node in nodes}
    low, high = min(shades.values()), max(shades.values())
    what, layout = ("attention", "{:.1%}") if attention else ("a node's heaviest path", "{:.2g}")
    scale = f"{what}, from {number(low, layout)} (white) to {number(high, layout)}"
    left_out = f". The heaviest {len(paths)} of {len(pair['paths'])} paths" * (len(paths) < len(pair["paths"]))
    for rank, (weight, nodes, kinds) in enumerate(paths, 1):
        for step, (node, relation) in enumerate(zip(nodes, [-1, *kinds], strict=True)):
            kind = graph.node_types[node]
            name = node_name(dataset, node, kind in (USER, ITEM))
            rows.append(
                {"path": rank, "weight": weight, "step": step, "relation": relations[relation + 1], "node": node}
                | {"type": graph.type_names[kind], "attention": attention.get(node, np.nan)}
                | {"name": name if kind in (USER, ITEM) else f"{name} ({_plain(graph.type_names[kind])})"}
                | {"value": (shades[node] - low) / (high - low or 1), "x_label": f"Shade: {scale}{left_out}"}
            )
    return rows


def _plain(type_name: str) -> str:
    """Freebase's film.film.directed_by reads "directed by"."""
    return type_name.rpartition(".")[2].replace("_", " ")


def _table_cells(study: Study) -> list[Cell]:
    models = [model for model in study.lineup.among("hakg", "kprn", "rkge") if model.explains]
    if not models:
        raise NotApplicable("None of these models has an explain() method. HAKG, KPRN and RKGE have one.")
    return [Cell(_runs(study, model, data)) for data in study.datasets for model in models]


def falls(cell: Cell) -> dict[str, Floats]:
    """By ranking: numbers of paths removed x seeds x users."""
    results = [record.result["falls"] for record in cell.records]
    names = [name for name in RANKINGS if results and all(name in each for each in results)]
    return {name: np.array([each[name] for each in results]).transpose(2, 0, 1) for name in names}


def _fall_rows(study: Study, cell: Cell) -> list[dict[str, Any]]:
    measured, rows = falls(cell), []
    for name in measured or ["weight"]:
        for place, count in enumerate(REMOVED):
            fall, lead, p_value = statistics.UNKNOWN, statistics.UNKNOWN, np.nan
            if measured:
                fall = statistics.mean_interval(measured[name][place])
            if measured and name != "random":  # both come from one model, so seeds are paired as well as users
                paired = measured[name][place] - measured["random"][place]
                lead, p_value = statistics.mean_interval(paired), statistics.p_value(paired, np.zeros_like(paired[:1]))
            own = {"ranking": name, "removed": count, **fall._asdict()}
            own |= {"over_random": lead.value, "over_random_low": lead.low, "over_random_high": lead.high, "p": p_value}
            rows.append(cell.columns(study) | own | _paths_and_spread(cell))
    return rows


def _paths_and_spread(cell: Cell) -> dict[str, float]:
    if not cell.records:
        return dict.fromkeys(("users", "paths", "share_with_triples", "score_spread"), np.nan)
    paths, with_triples, spreads = (
        np.array([record.result[key] for record in cell.records]) for key in ("paths", "with_triples", "spreads")
    )
    share = with_triples.sum() / max(1, paths.sum())
    return {"users": paths.shape[1], "paths": paths.mean(), "share_with_triples": share, "score_spread": spreads.mean()}


def _table(study: Study, cells: list[Cell]) -> Output:
    frame = with_holm(pd.DataFrame([row for cell in cells for row in _fall_rows(study, cell)]), ["dataset", "model"])
    groups = [f"{count} path{'s' * (count > 1)} removed" for count in REMOVED for _ in range(2)]
    header = ["Dataset", "Model", "Ranked by", *["Fall", "Over random"] * len(REMOVED)]
    table, details = Table(header, text_columns=3, groups=["", "", "", *groups]), list[str]()
    for cell in cells:
        own = frame[(frame["dataset"] == cell.dataset) & (frame["model"] == cell.model.name)]
        first = own.iloc[0]
        title = first["dataset_title"]
        table.rules.update([len(table.rows)] if table.rows else [])
        for name, rows in own.groupby("ranking", sort=False):
            line = [title, cell.model.label + cell.marks, RANKINGS[str(name)]]
            for row in rows.to_dict("records"):
                lead = _with_margin(row["over_random"], row["over_random_high"]) + "*" * bool(row["p_holm"] < 0.05)
                line += [_with_margin(row["value"], row["high"]), "" if name == "random" else lead]
            table.rows.append(line)
        if cell.records:
            details.append(
                Detail(
                    f"{cell.model.label} on {title}: {first['users']:.0f} pairs, with {first['paths']:.1f} distinct "
                    f"paths each, {first['share_with_triples']:.0%} of them through the knowledge graph; one user's "
                    f"scores have a standard deviation of {first['score_spread']:.2g}."
                )
            )
    own_notes = [
        f"The fall in a pair's score without its top paths, in the model's own units. {_PAIR}",
        "A path's weight is the fall without it alone, so at one path the weights win by construction.",
        "± is the half-width of a 95% interval; * marks p < 0.05 against random paths in a two-sided paired test, with "
        "Holm's correction within each dataset and model.",
    ]
    if unmeasured := dict.fromkeys(cell.model.label for cell in cells if cell.records and not falls(cell)):
        own_notes.append(f"No score_with() method, so not measured: {', '.join(unmeasured)}.")
    return Output(frame, caption(study, cells, *own_notes, *details, ranking=False), table)


def _with_margin(value: float, high: float) -> str:
    return number(value, "{:z.3f}") + (f" ± {high - value:.3f}" if np.isfinite(high) else "")


FIGURE = Target("The paths behind a few recommendations", _figure_cells, _figure)
FAITHFULNESS = Target("Whether the top paths are faithful to the score", _table_cells, _table)
