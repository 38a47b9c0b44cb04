"""Columns of text, held in Arrow: millions of Python strings would be slow and large."""

import unicodedata
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hakg.support.arrays import Ints

Column: TypeAlias = pa.LargeStringArray
Mask = NDArray[np.bool_]


def column(values: Iterable[str]) -> Column:
    return pa.array(values, pa.large_string())


def constant(value: str, length: int) -> Column:
    return pa.repeat(pa.scalar(value, pa.large_string()), length)


def joined(*columns: Column) -> Column:
    return pa.concat_arrays(columns)


def tidied(values: Column) -> Column:
    """Trimmed, with one spelling of each accent and of the space, so that text that looks the same is the same."""
    values = pc.utf8_trim_whitespace(values)
    if pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        return values
    encoded = pc.replace_substring(values, "\xa0", " ").dictionary_encode()
    return column([unicodedata.normalize("NFC", value) for value in encoded.dictionary.to_pylist()]).take(
        encoded.indices
    )


def equals(values: Column, value: str) -> Mask:
    return pc.equal(values, value).to_numpy(zero_copy_only=False)


def blank(values: Column) -> Mask:
    return equals(values, "") if pa.types.is_large_string(values.type) else values.is_null().to_numpy(False)


def matches(values: Column, pattern: str) -> Mask:
    return pc.match_substring_regex(values, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def numbered(values: Column) -> tuple[Ints, Column]:
    """Each value's place among the sorted distinct values, and those."""
    encoded = values.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places[encoded.indices.to_numpy()], encoded.dictionary.take(order)


def places_in(values: Column, distinct: Column) -> Ints:
    """Each value's place in `distinct`, or -1."""
    return pc.index_in(values, distinct).fill_null(-1).to_numpy()
