"""Reading a folder, a zip or a single file, and making sure that no file in it is passed over in silence."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path, PurePath

from hakg.data.reading.draft import draft
from hakg.data.reading.entries import read_entries
from hakg.data.reading.folders import File, contents, fits, open_zip, plain_name, read_bytes
from hakg.data.reading.formats import TELLING_NAMES, Found, recognise
from hakg.data.reading.layout import FILE_NAME, SECTIONS, Layout, read_layout
from hakg.data.reading.raw import Notes, RawData
from hakg.data.reading.table import Unclear
from hakg.support.errors import HakgError

DATA = (
    r".*\.(csv|tsv|dat|data|inter|kg|link|item|user|net|rating|negative|parquet|feather|jsonl|xlsx?|np[yz]|pkl|nt|ttl)"
)
PROSE = r"(readme|licen[cs]e|copying|citation|changelog|requirements|checksums|~\$).*|.*\.(md|py|sh|pl|toml|ya?ml|log)"


def read_source(path: Path) -> tuple[RawData, str]:
    """Also returns the format's name."""
    if path.is_dir():
        return _read_folder(path)
    if path.suffix.lower() == ".toml":
        return _read_folder(path.parent, path)
    if path.suffix.lower() != ".zip":
        return _read_file(path.parent, path.name)
    folder = open_zip(path)
    with folder.root:
        inside = [file.name for file in contents(folder) if not _is_prose(file.name)]
        alone = len(inside) == 1 and not (folder / FILE_NAME).is_file()
        return _read_file(folder, inside[0]) if alone else _read_folder(folder)


def _read_file(folder: File, name: str) -> tuple[RawData, str]:
    found = Found(folder, [name])
    with suppress(Unclear):
        found = recognise(folder, [name])
    layout = Layout.model_validate(
        (found.sections if found.kind else {"interactions": {"file": name}}) | {"ignore": ["*"]}
    )
    try:
        return read_entries(folder, layout, Notes(assumed=[f"Only {name} was read."])), found.kind or "CSV"
    except Unclear as error:
        raise _with_draft(error, folder, layout, []) from None


def _read_folder(folder: File, mapping: File | None = None) -> tuple[RawData, str]:
    inside = contents(folder)
    mapping = mapping or next((path for path in inside if path.name.lower() == FILE_NAME), None)
    layout = read_layout(mapping, [path.name for path in inside]) if mapping else Layout()
    named = {part for file in layout.files for part in PurePath(file).parts[:1]}
    rest = [p for p in inside if not (p.name in named or fits(p.name, *layout.ignore) or _is_prose(p.name))]
    found = Found(folder, [path.name for path in rest if not path.is_dir()], kind="Mapped")
    others = [*found.files, *(name for path in rest if path.is_dir() for name in _subfolder(path))]
    try:
        if not layout.interactions:
            found = recognise(folder, found.files)
            layout = _merged(layout, found)
        if not found.kind:
            raise Unclear(f"{folder} holds no dataset under names such as {TELLING_NAMES}.")
        if unread := _unread_data(others, layout, found):
            raise Unclear(
                f"{folder} holds {', '.join(unread)}, which would not be read beside {layout.files[0]}. "
                f"Describe each in {FILE_NAME}, list it there under ignore, or move it away."
            )
        graph = next((entry["file"] for entry in found.sections.get("triples", [])), "")
        if fits(graph, "*.kg") and not layout.links:
            raise Unclear(f"{folder} has {graph} but lacks *.link, which says which entities are items.")
        spare = [name for name in others if name not in layout.files]
        spare += [entry.file for entry in layout.links if not layout.triples]
        assumed = found.assumed + [f"Not read: {', '.join(spare)}."] * bool(spare)
        return read_entries(folder, layout, Notes(assumed=assumed)), found.kind
    except Unclear as error:
        unread = _unread_data(others, layout, found)
        spare = [name for name in others if name not in layout.files + unread]
        raise _with_draft(error, folder, layout.model_copy(update={"ignore": layout.ignore + spare}), unread) from None


def _merged(layout: Layout, found: Found) -> Layout:
    sections = {key: [*getattr(layout, key), *found.sections.get(key, [])] for key in SECTIONS}
    return Layout.model_validate(dict(layout) | sections | {"negatives": sections["negatives"][:1]})


def _subfolder(path: File) -> list[str]:
    """Its files, if its name says that they belong to the dataset."""
    return [f"{path.name}/{file.name}" for file in contents(path)] if _is_telling(path.name) else [f"{path.name}/"]


def _unread_data(names: list[str], layout: Layout, found: Found) -> list[str]:
    """A zip beside its unpacked file is the same data."""
    unread = (name for name in names if not {name, name.removesuffix(".zip")} & set(layout.files))
    kept = (name for name in unread if not fits(name, *found.companions, *layout.ignore) and not _is_prose(name))
    return [name for name in kept if not name.endswith("/") and _looks_like_data(found.folder / name)]


def _with_draft(error: Unclear, folder: File, layout: Layout, unread: list[str]) -> HakgError:
    place = f"as {folder / FILE_NAME}" if isinstance(folder, Path) else f"as {FILE_NAME} beside the unpacked files"
    advice = f"To say how to read the files, save this {place}, fill it in, and give that folder as the dataset:"
    return HakgError(f"{error}\n{advice}\n\n{draft(folder, layout, unread)}")


def _is_prose(name: str) -> bool:
    return bool(re.fullmatch(PROSE, PurePath(name).name.lower()))


def _is_telling(name: str) -> bool:
    return bool(re.match(r"(kg|graph|triples|train|valid|test)(?![a-z])", name.lower()))


def _looks_like_data(path: File) -> bool:
    """By its name, or because most of its first lines are numbers or have one number of cells."""
    name = plain_name(path.name)
    if re.fullmatch(DATA, name) or name != path.name.lower():
        return True
    if name.endswith(".json"):
        return _is_telling(name)
    start = b""
    with suppress(HakgError):
        start = read_bytes(path, 20_000)
    lines = [line.strip() for line in start.splitlines()[:30] if line.strip()]
    if b"\0" in start or not lines:
        return False
    if sum(bool(re.fullmatch(rb"[\d\s.,;:|()-]+", line)) for line in lines) > len(lines) / 2:
        return True
    shapes = Counter(
        (mark, n) for line in lines for mark in (b"\t", b"::", b";", b",", b"|") if (n := line.count(mark))
    )
    shapes.update((b" ", n) for line in lines if 0 < (n := line.count(b" ")) < 4)
    return max(shapes.values(), default=0) > max(0.8 * len(lines), not re.search(rb"\d", start))
