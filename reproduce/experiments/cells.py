"""What every experiment is made of: cells of runs going in, and an Output coming out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from figures.tables import Table
from hakg.support.arrays import Floats
from hakg.support.errors import HakgError
from reproduce.adapters import Adapter
from reproduce.identity.manifests import only_code
from reproduce.records import Record
from reproduce.runs import Run
from reproduce.stale import stale_records
from reproduce.study import Study

NOT_CONVERGED, STALE, DISTURBED, INCOMPLETE = "†", "‡", "§", "°"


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

    @property
    def model(self) -> Adapter:
        return self.runs[0].model

    @property
    def dataset(self) -> str:
        return self.runs[0].data.name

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
        return (
            NOT_CONVERGED * (not self.converged) + STALE * self.stale + DISTURBED * disturbed + INCOMPLETE * incomplete
        )

    def scores(self, metric: str) -> Floats:
        """Seeds x users."""
        return np.array([record.ranks.per_user(metric) for record in self.records])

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
            "model": model.name,
            "label": model.label,
            "role": model.role,
            "focus": model.name == study.lineup.focus_name,
            **self.tags,
            "seeds": len(self.records),
            "converged": self.converged if self.records else None,
            "stale": self.stale,
            "shipped": any(record.shipped for record in self.records),
            "marks": self.marks,
        }


@dataclass(frozen=True, eq=False)
class Output:
    data: pd.DataFrame  # the CSV
    notes: list[str]
    table: Table | None = None  # printed, and written as Markdown and LaTeX unless there is a figure
    figure: pd.DataFrame | None = None  # for figures.page


class Target(NamedTuple):
    title: str
    cells: Callable[[Study], list[Cell]]
    reduce: Callable[[Study, list[Cell]], Output]


def with_records(study: Study, cell: Cell, allow_stale: bool) -> Cell:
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


def by_dataset(cells: list[Cell]) -> dict[str, list[Cell]]:
    return {name: [cell for cell in cells if cell.dataset == name] for name in dict.fromkeys(c.dataset for c in cells)}
