"""Logs that list what users did not take beside what they did."""

from collections import Counter

from hakg.data.reading.table import Table
from hakg.data.reading.text import matches


def positive_rows(table: Table, set_aside: Counter[str]) -> Table:
    if "label" not in table.columns:
        return table
    positive, negative = (matches(table["label"], rf"({digits})([.,]0*)?") for digits in ("1", "0|-1"))
    table.refuse(~(positive | negative), "label", "the label {value} is neither 1 nor 0")
    set_aside["rows with label 0"] += int(negative.sum())
    return table.where(positive)
