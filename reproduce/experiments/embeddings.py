"""Figure 7: ten users and their items in each model's embedding space."""

import numpy as np
import pandas as pd

from hakg.protocol.settings import Scoring
from hakg.protocol.statistics import mean_interval
from hakg.support.arrays import Floats
from reproduce.experiments.captions import caption
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target
from reproduce.experiments.summaries import number
from reproduce.study import Study


def _cells(study: Study) -> list[Cell]:
    models = [model for model in study.lineup.among("cke", "kprn", "kgat", "hakg") if model.has_embeddings]
    if not models:
        raise NotApplicable("None of these models has an embeddings() method.")
    models.sort(key=lambda model: model.name == study.lineup.focus_name)
    return [
        Cell(study.runs(model, data, task="embeddings", scoring=Scoring()))
        for data in study.datasets
        for model in models
    ]


def silhouettes(cell: Cell, users: int | None = None) -> Floats:
    """Seeds x users, the drawn ones first: the mean over each user's points."""
    rows = [
        [*np.bincount(each["owners"], each["silhouettes"]) / np.bincount(each["owners"]), *each.get("other_users", [])]
        for each in (record.result for record in cell.records)
    ]
    return np.array(list(zip(*rows, strict=False))[:users]).T  # a stored record may have the drawn users alone


def _reduce(study: Study, cells: list[Cell]) -> Output:
    rows = []
    for cell in cells:
        if not cell.records:
            rows.append(
                cell.columns(study) | dict.fromkeys(("owner", "is_user", "x", "y", "silhouette", "low", "high"), np.nan)
            )
            continue
        result, by_user = cell.records[0].result, silhouettes(cell)
        score = dict(zip(("silhouette", "low", "high"), mean_interval(by_user), strict=True))
        about = cell.columns(study) | score | {"silhouette_users": by_user.shape[1]}
        for place, (owner, (x, y)) in enumerate(zip(result["owners"], result["places"], strict=True)):
            point = {"owner": owner, "user": result["user_ids"][owner], "is_user": place < len(result["user_ids"])}
            rows.append(about | point | {"x": x, "y": y})
    frame = pd.DataFrame(rows)
    scores = [
        f"Silhouette {number(value, '{:.2f}')} ± {high - value:.2f}" if value == value else ""
        for value, high in frame[["silhouette", "high"]].to_numpy()
    ]
    headings = frame["label"] + frame["marks"] + ", " + frame["dataset_title"]
    figure = frame.assign(kind="clusters", panel=frame["model"], heading=headings, value=frame["y"], x_label=scores)
    counts = " or ".join(map(str, sorted({row["silhouette_users"] for row in rows if "silhouette_users" in row})))
    note = (
        "t-SNE, under the first seed, of ten seeded-random users (outlined) and up to 40 training items each that "
        "none of the other nine has. "
        "The silhouette, from −1 to 1, is by cosine distance before t-SNE, with a 95% interval."
    ) + f" It is the mean over {counts} users, in such groups of ten." * bool(counts)
    return Output(frame, caption(study, cells, note, ranking=False), figure=figure)


FIG7 = Target("How embeddings cluster by user", _cells, _reduce)
