"""Turning a column of epoch numbers or dates into seconds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hakg.data.reading.numerals import NUMBER_STYLES, cast_or_none, read_numbers
from hakg.data.reading.table import Table
from hakg.data.reading.text import Column, blank, matches, numbered
from hakg.support.arrays import Floats, Ints

TIME = "timestamp"
ADVICE = "Write times as epoch numbers, or as 2024-01-31 or 2024-01-31 18:30:00"

UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
ERA = 3e8, 4.2e9  # seconds: from 1979 to 2103
COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d\d){0,3}"
ZONE = r"(?:\s*(?:z|utc|gmt))?(?:\s*[+-]\d\d(?::?\d\d)?)?"
CLOCK = r"t?(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\.?)?" + ZONE + ")"
CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
DATE_ORDERS = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",))  # a column keeps to one


@dataclass(frozen=True)
class Times:
    seconds: Floats
    ticks: Ints | None = None  # the whole numbers as written, where a float would round them into ties


def read_times(table: Table, assumed: list[str]) -> Times | None:
    """None if the table has no times. A time without a zone is taken as UTC."""
    if TIME not in table.columns or blank(table.columns[TIME]).all():
        return None
    values = table[TIME]
    if pa.types.is_timestamp(values.type):
        return _times(values.cast(pa.int64()).to_numpy(), UNITS[values.type.unit])
    if pa.types.is_floating(values.type):
        return _epoch_times(table, read_numbers(table, TIME), assumed)
    if (whole := cast_or_none(values, pa.int64())) is not None:
        return _compact_dates(values) or _epoch_times(table, whole, assumed)
    for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        if (moments := cast_or_none(values, kind)) is not None:
            return _times(moments.astype(np.int64), UNITS["ns"])
    if matches(values, "|".join(NUMBER_STYLES.values())).mean() > 0.5:
        return _epoch_times(table, read_numbers(table, TIME, ADVICE, order_only=True), assumed)
    return _times(_dates(table, values), UNITS["us"])


def look_like_times(sample: Column) -> bool:
    """Whether most values are dates, or epoch numbers from 1985 to 2033 in some unit."""
    epoch = r"(1\d{9}|[5-9]\d{8})(\d{3}){0,3}(\.\d+)?"
    date = rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{{3,9}})[-/. ]\d{{4}})([ T].*)?|{COMPACT_DATE}"
    filled = sample.filter(~blank(sample))
    return len(filled) > 0 and matches(filled, f"{epoch}|{date}").mean() > 0.9


def _times(numbers: np.ndarray, per_second: int | Ints) -> Times:
    rounded = numbers.dtype.kind == "i" and np.abs(numbers).max() > 2**52 and (numbers % 1000).any()
    whole, rest = np.divmod(numbers, per_second)  # so that one moment is one float, whatever its unit
    return Times(whole + rest / per_second, numbers if rounded else None)


def _epoch_times(table: Table, numbers: np.ndarray, assumed: list[str]) -> Times:
    """A number's size tells its unit, as only one unit puts it in our era."""
    per_second = np.zeros(len(numbers), np.int64)
    for unit in UNITS.values():
        per_second[(numbers >= ERA[0] * unit) & (numbers < ERA[1] * unit)] = unit
    found = [name for name, unit in UNITS.items() if (per_second == unit).any()]
    if not found:
        assumed.append("The times are not dates or epoch numbers, and are used as they are.")
    if len(found) < 2:
        return _times(numbers, UNITS[found[0]] if found else 1)
    units = " and ".join(found)
    unclear = (per_second == 0) & (numbers != 0)
    table.refuse(unclear, TIME, f"the times are in both {units}, and the unit of {{value}} is unclear. {ADVICE}")
    assumed.append(f"The times are in both {units}: each was converted by its size.")
    return _times(numbers, np.maximum(per_second, 1))


def _compact_dates(values: Column) -> Times | None:
    """Dates such as 20240131 or 202401311830, which would pass for counters or epoch numbers."""
    if not (matches(values[:100], COMPACT_DATE).all() and matches(values, COMPACT_DATE).all()):
        return None
    moments = pc.strptime(pc.utf8_rpad(values, 14, "0"), "%Y%m%d%H%M%S", "s", error_is_null=True)
    return None if moments.null_count else _times(moments.cast(pa.int64()).to_numpy(), 1)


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
