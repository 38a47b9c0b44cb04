"""Writing a dataset.toml to start from, for a folder that could not be read without one."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hakg.data.reading.delimited import find_header
from hakg.data.reading.entries import read_entry
from hakg.data.reading.folders import File, fits, read_bytes, size_of
from hakg.data.reading.formats import PART_WORDS
from hakg.data.reading.layout import BLANK, SECTIONS, Entry, Graph, Interactions, Keyed, Layout, Links
from hakg.data.reading.logs import doubtful_columns
from hakg.data.reading.table import Table, Wanted
from hakg.support.errors import HakgError

HINTS = {
    "timestamp": "its column, or false",
    "label": "its column, or false; rows with 0 there are not interactions",
    "shared_ids": "true if an item's id means that item as a tail too; false if attributes are numbered apart",
    "rating": "its column, or false",
    "header": "true if the first line names the columns; if not, false or a list of names",
    "part": "train, validation or test",
    "relations": "each relation's name and its column",
    "lists": "each line is a user and their items. For a pair on each line, put header = false and its columns",
    "item_type": "what the triples' type columns call items",
    "ignore": "files to leave unread: name one here and delete its section",
}


def draft(folder: File, layout: Layout, unread: Sequence[str]) -> str:
    entries = [(section, entry) for section in SECTIONS for entry in getattr(layout, section)]
    guesses = sorted((_guess(folder, name) for name in unread), key=lambda guess: SECTIONS.index(guess[0]))
    if not any(section == "interactions" for section, _ in entries + guesses):
        tables = [guess for guess in guesses if guess[0] == "attributes"]
        log = max(tables, key=lambda guess: size_of(folder / guess[1].file), default=None)
        guesses = [guess for guess in guesses if guess is not log]
        guesses.insert(0, ("interactions", Interactions(**_form(log[1])) if log else Interactions(file=BLANK)))
    top = {"title": layout.title, "item_type": layout.item_type, "ignore": layout.ignore}
    blocks = [_lines(top | layout.model_dump(include={"user_type", "types"}, exclude_defaults=True))]
    for number, (section, entry) in enumerate(entries + guesses):
        keys, comment = _completed(folder, entry)
        if section == "interactions" and any(getattr(other, "part", None) for _, other in entries + guesses):
            keys.setdefault("part", BLANK)
        if number >= len(entries) and section == "triples" and not layout.links:
            keys["shared_ids"] = BLANK
        if number >= len(entries) and section == "attributes":
            keys["relations"] = {"genre": BLANK}
        blocks.append(f"[[{section}]]{comment}\n{_lines(keys)}")
    return "\n\n".join(blocks)


def _guess(folder: File, name: str) -> tuple[str, Entry]:
    """The section that a file most likely belongs in, and its layout."""
    form: dict[str, Any] = {"file": name}
    header: list[str] = []
    with suppress(HakgError):
        if fits(name, "*.parquet"):
            header = list(read_entry(folder, Entry(file=name)).unused)
        else:
            text = read_bytes(folder / name, 100_000).decode("utf-8-sig", "replace").replace("\r", "\n")
            _, separator, header = find_header(text, Wanted(), Entry(file=name))
            form |= {"separator": separator, "header": not any(re.fullmatch(r"[\d.]+", cell) for cell in header)}

    def has(*roles: str) -> bool:
        return all(Wanted().candidates(header, role) for role in roles)

    words = set(re.findall("[a-z]+", name.lower()))
    part = next((part for part, spellings in PART_WORDS.items() if words & set(spellings)), None)
    if has("head", "tail") or words & {"kg", "triples", "graph"}:
        return "triples", Graph(**form)
    if has("item", "entity"):
        return "links", Links(**form)
    if has("user", "item") or part or words & {"ratings", "interactions", "inter", "log"}:
        return "interactions", Interactions.model_validate(form | {"part": part})
    if has("user") or "user" in words:
        form["user"] = next((header[place] for place in Wanted().candidates(header, "user")), BLANK)
    return "attributes", Keyed(**form)


def _completed(folder: File, entry: Entry) -> tuple[dict[str, Any], str]:
    """The entry's keys with a blank for each column that its header does not settle, and a comment that lists those."""
    keys = entry.model_dump(exclude_defaults=True)
    if not entry.required or keys.keys() & {"lists", "remap_list"}:
        return keys, ""
    try:
        samples = read_entry(folder, Entry(**_form(entry))).unused
    except HakgError as error:
        lists = " If each line is a user and their items, put lists = true in place of the columns."
        lists *= isinstance(entry, Interactions) and entry.headless
        return dict.fromkeys(["file", *entry.required], BLANK) | keys, f"  # {' '.join(str(error).split())}{lists}"
    header, wanted = list(samples), Wanted(stated=entry.places)
    numbered = entry.headless and not isinstance(entry.header, list)
    for role in (role for role in (*entry.required, *entry.OPTIONAL) if role in type(entry).model_fields):
        places = wanted.candidates(header, role)
        if len(places) == 1:
            keys[role] = header[places[0]]
        elif places or role in entry.required or keys.get(role):
            keys[role] = BLANK
    if isinstance(entry, Interactions):
        unused = {name: sample for name, sample in samples.items() if name not in map(keys.get, entry.REQUIRED)}
        for role in ("timestamp", "label"):
            rest = {
                name: sample for name, sample in unused.items() if role == "timestamp" or name != keys.get("rating")
            }
            if role not in keys and doubtful_columns(Table("", {}, np.zeros(0, int), unused=rest), role):
                keys[role] = BLANK
        if numbered and unused:
            keys.setdefault("rating", BLANK)
    shown = (f"{name if numbered else _value(name)} ({str(sample[0])[:20]!r})" for name, sample in samples.items())
    return keys, f"  # columns, each with a value: {', '.join(shown)}"


def _form(entry: Entry) -> dict[str, Any]:
    return entry.model_dump(include=set(Entry.model_fields), exclude_defaults=True)


def _lines(keys: dict[str, Any]) -> str:
    hints = {key: f"  # {hint}" for key, hint in HINTS.items()}
    return "\n".join(f"{key} = {_value(value)}{hints.get(key, '')}" for key, value in keys.items())


def _value(value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too, and unlike a TOML writer's they keep to one line."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_value(key)} = {_value(each)}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
