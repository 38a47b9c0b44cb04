"""Table 2: the datasets' data cards side by side."""

from typing import Any

import pandas as pd

from figures.notes import Detail
from figures.tables import Table
from hakg.data.card import data_card
from reproduce.experiments.captions import dataset_name
from reproduce.experiments.cells import Cell, Output, Target, dataset_title
from reproduce.runs import split_of
from reproduce.study import Study

_COLUMNS = {
    "users": "Users",
    "items": "Items",
    "interactions": "Interactions",
    "density": "Density",
    "entity_types": "Entity types",
    "relation_kinds": "Relations",
    "triples": "Triples",
    "items_with_links": "Linked items",
    "users_evaluated": "Users evaluated",
}


def cards(study: Study) -> list[dict[str, Any]]:
    return [data_card(split_of(data, study.split)) | {"name": data.name} for data in study.datasets]


def card_lines(card: dict[str, Any]) -> list[tuple[str, str]]:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return "; ".join(f"{name}: {count:,}" for name, count in value.items()) or "none"
        return f"{value:,}" if isinstance(value, int) else f"{value:.3%}" if isinstance(value, float) else str(value)

    return [(name.replace("_", " "), text(value)) for name, value in card.items()]


def _reduce(study: Study, cells: list[Cell]) -> Output:
    rows = [
        {"dataset": card["name"], "entity_types": len(card["types"]), "relation_kinds": len(card["relations"]) + 1}
        | {name: value for name, value in card.items() if name != "name" and not isinstance(value, dict)}
        for card in cards(study)
    ]
    lines = [
        [dataset_title(study, data), *(text for _, text in card_lines({name: row[name] for name in _COLUMNS}))]
        for data, row in zip(study.datasets, rows, strict=True)
    ]
    notes = [
        Detail(f"Profile {study.profile.name}."),
        "Entity types include users and items, and relations include the interaction. Triples count one direction.",
        *(f"{dataset_name(data, study)}: {row['split']}." for data, row in zip(study.datasets, rows, strict=True)),
    ]
    return Output(pd.DataFrame(rows), notes, Table(["Dataset", *_COLUMNS.values()], lines))


TABLE2 = Target("The datasets", lambda study: [], _reduce)
