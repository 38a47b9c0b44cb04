import io
import zipfile
from itertools import count

import pytest

from hakg.data.loading import load_dataset


@pytest.fixture
def folder_of(tmp_path):
    """A new folder made from {file name: text or bytes}."""
    numbers = count()

    def folder_of(files):
        folder = tmp_path / f"folder{next(numbers)}"
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True, parents=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder

    return folder_of


@pytest.fixture
def load(folder_of):
    """Load a new folder of these files, or of the text of interactions.csv and triples.csv."""

    def load(files, triples=None, **filters):
        if not isinstance(files, dict):
            files = {"interactions.csv": files} | ({} if triples is None else {"triples.csv": triples})
        return load_dataset(folder_of(files), **filters)

    return load


@pytest.fixture
def zipped():
    """The bytes of a zip of {file name: text or bytes}."""

    def zipped(files):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, member in files.items():
                archive.writestr(name, member)
        return content.getvalue()

    return zipped


@pytest.fixture
def links():
    """A dataset's triples by original id, each end with its type."""

    def links(dataset):
        graph = dataset.knowledge
        nodes = [f"{graph.type_names[kind]}:{id_}" for kind, id_ in zip(graph.node_types, graph.node_ids, strict=True)]
        triples = zip(graph.heads, graph.relations, graph.tails, strict=True)
        return [f"{nodes[head]} {graph.relation_names[relation]} {nodes[tail]}" for head, relation, tail in triples]

    return links


@pytest.fixture
def pairs():
    """A dataset's interactions by id, or those in one part of its given split."""

    def pairs(dataset, part=None):
        rows = slice(None) if part is None else dataset.given_split.parts == part
        return list(zip(dataset.user_ids[dataset.users[rows]], dataset.item_ids[dataset.items[rows]], strict=True))

    return pairs


@pytest.fixture
def facts():
    """A dataset's triples as words. An attribute shows as its type and its place among the attributes of that type."""

    def facts(dataset):
        graph = dataset.knowledge
        types = graph.node_types.tolist()
        ids = [*dataset.user_ids, *dataset.item_ids]
        ids += [f"#{node - types.index(types[node])}" for node in range(len(ids), len(types))]
        nodes = [f"{graph.type_names[kind]}:{name}" for kind, name in zip(types, ids, strict=True)]
        triples = zip(graph.heads, graph.relations, graph.tails, strict=True)
        return [f"{nodes[head]} {graph.relation_names[relation]} {nodes[tail]}" for head, relation, tail in triples]

    return facts
