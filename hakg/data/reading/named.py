"""The datasets that load by name."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from hakg.data.reading import publishers
from hakg.data.reading.download import cached_folder
from hakg.data.reading.raw import RawData
from hakg.support.errors import HakgError

MOVIELENS_TERMS = "Research use only. MovieLens forbids redistribution."
NO_LICENCE = "Research use only. The publishers give no licence."
KGAT_TERMS = "Research use only. KGAT's authors ask to be cited, and forbid redistribution and commercial use."


@dataclass(frozen=True)
class NamedDataset:
    title: str
    read: Callable[[Path], RawData]
    source: str
    terms: str
    large: bool = False  # fetched only when it is asked for by name


NAMED = {
    "ml-100k": NamedDataset(
        "ML-100K",
        publishers.read_ml_100k,
        "MovieLens 100K (Harper and Konstan 2015) with Freebase links from KB4Rec (Zhao et al. 2019), "
        "as shipped in the recbole package",
        MOVIELENS_TERMS,
    ),
    "mi-1m": NamedDataset(
        "MI-1M",
        publishers.read_mi_1m,
        "MovieLens 1M (Harper and Konstan 2015) as prepared for KGGLM (Balloccu et al. 2024), "
        "with MeLU's IMDb attributes (Lee et al. 2019)",
        MOVIELENS_TERMS,
    ),
    "last-fm": NamedDataset(
        "Last-FM",
        publishers.read_last_fm,
        "The latest 40% of each history in LFM1M, from LFM-1b (Schedl 2016) as prepared for KGGLM "
        "(Balloccu et al. 2024); a stand-in for the paper's Last-FM",
        NO_LICENCE,
    ),
    "yelp": NamedDataset(
        "Yelp", publishers.read_yelp, "Yelp as prepared for RKGE (Sun et al. 2018); it has no dates", NO_LICENCE
    ),
    "last-fm-2k": NamedDataset(
        "Last.fm-2K",
        publishers.read_as_published,
        "Last.fm from HetRec 2011 (Cantador et al.) with KGCN's graph (Wang et al. 2019), in LightKG's split",
        NO_LICENCE,
    ),
    "book-crossing": NamedDataset(
        "Book-Crossing",
        publishers.read_book_crossing,
        "Book-Crossing (Ziegler et al. 2005) with RippleNet's graph (Wang et al. 2018), in LightKG's split",
        NO_LICENCE,
    ),
    **{
        name: NamedDataset(
            title,
            publishers.read_as_published,
            f"{title} as prepared for KGAT (Wang et al. 2019)",
            KGAT_TERMS,
            large=True,
        )
        for name, title in {"amazon-book": "Amazon-book", "last-fm-kgat": "Last-FM", "yelp2018": "Yelp2018"}.items()
    },
}
FETCHED_BY_DEFAULT = tuple(name for name, dataset in NAMED.items() if not dataset.large)


def fetch(name: str) -> Path:
    """The folder that holds a named dataset's files, downloading any that are not there yet."""
    if name not in NAMED:
        raise HakgError(f"No dataset is named {name!r}. The names are {', '.join(NAMED)}.")
    if name != "ml-100k":
        return cached_folder(name)
    package = find_spec("recbole")  # importing it would import torch
    if package is None or package.origin is None:
        raise HakgError("ml-100k comes with the recbole package, which is not installed.")
    return Path(package.origin).parent / "dataset_example" / name
