"""Finding a folder's files and reading their text."""

import gzip
import zlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from hakg.support.errors import HakgError

MAX_BYTES = 2_000_000_000  # of one file, unpacked: some 70 million interactions


def find_all(folder: Path, *patterns: str) -> list[Path]:
    """The files that fit one of the patterns, in any letter case, gzipped or not."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise HakgError(f"{folder} cannot be read: {error.strerror}.") from None
    return [path for path in paths if any(fnmatchcase(path.name.lower().removesuffix(".gz"), p) for p in patterns)]


def find(folder: Path, *patterns: str) -> Path | None:
    found = find_all(folder, *patterns)
    if len(found) > 1:
        raise HakgError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep only the one to be read.")
    return found[0] if found else None


def require(folder: Path, *patterns: str) -> Path:
    path = find(folder, *patterns)
    if path is None:
        raise HakgError(f"{folder} lacks {patterns[0]}, which its other files need.")
    return path


def read_text(path: Path, errors: str = "strict") -> str:
    """The whole file, with every line ending as a newline."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        _check_size(path, path.stat().st_size)
        with opener(path, "rb") as file:
            content = bytearray()
            while block := file.read(1 << 24):
                content += block
                _check_size(path, len(content))
        text = content.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise HakgError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise HakgError(f"{path} cannot be read: {error}.") from None
    if not text or text.isspace():
        raise HakgError(f"{path} is empty.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise HakgError(f"{path}, line {line}: there is a zero byte, which text lacks. Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_fields(path: Path, separator: str, width: int, errors: str = "strict") -> Iterator[list[str]]:
    """The trimmed fields of each line that is not blank, for a file with no header and no quoting."""
    for number, line in enumerate(read_text(path, errors).split("\n"), 1):
        fields = [field.strip() for field in line.split(separator)]
        if any(fields):
            if len(fields) != width:
                raise HakgError(
                    f"{path}, line {number}: expected {width} fields between {separator!r}, not {len(fields)}."
                )
            yield fields


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise HakgError(f"{path} is past the limit of {MAX_BYTES / 1e9:g} GB a file, unpacked. Use a share of it.")
