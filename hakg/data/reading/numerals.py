"""Reading numbers, whichever marks set off their decimals and thousands."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hakg.data.reading.table import Table
from hakg.data.reading.text import Column, matches
from hakg.support.arrays import Floats

# A pattern for each way to write a number, with its decimal mark.
NUMBER_STYLES = {
    ".": r"[+-]?(\d+|\d{1,3}([,' \x{a0}\x{202f}\x{2019}]\d{3})+)(\.\d*)?([eE][+-]?\d{1,2})?",
    ",": r"[+-]?(\d+|\d{1,3}([.' \x{a0}\x{202f}\x{2019}]\d{3})+)(,\d*)?([eE][+-]?\d{1,2})?",
}


def cast_or_none(values: Column, kind: pa.DataType) -> np.ndarray | None:
    try:
        values[:100].cast(kind)  # a cast that fails is slow, so try a few first
        return values.cast(kind).to_numpy()
    except pa.ArrowInvalid:
        return None


def read_numbers(table: Table, name: str, advice: str = "Write it as 1234.5", order_only: bool = False) -> Floats:
    """With `order_only`, two readings of a mark count as one if they put the rows in the same order."""
    values, unreadable = table[name], f"the {name} {{value}} is not a number. {advice}"
    if not order_only and (plain := cast_or_none(values, pa.float64())) is not None:
        table.refuse(~np.isfinite(plain), name, unreadable)
        return plain
    styles = {mark: matches(values, pattern) for mark, pattern in NUMBER_STYLES.items()}
    table.refuse(~max(styles.values(), key=np.count_nonzero), name, unreadable)
    readings = [_numbers(values, mark) for mark, fitting in styles.items() if fitting.all()]
    first, last = (np.unique(r, return_inverse=True)[1] if order_only else r for r in (readings[0], readings[-1]))
    if not np.array_equal(first, last):
        cause = f"the {name} {{value}} is ambiguous: its mark may set off decimals or thousands"
        table.refuse(readings[0] != readings[-1], name, f"{cause}. {advice}")
    return readings[0]


def _numbers(values: Column, decimal_mark: str) -> Floats:
    bare = pc.replace_substring_regex(values, rf"[^\deE+{decimal_mark}-]", "")
    return pc.replace_substring(bare, decimal_mark, ".").cast(pa.float64()).to_numpy()
