"""Noticing ids that a spreadsheet or a float has damaged. Ids are text, so these would pass for other ids."""

import unicodedata

import numpy as np
import pyarrow.compute as pc

from hakg.data.reading.table import Table
from hakg.data.reading.text import Column, column, matches, numbered, places_in
from hakg.support.errors import HakgError

DAMAGE = {
    r"\d([.,]\d+)?[eE]\+\d+": "has an exponent, as when a spreadsheet rounds long ids. Export the ids as text",
    r"-|#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)": "stands for a missing value. Fill it in or remove the row",
}


def refuse_damaged_ids(table: Table, role: str) -> None:
    damaged = table.where(matches(table[role], "|".join(DAMAGE)))
    for pattern, cause in DAMAGE.items():
        damaged.refuse(matches(damaged[role], pattern), role, f"the {role} {{value}} {cause}")


def refuse_twins(ids: Column, others: Column, origin: str, role: str) -> None:
    """Stop if one of `ids` is a number that `others` spell plainly, as 7.0 is 7."""
    odd = ids.filter(matches(ids, r"\d+[.,]0+|[\d\x{ff10}-\x{ff19}]*[\x{ff10}-\x{ff19}]\d*"))
    plain = column([unicodedata.normalize("NFKC", text) for text in odd.to_pylist()])
    plain = pc.replace_substring_regex(plain, r"[.,]0+$", "")
    twins = places_in(plain, others) >= 0
    if twins.any():
        first = int(twins.argmax())
        raise HakgError(
            f"{origin}: the {role} ids {str(plain[first])!r} and {str(odd[first])!r} are one number in two "
            f"spellings, as when some rows pass through floats ({twins.sum():,} such ids). Write each id one way."
        )


def spelling_notes(ids: Column, role: str) -> list[str]:
    """For the card, about distinct ids that may be meant as others. They may well not be, as ids in base 64 show."""
    notes = []
    if len(ids) and matches(ids, r"\d+\.0").all():
        notes.append(f"The {role}s are written as floats, such as {str(ids[0])!r}, and are kept so, as text.")
    places, plain = numbered(pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids, "NFKD")), "."))
    if len(plain) < len(ids):
        first, second = ids.filter(places == np.bincount(places).argmax())[:2].to_pylist()
        notes.append(f"The {role}s {first!r} and {second!r} are kept apart ({len(ids) - len(plain):,} such).")
    return notes
