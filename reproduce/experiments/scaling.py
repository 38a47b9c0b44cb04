"""How an epoch's time grows with the interactions and with the embedding size."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hakg.protocol.settings import Scoring
from hakg.protocol.statistics import UNKNOWN, Estimate, exponent
from reproduce.adapters import Adapter
from reproduce.experiments.captions import caption
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target, by_dataset
from reproduce.experiments.timing import machine_note, on_one_machine, whole_epochs
from reproduce.study import Study

SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
SIZES, LARGE = (16, 64, *range(256, 1025, 128)), 256  # below it, costs that are linear in the size hide the growth
SIZE_STEPS, SIZE_BATCH = 12, 256


def scaling_cells(study: Study, model: Adapter | None = None) -> list[Cell]:
    model = model or study.lineup.focus
    if not model.on_shared_loop:
        raise NotApplicable(f"{model.name} does not train on the shared loop.")
    size: str = next((name for name in ("entity_size", "embedding_size", "size") if name in model.defaults), "")
    once, cells = {"max_epochs": 1, "validation_users": 1}, []
    fields: dict[str, Any] = {"task": "epoch", "scoring": Scoring()}
    for data in study.datasets:
        for share in SHARES:  # whole epochs: to extrapolate from a cap would assume the answer
            runs = study.runs(model, replace(data, share=data.share * share), once | {"epoch_steps": None}, **fields)
            cells.append(Cell(runs[:1], {"against": "interactions"}))
        usual = study.runs(model, data)[0].settings
        brief = once | {
            "epoch_steps": min(SIZE_STEPS, usual["epoch_steps"] or SIZE_STEPS),
            "batch_size": min(SIZE_BATCH, usual["batch_size"]),
            "warm_start": False,
        }
        for width in SIZES if size else []:
            cells.append(Cell(study.runs(model, data, brief | {size: width}, **fields)[:1], {"against": size}))
    return on_one_machine(study, cells)


def point(cell: Cell) -> tuple[float, float]:
    """(size, seconds). Sampling does not depend on the embedding size, and is left out against it."""
    against = cell.tags["against"]
    if not cell.records:
        return cell.runs[0].settings.get(against, np.nan), np.nan
    if against == "interactions":
        return cell.records[0].result["interactions"], whole_epochs(cell.records[0])[0]
    return cell.runs[0].settings[against], whole_epochs(cell.records[0], ("training",))[0]


def _is_fitted(cell: Cell) -> bool:
    return cell.runs[0].settings.get(cell.tags["against"], LARGE) >= LARGE


def fitted_exponent(cells: list[Cell]) -> Estimate:
    points = np.array([point(cell) for cell in cells if cell.records and _is_fitted(cell)])
    return exponent(*points.T) if len(points) else UNKNOWN


def _reduce(study: Study, cells: list[Cell]) -> Output:
    parts = []
    for own in by_dataset(cells).values():
        for against in dict.fromkeys(cell.tags["against"] for cell in own):
            line = [cell for cell in own if cell.tags["against"] == against]
            part, slope = pd.DataFrame(cell.columns(study) for cell in line), fitted_exponent(line)
            part[["x", "value"]] = np.array([point(cell) for cell in line], float)
            fitted_at = part["x"].where([*map(_is_fitted, line)])
            level = (np.log(part["value"]) - slope.value * np.log(fitted_at)).mean()
            fitted = np.exp(level) * fitted_at**slope.value
            parts.append(
                part.assign(fitted=fitted, exponent=slope.value, exponent_low=slope.low, exponent_high=slope.high)
            )
    frame = pd.concat(parts, ignore_index=True)
    slopes = frame[["exponent", "exponent_low", "exponent_high"]].to_numpy()
    figure = frame.assign(
        kind="power_law",
        panel=frame["against"],
        x_label=frame["against"].map(cells[0].model.titles | {"interactions": "Training interactions"}),
        y_label="Seconds an epoch",
        annotation=[
            "Exponent {:.2f} ({:.2f} to {:.2f})".format(*each) if np.isfinite(each[0]) else "" for each in slopes
        ],
    )
    own_notes = (
        f"{cells[0].model.label}. By interactions: whole epochs with sampling, on nested shares of the users. "
        f"By size: without sampling, extrapolated from at most {SIZE_STEPS} steps of at most {SIZE_BATCH} pairs, "
        f"and fitted from size {LARGE} on. Exponents are least-squares slopes with 95% t intervals."
    )
    return Output(frame, caption(study, cells, own_notes, machine_note(cells), ranking=False), figure=figure)


SCALING = Target("Epoch time against interactions and embedding size", scaling_cells, _reduce)
