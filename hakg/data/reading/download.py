"""The download cache: files are fetched once and checked at every use."""

import csv
import hashlib
import os
import uuid
from dataclasses import dataclass
from pathlib import Path

from hakg.support.errors import HakgError

MANIFEST = Path(__file__).with_name("manifest.tsv")
RETRIES = 3
GIT_BLOB = "git-blob-sha1:"  # marks a checksum that is not a SHA-256


@dataclass(frozen=True)
class RemoteFile:
    file: str  # relative to the cache
    checksum: str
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
    wanted = [remote for remote in remote_files(name) if not _is_intact(cache / remote.file, remote.checksum)]
    for done, remote in enumerate(wanted):
        if cause := _download(remote, cache / remote.file):
            listing = "".join(f"\n  {left.url}\n    as {(cache / left.file).absolute()}" for left in wanted[done:])
            damaged = (
                " The copy in the cache has the wrong checksum." if os.access(cache / remote.file, os.R_OK) else ""
            )
            raise HakgError(
                f"Could not download {remote.file}: {cause}.{damaged} Try again, run `make fetch` on a machine with "
                f"a network and point HAKG_DATA at its cache, or save these files yourself:{listing}"
            )
    return cache / name


def _is_intact(path: Path, checksum: str) -> bool:
    try:
        digest = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if checksum.startswith(GIT_BLOB) else hashlib.sha256()
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest() == checksum.removeprefix(GIT_BLOB)
    except OSError:
        return False


def _download(remote: RemoteFile, path: Path) -> str | None:
    """Why it failed, if it did. Pooch moves a file into place only once it is whole and checked."""
    import pooch
    from requests import exceptions

    def checked(url: str, temporary: str, cache: pooch.Pooch) -> None:
        """Pooch does not know git's hash, but it retries on a ValueError."""
        pooch.HTTPDownloader(progressbar=True)(url, temporary, cache)
        if not _is_intact(Path(temporary), remote.checksum):
            raise ValueError

    try:
        # With no hash to compare, pooch fetches only a file that is not there yet.
        fresh = f".{path.name}.{uuid.uuid4().hex}"
        cache = pooch.Pooch(path.parent, "", {fresh: None}, {fresh: remote.url}, retry_if_failed=RETRIES)
        Path(cache.fetch(fresh, downloader=checked)).replace(path)
        path.chmod(0o644)  # pooch's temporary file is private, and a cache may be shared
    except exceptions.HTTPError as error:
        return f"the server answered {error}"
    except exceptions.ChunkedEncodingError:
        return "the connection was cut"
    except exceptions.RequestException as error:
        return f"the server cannot be reached ({type(error).__name__})"
    except ValueError:
        return f"what arrived does not have the checksum {remote.checksum}"
    except OSError as error:
        return f"the cache cannot be written ({error})"
    return None
