"""The comparison within groups: of users by their history (Figure 5), and of held-out items by their popularity."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from figures.notes import Detail
from hakg.protocol.lists import trained_on
from hakg.protocol.metrics import METRICS, parse_metric
from hakg.protocol.statistics import sparsity_groups
from hakg.support.arrays import Ints
from reproduce.experiments.captions import caption
from reproduce.experiments.cells import Cell, Output, Target, by_dataset
from reproduce.experiments.comparison import against_focus, every_model, train_counts
from reproduce.experiments.summaries import direction_notes, merits, metric_label, number, star_note, stars
from reproduce.runs import Run, split_of
from reproduce.study import Study

_FULL_SHADE = 0.25
_RECALL = "recall@10"  # papers that drop unseen items from their test part report it


def _by_sparsity(study: Study, cells: list[Cell]) -> Output:
    firsts = {
        name: min(own, key=lambda cell: (not cell.records, cell.stale)) for name, own in by_dataset(cells).items()
    }
    cells = [cell if cell.shares_users_with(firsts[cell.dataset]) else Cell(cell.runs) for cell in cells]

    def parts(own: list[Cell]) -> Iterator[pd.DataFrame]:
        counts = train_counts(first := firsts[own[0].dataset])
        groups = sparsity_groups(counts)
        for group in np.unique(groups):
            inside = counts[groups == group]
            density = inside.sum() / (len(inside) * first.records[0].result["items"])
            about = {"group": group + 1, "fewest": inside.min(), "most": inside.max(), "density": density}
            tick = f"≤{inside.max()}\n{density * 100:.2g}\n{len(inside)}"
            yield against_focus(study, own, among=groups == group).assign(**about, tick=tick)

    frame = _joined(study, cells, study.metrics, parts)
    note = "Users are cut by history, their number of training interactions, into four groups with equal totals."
    return _output(study, cells, frame, study.metrics, "History, density (%), users", note)


def _by_popularity(study: Study, cells: list[Cell]) -> Output:
    drawn = [metric for metric in study.metrics if parse_metric(metric)[0] in METRICS] or [_RECALL]
    metrics = list(dict.fromkeys([*drawn, _RECALL]))
    cells = [cell if _is_in_order(cell) else Cell(cell.runs) for cell in cells]

    def parts(own: list[Cell]) -> Iterator[pd.DataFrame]:
        _, items = _held_out_pairs(own[0].runs[0])
        counts, groups = (each[items] for each in _popularity(own[0].runs[0]))
        members = {str(group or "unseen"): groups == group for group in range(5)}
        for name, rows in (members | {"seen": groups > 0, "all": groups >= 0}).items():
            if rows.any():
                fewest, most = counts[rows].min(), counts[rows].max()
                about: dict[str, Any] = {"group": name, "fewest": fewest, "most": most, "pairs": rows.sum()}
                about["tick"] = f"{'≤' * bool(most)}{most}\n{rows.sum()}" if name in members else None
                yield against_focus(study, [replace(cell, pairs=rows) for cell in own], metrics).assign(**about)

    notes = [
        "An item's popularity is its number of training interactions. Unseen items have none, and the rest are cut "
        "into four groups with about equal totals. A group without test pairs is left out.",
        Detail(
            f"In the CSV, the group named seen is those four together, and every group has {metric_label(_RECALL)}."
        ),
    ]
    return _output(study, cells, _joined(study, cells, metrics, parts), drawn, "Popularity, test pairs", *notes)


def _held_out_pairs(run: Run) -> tuple[Ints, Ints]:
    """The users and items that a record of this run has ranks for, in its order."""
    split = split_of(run.data, run.split)
    pairs = [split.test.nonzero()]
    pairs += [split.repeated.nonzero()] if run.scoring.repeats == "misses" and split.repeated is not None else []
    users, items = np.concatenate(pairs, axis=1)
    order = np.argsort(users, kind="stable")
    if run.scoring.users is not None:
        order = order[np.isin(users[order], split.evaluated_users(sample=run.scoring.users))]
    return users[order], items[order]


def _popularity(run: Run) -> tuple[Ints, Ints]:
    """Each item's training interactions, and its group: 0 with none, else 1 to 4. Equal counts share a group."""
    counts = trained_on(split_of(run.data, run.split)).getnnz(axis=0)
    _, level, alike = np.unique(counts, return_inverse=True, return_counts=True)
    ordered = sparsity_groups(np.sort(counts))
    return counts, np.where(counts > 0, 1 + ordered[np.cumsum(alike) - 1 - alike // 2][level], 0)


def _is_in_order(cell: Cell) -> bool:
    users, _ = _held_out_pairs(cell.runs[0])
    return cell.is_of_this_split and all(np.array_equal(ranks.users, users) for ranks in cell.ranks)


def _joined(
    study: Study, cells: list[Cell], metrics: list[str], parts: Callable[[list[Cell]], Iterator[pd.DataFrame]]
) -> pd.DataFrame:
    """A dataset with no runs has no groups, and a gap for each model."""
    frames = list[pd.DataFrame]()
    for own in by_dataset(cells).values():
        has_runs = any(cell.records for cell in own)
        frames += parts(own) if has_runs else [against_focus(study, own, metrics).assign(group="", tick="")]
    return pd.concat(frames, ignore_index=True)


def _output(study: Study, cells: list[Cell], frame: pd.DataFrame, metrics: list[str], x: str, *own: str) -> Output:
    main = study.main_metric if study.main_metric in metrics else metrics[0]
    metrics = metrics if frame["dataset"].nunique() == 1 else [main]  # more would fill several pages
    rows = frame[frame["metric"].isin(metrics) & frame["tick"].notna()]
    digits = 4 if rows["value"].max() < 0.1 else 3 if rows["value"].max() < 10 else 2
    texts = [number(value, f"{{:.{digits}f}}").removeprefix("0") for value in rows["value"]]
    merit, columns = merits(rows).round(digits), [rows["dataset"], rows["metric"], rows["group"]]
    best = merit.groupby(columns).transform("max")
    has_focus = bool(merit[rows["focus"]].notna().any())
    level = merit.where(rows["focus"]).groupby(columns).transform("max") if has_focus else best
    figure = rows.assign(
        kind="groups",
        panel=rows["metric"],
        heading=rows["dataset_title"] + ", " + rows["metric"].map(metric_label),
        x_label=x,
        main=rows["metric"] == main,
        text=texts + stars(rows),
        shade=(merit - level) / np.maximum(merit.abs(), level.abs()) / _FULL_SHADE,
        is_best=(merit == best) & (merit.groupby(columns).transform("min") < best),
    )
    notes = [*own, "Bold is the best.", *direction_notes(metrics)]
    if has_focus:
        label = study.lineup.focus.label
        notes.append(f"Orange is better than {label} and blue is worse, at full shade from {_FULL_SHADE:.0%} apart.")
        notes.append(star_note(f"Differs from {label}"))
    else:
        notes.append(f"Blue is worse than the best, at full shade from {_FULL_SHADE:.0%} apart.")
    notes.append(Detail("The CSV has every metric, with its interval."))
    return Output(frame.drop(columns="tick"), caption(study, cells, *notes), figure=figure)


FIG5 = Target("The comparison in four groups of users, from sparse to dense", every_model, _by_sparsity)
ITEMS = Target("The comparison by the held-out item's popularity, from unseen to head", every_model, _by_popularity)
