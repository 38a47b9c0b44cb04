"""The download cache: files are fetched once and checked by SHA-256 at every use."""

import csv
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from hakg.support.errors import HakgError

MANIFEST = Path(__file__).with_name("manifest.tsv")
RETRIES = 3


@dataclass(frozen=True)
class RemoteFile:
    file: str  # relative to the cache
    sha256: str
    url: str


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hakg"
    return Path(os.environ.get("HAKG_DATA") or default).expanduser()


def remote_files(name: str) -> list[RemoteFile]:
    rows = csv.DictReader(MANIFEST.read_text("utf-8").splitlines(), delimiter="\t")
    return [RemoteFile(**row) for row in rows if row["file"].startswith(f"{name}/")]


def cached_folder(name: str) -> Path:
    """A named dataset's folder, after downloading whatever is missing or damaged. A complete one is only read."""
    cache = cache_folder()
    wanted = [remote for remote in remote_files(name) if not _is_intact(cache / remote.file, remote.sha256)]
    for done, remote in enumerate(wanted):
        if cause := _download(remote, cache / remote.file):
            listing = "".join(f"\n  {left.url}\n    as {(cache / left.file).absolute()}" for left in wanted[done:])
            damaged = " The copy in the cache has the wrong SHA-256." if os.access(cache / remote.file, os.R_OK) else ""
            raise HakgError(
                f"Could not download {remote.file}: {cause}.{damaged} Try again, run `make fetch` on a machine with "
                f"a network and point HAKG_DATA at its cache, or save these files yourself:{listing}"
            )
    return cache / name


def _is_intact(path: Path, sha256: str) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
    except OSError:
        return False


def _download(remote: RemoteFile, path: Path) -> str | None:
    """Why it failed, if it did. Pooch moves a file into place only once it is whole and checked."""
    import pooch
    from requests import exceptions

    try:
        cache = pooch.Pooch(
            path.parent, "", {path.name: remote.sha256}, {path.name: remote.url}, retry_if_failed=RETRIES
        )
        cache.fetch(path.name, progressbar=True)
        path.chmod(0o644)  # pooch's temporary file is private, and a cache may be shared
    except exceptions.HTTPError as error:
        return f"the server answered {error}"
    except exceptions.ChunkedEncodingError:
        return "the connection was cut"
    except exceptions.RequestException as error:
        return f"the server cannot be reached ({type(error).__name__})"
    except ValueError:
        return f"what arrived does not have the SHA-256 {remote.sha256}"
    except OSError as error:
        return f"the cache cannot be written ({error})"
    return None
