"""Tables as papers print them: a row for each model or variant, and the datasets side by side."""

import pandas as pd

from figures.tables import Table
from reproduce.experiments.cells import INCOMPLETE
from reproduce.experiments.summaries import GAP, merits, metric_label, number, percent, shared_marks, stars

_DIGITS = 4
_SECTIONS = {"proposed": 0, "baseline": 0, "modern": 1, "reference": 2, "added": 3}


def side_by_side(entries: pd.DataFrame, names: dict[str, str], contests: str | None = None) -> Table:
    """A row for each model and each value of the `names` columns, which map to their headings.

    An entry is a cell's columns, with the `heading` that it goes under, its `text`, and a `merit` if it competes. The
    best is bold and the second underlined, among the rows that share `contests`. A rule parts each `section`.
    Marks that a row has on every dataset go on its name, and the rest beside its scores.
    """
    columns = entries.drop_duplicates(["dataset", "heading"]).sort_values(
        "dataset", key=lambda datasets: pd.Series(pd.factorize(datasets)[0]), kind="stable"
    )
    rivals = entries.groupby(["dataset", "heading", *filter(None, [contests])])["merit"]
    place, count = rivals.rank(method="dense", ascending=False), rivals.transform("count")
    entries = entries.assign(best=(place == 1) & (count > 1), second=(place == 2) & (count > 2))
    table = Table(
        [*names.values(), *columns["heading"]],
        text_columns=len(names),
        groups=[""] * len(names) + list(columns["dataset_title"]),
    )
    section = None
    for row, (_, own) in enumerate(entries.groupby(["model", *names], sort=False)):
        first, found = own.iloc[0], {(each["dataset"], each["heading"]): each for each in own.to_dict("records")}
        if row and first["section"] != section:
            table.rules.add(row)
        section, shared = first["section"], shared_marks(own)
        line = [str(first[name]) for name in names]
        line[-1] += shared + INCOMPLETE * (INCOMPLETE not in shared and 0 in set(own["seeds"]))
        for key in zip(columns["dataset"], columns["heading"], strict=True):
            entry = found.get(key, {"text": "", "best": False, "second": False})
            table.bold.update([(row, len(line))] * entry["best"])
            table.underlined.update([(row, len(line))] * entry["second"])
            marks = "" if entry["text"] in ("", GAP) else entry["marks"]
            line.append(entry["text"] + "".join(mark for mark in marks if mark not in shared))
        table.rows.append(line)
    return table


def scores(frame: pd.DataFrame) -> pd.DataFrame:
    """`metric_rows` as entries. Those that print alike are tied."""
    texts = [number(value, f"{{:.{_DIGITS}f}}") for value in frame["value"]]
    printed = frame.assign(value=[float(f"{value:.{_DIGITS}f}") for value in frame["value"]])
    return frame.assign(heading=frame["metric"].map(metric_label), text=texts, merit=merits(printed))


def by_role(entries: pd.DataFrame) -> pd.DataFrame:
    """In a section for each role, with the focus last."""
    sections = entries["role"].map(_SECTIONS).mask(entries["focus"], len(_SECTIONS))
    datasets = pd.factorize(entries["dataset"])[0]
    return entries.assign(section=sections, order=datasets).sort_values(["order", "section"], kind="stable")


def comparison_table(frame: pd.DataFrame) -> Table:
    """From `compared`. The last row has the focus model's gain over the best of the others."""
    table = side_by_side(by_role(scores(frame)), {"label": "Model"})
    if "gain" in frame and frame["gain"].notna().any():
        rivals = frame[~frame["focus"]]
        best = rivals.assign(merit=merits(rivals)).sort_values("merit", ascending=False, kind="stable")
        best = best.drop_duplicates(["dataset", "metric"]).set_index(["dataset", "metric"])
        gains = best["gain"].map(percent) + stars(best).where(best["gain"].notna(), "")
        columns = frame.drop_duplicates(["dataset", "metric"])
        table.rules.add(len(table.rows))
        table.rows.append(["Improvement", *(gains[key] for key in columns[["dataset", "metric"]].itertuples(False))])
    return table


def variants_table(frame: pd.DataFrame, names: dict[str, str], metric: str, contests: str | None = None) -> Table:
    """From `compared`. Each dataset has a further column: the difference from the reference, with its interval."""
    entries, own = scores(frame), frame[frame["metric"] == metric]
    differences = [
        "" if is_reference else number(value, "{:+.4f}") + f" ± {high - value:.4f}" * pd.notna(high)
        for is_reference, value, high in own[["is_reference", "difference", "difference_high"]].to_numpy()
    ]
    further = own.assign(heading=f"Δ{metric_label(metric)}", text=differences)
    both = pd.concat([entries.assign(text=entries["text"] + stars(entries)), further], ignore_index=True)
    return side_by_side(both.assign(section=both[contests] if contests else 0), names, contests)
