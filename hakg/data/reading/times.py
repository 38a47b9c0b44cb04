"""Turning a column of epoch numbers or dates into numbers in the same order."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hakg.data.reading.table import Table
from hakg.data.reading.text import Column, equals, matches, numbered

TIME = "timestamp"
ADVICE = "Write times as epoch numbers, or as 2024-01-31 or 2024-01-31 18:30:00"

# A pattern for each way to write a number, with its decimal mark.
NUMBER_STYLES = {
    ".": r"[+-]?(\d+|\d{1,3}([,' \x{a0}\x{202f}\x{2019}]\d{3})+)(\.\d*)?([eE][+-]?\d{1,2})?",
    ",": r"[+-]?(\d+|\d{1,3}([.' \x{a0}\x{202f}\x{2019}]\d{3})+)(,\d*)?([eE][+-]?\d{1,2})?",
}
ZONE = r"(?:\s*(?:z|utc|gmt))?(?:\s*[+-]\d\d(?::?\d\d)?)?"
CLOCK = r"t?(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\.?)?" + ZONE + ")"
CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
DATE_ORDERS = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",))  # a column keeps to one


def read_times(table: Table) -> np.ndarray | None:
    """None if the table has no times. A time without a zone is taken as UTC."""
    if TIME not in table.columns or equals(table.columns[TIME], "").all():
        return None
    values = table[TIME]
    for kind in (pa.int64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            values[:100].cast(kind)  # a cast that fails is slow, so try a few first
            return values.cast(kind).cast(pa.int64()).to_numpy()
    styles = {mark: matches(values, pattern) for mark, pattern in NUMBER_STYLES.items()}
    fits = max(styles.values(), key=np.count_nonzero)
    if fits.mean() <= 0.5:
        return _dates(table, values)
    table.refuse(~fits, TIME, f"the time {{value}} is not a number like the others. {ADVICE}")
    readings = [_numbers(values, mark) for mark, fitting in styles.items() if fitting.all()]
    first, last = (np.unique(reading, return_inverse=True)[1] for reading in (readings[0], readings[-1]))
    if not np.array_equal(first, last):
        cause = "the time {value} is ambiguous: its mark may set off decimals or thousands"
        table.refuse(readings[0] != readings[-1], TIME, f"{cause}. {ADVICE}")
    return readings[0]


def _numbers(values: Column, decimal_mark: str) -> np.ndarray:
    bare = pc.replace_substring_regex(values, rf"[^\deE+{decimal_mark}-]", "")
    return pc.replace_substring(bare, decimal_mark, ".").cast(pa.float64()).to_numpy()


def _dates(table: Table, values: Column) -> np.ndarray:
    """Days and clock times are parsed apart: each has few distinct values, however long the log."""
    values = pc.utf8_lower(values)
    clock_places, clocks = numbered(pc.struct_field(pc.extract_regex(values, CLOCK), "clock").fill_null(""))
    day_places, days = numbered(pc.replace_substring_regex(values, CLOCK, " ", max_replacements=1))
    since_midnight = _since_midnight(clocks.to_pandas())[clock_places]
    words = _date_words(days.to_pandas())
    readings = [_parse_days(words, CLEAR_DATES + order)[day_places] + since_midnight for order in DATE_ORDERS]
    unreadable = [np.isnat(reading) for reading in readings]
    table.refuse(np.all(unreadable, axis=0), TIME, f"the time {{value}} cannot be read as a date. {ADVICE}")
    mixed = f"the date {{value}} has day and month in another order than other rows. {ADVICE}"
    table.refuse(min(unreadable, key=np.count_nonzero), TIME, mixed)
    first, *others = (reading for reading, bad in zip(readings, unreadable, strict=True) if not bad.any())
    for other in others:
        table.refuse(first != other, TIME, f"the date {{value}} is ambiguous: which is day, which month? {ADVICE}")
    return first.astype(np.int64)


def _since_midnight(clocks: pd.Series) -> np.ndarray:
    clocks = clocks.str.replace(r"z|utc|gmt", "", regex=True).str.replace(",", ".")
    clocks = clocks.str.replace(r"([ap])\.?m\.?", r"\1m", regex=True)
    moments = pd.to_datetime(("2000-01-01 " + clocks).str.strip(), format="mixed", utc=True, errors="coerce")
    return (moments - pd.Timestamp("2000-01-01", tz="UTC")).to_numpy("timedelta64[us]")


def _date_words(days: pd.Series) -> pd.Series:
    """'Monday, January 1st, 2024' becomes 'jan 1 2024'."""
    for pattern, replacement in (
        (r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bat\b", ""),
        (r"(\d)(st|nd|rd|th)\b", r"\1"),
        (r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", r" \1 "),
        (r"[^a-z0-9]+", " "),
        (r"^(\d{4})(\d\d)(\d\d) *$", r"\1 \2 \3"),
    ):
        days = days.str.replace(pattern, replacement, regex=True)
    return days.str.strip().replace(["now", "today"], "")  # pandas would read these two under any format


def _parse_days(words: pd.Series, formats: tuple[str, ...]) -> np.ndarray:
    days = np.full(len(words), np.datetime64("NaT", "us"))
    for spelling in formats:
        parsed = pd.to_datetime(words, format=spelling, errors="coerce").to_numpy("datetime64[us]")
        days = np.where(np.isnat(days), parsed, days)
    return days
