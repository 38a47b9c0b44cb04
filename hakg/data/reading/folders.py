"""Finding the files of a folder or a zip, and reading them. Nothing is unpacked to disk."""

import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any, TypeAlias

from hakg.support.errors import HakgError

MAX_BYTES = 2_000_000_000  # of one file, unpacked: some 70 million interactions

File: TypeAlias = Path | zipfile.Path


def contents(folder: File) -> list[File]:
    with _reading(folder):
        return sorted((path for path in folder.iterdir() if not path.name.startswith((".", "__"))), key=str)


def open_zip(path: Path) -> zipfile.Path:
    """The archive as a folder: the first one in it that holds more than another folder."""
    with _reading(path):
        folder: Any = zipfile.Path(path)
    while len(inside := contents(folder)) == 1 and inside[0].is_dir():
        folder = inside[0]
    return folder


def plain_name(name: str) -> str:
    """In lower case, and as it would be once unpacked."""
    return re.sub(r"\.(gz|zip)$", "", name.lower())


def fits(name: str, *patterns: str) -> bool:
    return name in patterns or any(fnmatchcase(plain_name(name), plain_name(pattern)) for pattern in patterns)


def size_of(path: File) -> int:
    with _reading(path):
        return path.stat().st_size if isinstance(path, Path) else path.root.getinfo(path.at).file_size


def read_bytes(path: File, most: int | None = None) -> bytes:
    """The file unpacked, or its first `most` bytes."""
    with _reading(path), ExitStack() as stack:
        if not path.is_file():
            raise HakgError(f"There is no file {path}.")
        file: Any = stack.enter_context(path.open("rb"))
        size = size_of(path)
        if path.name.lower().endswith(".gz"):
            file = gzip.GzipFile(fileobj=file)
        elif path.name.lower().endswith(".zip"):
            file, size = _only_member(stack.enter_context(zipfile.ZipFile(file)), path)
        if most is not None:
            return file.read(most)
        content = io.BytesIO()
        while max(size, content.tell()) <= MAX_BYTES:
            if not content.write(file.read(1 << 24)):
                return content.getvalue()
    raise too_large(path)


def too_large(path: File) -> HakgError:
    return HakgError(f"{path} is past the limit of {MAX_BYTES / 1e9:g} GB a file, unpacked. Use a share of it.")


def read_text(path: File, encoding: str = "utf-8") -> str:
    """The whole file, with every line ending as a newline."""
    advice = "Save the file as UTF-8, or state its encoding in dataset.toml."
    try:
        text = read_bytes(path).removeprefix(codecs.BOM_UTF8).decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise HakgError(f"{path}, line {line}: this is not {encoding.upper()} text. {advice}") from None
    except (LookupError, ValueError):
        raise HakgError(f'{path}: {encoding!r} is no encoding of text. Try "utf-8" or "latin-1".') from None
    if not text or text.isspace():
        raise HakgError(f"{path} is empty.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise HakgError(f"{path}, line {line}: there is a zero byte, which text lacks. {advice}")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _only_member(archive: zipfile.ZipFile, path: File) -> tuple[IO[bytes], int]:
    members = [m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")]
    members = [m for m in members if Path(m.filename).name.lower() == plain_name(path.name)] or members
    if len(members) != 1:
        raise HakgError(f"{path} holds {len(members)} files, not one. Unpack it, or give the zip as the dataset.")
    return archive.open(members[0]), members[0].file_size


@contextmanager
def _reading(path: File) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise HakgError(f"{path} cannot be read: {error}.") from None
