"""The datasets that load by name."""

from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from hakg.data.formats import recbole
from hakg.data.raw import RawData
from hakg.data.text import matches


def read_ml_100k() -> RawData:
    folder = Path(find_spec("recbole").origin).parent / "dataset_example" / "ml-100k"  # type: ignore
    graph = recbole.read_graph(folder / "ml-100k.kg")
    from_films = matches(graph["relation"], r"film\.film\..*")
    set_aside = Counter({"triples of a relation that is another's inverse": int((~from_films).sum())})
    log = recbole.read_log(folder / "ml-100k.inter", set_aside)
    triples = recbole.linked_triples(graph.where(from_films), folder)
    return RawData(log, triples, set_aside=set_aside, shared_attributes_only=True)
