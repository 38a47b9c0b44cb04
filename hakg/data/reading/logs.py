"""From tables of interactions to one log."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hakg.data.reading.ids import refuse_damaged_ids
from hakg.data.reading.numerals import read_numbers
from hakg.data.reading.raw import Log, Notes
from hakg.data.reading.table import Table, Unclear, sample_rows
from hakg.data.reading.text import Column, blank, joined, matches
from hakg.data.reading.times import Times, look_like_times, read_times
from hakg.support.arrays import Floats
from hakg.support.errors import HakgError

YES, NO = r"(?i)1([.,]0*)?|true|yes", r"(?i)(0|-1)([.,]0*)?|false|no"
TELLING_WORDS = {
    "timestamp": r"(time|date)\w*|\w*(time|stamp|(?<!candi)date)|dat|datum|ts|dt|day|week|month|year|when|epoch|at",
    "label": r"label\w*|click(ed)?|liked?|target|positive|relevant|y",
}


def read_log(table: Table, notes: Notes, stated: Collection[str] = ()) -> Log:
    """`stated` holds the roles that a dataset.toml has settled."""
    for role in TELLING_WORDS:
        if role not in stated and (doubtful := doubtful_columns(table, role, rating_is_stated="rating" in stated)):
            raise Unclear(
                f"{table.origin}: the column {doubtful[0]!r} could be the {role}, and would not be used. "
                f"Rename it {role!r}, or remove it."
            )
    if "label" in table.columns and not blank(table.columns["label"]).all():
        positive, negative = (matches(table["label"], pattern) for pattern in (YES, NO))
        table.refuse(~(positive | negative), "label", "the label {value} is neither 1 nor 0")
        notes.set_aside["rows with label 0"] += int(negative.sum())
        table = table.where(positive)
    for role in ("user", "item"):
        refuse_damaged_ids(table, role)
    return Log(table["user"], table["item"], read_times(table, notes.assumed), _ratings(table, notes))


def doubtful_columns(table: Table, role: str, rating_is_stated: bool = False) -> list[str]:
    """Unused columns whose name or values suggest the timestamp, or the label, of a table that has none."""
    if role in table.columns and not blank(table.columns[role]).all():
        return []
    samples = {name: sample for name, sample in table.unused.items() if not blank(sample).all()}
    if role == "timestamp" and "rating" in table.columns and not rating_is_stated:
        samples["rating"] = table.columns["rating"][sample_rows(len(table))].cast(pa.large_string()).fill_null("")

    def doubtful(name: str, sample: Column) -> bool:
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name.partition(":")[0])
        if any(re.fullmatch(TELLING_WORDS[role], word.lower()) for word in words):
            return True
        if role == "label":
            return _look_like_labels(sample)
        return look_like_times(sample) or (name.isdecimal() and bool(matches(sample, r"[\d.]*").all()))  # has no name

    return [name for name, sample in samples.items() if doubtful(name, sample)]


def joined_logs(logs: Sequence[Log], notes: Notes, parts: Sequence[int] = ()) -> Log:
    """Times and ratings are kept only if every log has them."""
    if len(logs) == 1:
        return logs[0]
    lengths = [len(log.users) for log in logs]
    filled = [log for log in logs if len(log.users)] or logs
    times, ratings = [log.times for log in filled if log.times], [x.ratings for x in filled if x.ratings is not None]
    for name, found in (("times", times), ("ratings", ratings)):
        if 0 < len(found) < len(filled):
            notes.assumed.append(f"Only some files of interactions have {name}, so none are used.")
    return Log(
        joined(*(log.users for log in logs)),
        joined(*(log.items for log in logs)),
        _joined_times(times) if len(times) == len(filled) else None,
        np.concatenate(ratings) if len(ratings) == len(filled) else None,
        np.repeat(parts, lengths) if parts else None,
    )


def _joined_times(times: Sequence[Times]) -> Times:
    seconds = np.concatenate([each.seconds for each in times])
    if all(each.ticks is None for each in times):
        return Times(seconds)
    return Times(
        seconds, np.concatenate([np.zeros(len(t.seconds), int) if t.ticks is None else t.ticks for t in times])
    )


def _look_like_labels(sample: Column) -> bool:
    values = pc.unique(sample.filter(~blank(sample)))
    yes, no = matches(values, YES), matches(values, NO)
    return bool(yes.any() and no.any() and (yes | no).all())


def _ratings(table: Table, notes: Notes) -> Floats | None:
    """Most runs need no ratings, so a fault in them stops only a run that filters by them."""
    if "rating" not in table.columns or blank(table.columns["rating"]).all():
        return None
    try:
        return read_numbers(table, "rating")
    except HakgError as error:
        notes.assumed.append(f"The ratings are not used. {error}")
        return None
