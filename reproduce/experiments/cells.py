"""What every experiment is made of: cells of runs going in, and an Output coming out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from figures.tables import Table
from hakg.protocol.list_metrics import list_metric
from hakg.protocol.metrics import LIST_METRICS, Ranks, parse_metric
from hakg.support.arrays import Floats
from hakg.support.errors import HakgError
from reproduce.adapters import Adapter
from reproduce.identity.manifests import only_code
from reproduce.records import Record
from reproduce.runs import Data, Run, split_of
from reproduce.stale import stale_records
from reproduce.study import Study
from reproduce.tuned import UNTUNED

NOT_CONVERGED, STALE, DISTURBED, INCOMPLETE, UNTUNED_MARK = "†", "‡", "§", "°", "¶"
RATES = ("epoch", "subgraphs")  # tasks that measure only speed, on which tuning has no bearing


class NotApplicable(HakgError):
    """The chosen models lack what this target shows."""


@dataclass(frozen=True, eq=False)
class Cell:
    """One model under one condition: a run for each seed, and then the records that there are."""

    runs: list[Run]
    tags: dict[str, Any] = field(default_factory=dict)  # the condition, as columns of the CSV
    records: list[Record] = field(default_factory=list)
    stale: bool = False
    untuned: bool = False
    settled: bool = True  # False while its settings wait for other cells' results
    pairs: np.ndarray | None = None  # if only some of the held-out pairs count, which

    @property
    def model(self) -> Adapter:
        return self.runs[0].model

    @property
    def dataset(self) -> str:
        return self.runs[0].data.name

    @property
    def is_variant(self) -> bool:
        return bool(self.runs[0].varied) or self.runs[0].data.graph != "true"

    @property
    def settings(self) -> dict[str, Any]:
        """Those behind its numbers, which for stale ones may not be the profile's."""
        return self.records[0].training["settings"] if self.stale else self.runs[0].settings

    @property
    def converged(self) -> bool:
        return self.runs[0].task == "epoch" or all(record.log.converged for record in self.records)

    @property
    def marks(self) -> str:
        disturbed = any(record.disturbed for record in self.records)
        incomplete = len(self.records) < len(self.runs)
        earned = {NOT_CONVERGED: not self.converged, STALE: self.stale, DISTURBED: disturbed, INCOMPLETE: incomplete}
        return "".join(mark for mark, has in (earned | {UNTUNED_MARK: self.untuned}).items() if has)

    @cached_property
    def ranks(self) -> list[Ranks]:
        return [record.ranks if self.pairs is None else record.ranks.among(self.pairs) for record in self.records]

    def scores(self, metric: str, among: Any = slice(None)) -> Floats:
        """Seeds x users, or x 1 for a metric of all lists together. NaN where the records cannot tell."""
        (name, cutoff), run, first = parse_metric(metric), self.runs[0], self.records[0]
        # A user whose test pairs are all repeats has no list, so groups of users cannot be picked from the lists.
        unlisted = not isinstance(among, slice) and len(first.result.get("lists", among)) != len(among)
        unknown = name in LIST_METRICS and (unlisted or not self.is_of_this_split)
        if unknown or cutoff > first.result.get("depth", cutoff):
            return np.full((len(self.records), 1), np.nan)
        if name in LIST_METRICS:
            split = split_of(run.data, run.split)
            return np.array([list_metric(metric, np.asarray(ranks.lists)[among], split) for ranks in self.ranks])
        return np.array([ranks.per_user(metric)[among] for ranks in self.ranks])

    @property
    def is_of_this_split(self) -> bool:
        """A stale record may be of data that has since changed."""
        run = self.runs[0]
        now = run.training["parts"], run.measurement["candidates"]
        return all((each.training.get("parts"), each.measurement.get("candidates")) == now for each in self.records)

    def shares_users_with(self, other: "Cell") -> bool:
        """False for a gap, or for a stale record of data that has since changed."""
        records = self.records + other.records
        if any(record.inputs is None for record in records):  # format 1 has no digest of the candidates
            versions = {record.training["data"] for record in records}
        else:
            versions = {record.measurement["candidates"] for record in records}
        return bool(self.records and other.records) and len(versions) == 1

    def columns(self, study: Study) -> dict[str, Any]:
        model = self.model
        return {
            "dataset": self.dataset,
            "dataset_title": dataset_title(study, self.runs[0].data),
            "model": model.name,
            "label": model.label,
            "role": model.role,
            "focus": model.name == study.lineup.focus_name,
            **self.tags,
            "seeds": len(self.records),
            "converged": self.converged if self.records else None,
            "stale": self.stale,
            "untuned": self.untuned,
            "shipped": any(record.shipped for record in self.records),
            "marks": self.marks,
        }


@dataclass(frozen=True, eq=False)
class Output:
    data: pd.DataFrame  # the CSV
    notes: list[str]
    table: Table | None = None  # printed, and written as Markdown and LaTeX unless there is a figure
    figure: pd.DataFrame | None = None  # for figures.page
    title: str = ""  # where the target's own would not name what was asked for


class Target(NamedTuple):
    title: str
    cells: Callable[[Study], list[Cell]]
    reduce: Callable[[Study, list[Cell]], Output]


def with_repeats(study: Study, cell: Cell) -> Cell:
    """Enough seeds of a default setting for its variants to lean on. HAKG has the most variants, and two more."""
    least = study.profile.claim_seeds
    seeds = max(len(cell.runs), least + 2 * (cell.model.name == "hakg" and least > 1))
    return replace(cell, runs=[replace(cell.runs[0], seed=seed) for seed in range(seeds)])


def with_records(study: Study, cell: Cell, allow_stale: bool) -> Cell:
    cell, run = _found(study, cell, allow_stale), cell.runs[0]
    could_be_tuned = bool(cell.records and cell.model.grid) and run.task not in ("trial", *RATES)
    return replace(cell, untuned=could_be_tuned and study.configuration.standing(run) == UNTUNED)


def _found(study: Study, cell: Cell, allow_stale: bool) -> Cell:
    """Current records if there are any. Otherwise, on request, stale ones that share their data, settings and code."""
    current = [record for run in cell.runs if (record := study.store.get(run))]
    may_be_stale = allow_stale or not cell.model.file  # imported scores cannot be run again
    if current or not may_be_stale:
        return replace(cell, records=current)
    by_seed = [[stale.record for stale in stale_records(study.store, run)] for run in cell.runs]
    nearest = next((records[0] for records in by_seed if records), None)
    if nearest is None:
        return replace(cell, records=[])
    alike = (next((each for each in records if _version(each) == _version(nearest)), None) for records in by_seed)
    return replace(cell, records=[record for record in alike if record], stale=True)


def _version(record: Record) -> list[Any]:
    code = only_code(record.inputs) if record.inputs else record.training.get("sources")
    return [record.training["data"], record.training.get("parts"), record.training["settings"], code]


def dataset_title(study: Study, data: Data) -> str:
    """Two datasets of one title go by their names."""
    return (
        data.name if any(each.title == data.title and each.name != data.name for each in study.datasets) else data.title
    )


def by_dataset(cells: list[Cell]) -> dict[str, list[Cell]]:
    return {name: [cell for cell in cells if cell.dataset == name] for name in dict.fromkeys(c.dataset for c in cells)}
