"""Loading a dataset by name, or from a folder, a zip or a single file."""

import os.path
from pathlib import Path

from hakg.data.dataset import Dataset
from hakg.data.reading.assembly import assemble
from hakg.data.reading.named import NAMED, fetch
from hakg.data.reading.pairs import Filters
from hakg.data.reading.sources import read_source
from hakg.support.errors import HakgError


def load_dataset(source: str | Path, min_rating: float | None = None, core: int | None = None) -> Dataset:
    """A name is never taken for a folder: write `./yelp`, or pass a Path, for a folder that has such a name.

    `min_rating` keeps the pairs rated that or higher. `core` then keeps users and items with that many pairs.
    """
    filters = Filters(min_rating, core)
    if isinstance(source, str) and source in NAMED:
        named = NAMED[source]
        return assemble(named.read(fetch(source)), source, filters, named.source, named.terms)
    path = _path(source)
    raw, kind = read_source(path)
    return assemble(raw, _name(path), filters, f"{kind} files in {path}", "Those under which its files were obtained.")


def _path(source: str | Path) -> Path:
    """Through os.path, as pathlib raises on an unknown ~user or a name that is too long."""
    path = os.path.expanduser(source)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise HakgError(f"{path!r} is neither a folder nor a file nor a dataset's name ({', '.join(NAMED)}).")
    return Path(path)


def _name(path: Path) -> str:
    """Never a named dataset's, as settings are chosen by name."""
    if path.is_dir():
        name = path.resolve().name
    elif path.suffix.lower() == ".toml":
        name = path.parent.resolve().name
    else:
        name = Path(path.stem).stem if path.suffix.lower() in (".gz", ".zip") else path.stem
    return f"{name} (folder)" if name in NAMED else name
