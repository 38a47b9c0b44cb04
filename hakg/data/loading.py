"""Loading a dataset by name, or from a folder whose file names tell its format."""

import os.path
from pathlib import Path

from hakg.data.dataset import Dataset
from hakg.data.reading.assembly import assemble
from hakg.data.reading.folders import find_all
from hakg.data.reading.formats import kgat, kgcn, movielens, native, ncf, recbole
from hakg.data.reading.named import NAMED, fetch
from hakg.support.errors import HakgError

# Each format's telling files and its reader. The first that fits is used.
FORMATS = {
    "CSV": (native.INTERACTION_FILES, native.read),
    "RecBole": (("*.inter",), recbole.read),
    "KGCN": (("ratings_final.txt",), kgcn.read),
    "KGAT": (("train.txt",), kgat.read),
    "NCF": (("*.train.rating",), ncf.read),
    "MovieLens": (movielens.RATING_FILES, movielens.read),
}


def load_dataset(source: str | Path) -> Dataset:
    """A name is never taken for a folder: write `./yelp`, or pass a Path, for a folder that has such a name."""
    if isinstance(source, str) and source in NAMED:
        named = NAMED[source]
        return assemble(named.read(fetch(source)), source, named.source, named.terms)
    folder = _folder(source)
    for kind, (patterns, read) in FORMATS.items():
        if find_all(folder, *patterns):
            terms = "Those under which its files were obtained."
            return assemble(read(folder), folder.resolve().name, f"{kind} files in {folder}", terms)
    expected = "; ".join(f"{' or '.join(patterns)} ({kind})" for kind, (patterns, _) in FORMATS.items())
    raise HakgError(f"{folder} holds no dataset. Looked for {expected}.")


def _folder(source: str | Path) -> Path:
    """Through os.path, as pathlib raises on an unknown ~user or a name that is too long."""
    path = os.path.expanduser(source)  # noqa: PTH111
    if os.path.isfile(path):  # noqa: PTH113
        raise HakgError(f"{path} is a file. Give its folder, and name a log in our own format interactions.csv.")
    if not os.path.isdir(path):  # noqa: PTH112
        raise HakgError(f"{path!r} is neither a folder nor a dataset's name ({', '.join(NAMED)}).")
    return Path(path)
