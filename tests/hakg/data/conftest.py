from itertools import count
from pathlib import Path

import pytest

from hakg.data.loading import load_dataset

SHARED = Path(__file__).resolve().parents[4] / "shared" / "data"


@pytest.fixture
def load(tmp_path):
    """Load a new folder made from {file name: text or bytes}, or from the text of interactions.csv and triples.csv."""
    numbers = count()

    def load(files, triples=None):
        if not isinstance(files, dict):
            files = {"interactions.csv": files} | ({} if triples is None else {"triples.csv": triples})
        folder = tmp_path / f"folder{next(numbers)}"
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_dataset(folder)

    return load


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


@pytest.fixture
def shared_data(monkeypatch):
    if not SHARED.is_dir():
        pytest.skip("needs the third-party data in ../shared/data, which may not be redistributed")
    monkeypatch.setenv("HAKG_DATA", str(SHARED))
    monkeypatch.setattr("hakg.data.reading.download._download", lambda remote, path: "tests do not download")
    return SHARED
