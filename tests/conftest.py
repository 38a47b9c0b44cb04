from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from hakg import Dataset, Train, make_split
from hakg.data.dataset import Knowledge
from hakg.data.planted import communities
from hakg.support.threads import use_threads

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def one_thread():
    use_threads(1)


@pytest.fixture(scope="session")
def planted():
    return make_split(communities())


@pytest.fixture
def shared_data(monkeypatch):
    if not SHARED.is_dir():
        pytest.skip("needs the third-party data in ../shared/data, which may not be redistributed")
    monkeypatch.setenv("HAKG_DATA", str(SHARED))
    monkeypatch.setattr("hakg.data.reading.download._download", lambda remote, path: "tests do not download")
    return SHARED


def _random_dataset(seed, n_users=7, n_items=9, n_attributes=4, density=0.45, triples=26):
    """Small, with two attribute types, parallel links, friendships and item-to-item links."""
    rng = np.random.default_rng(seed)
    users, items = np.nonzero(rng.random((n_users, n_items)) < density)
    first_attribute = n_users + n_items
    rows = [
        (n_users + rng.integers(n_items), rng.integers(2), first_attribute + rng.integers(n_attributes))
        for _ in range(triples)
    ]
    rows += [(0, 2, 1), (1, 2, 3), (n_users, 3, n_users + 2), (n_users + 1, 3, n_users + 4)]
    types = np.concatenate([np.repeat([0, 1], [n_users, n_items]), 2 + np.arange(n_attributes) % 2])
    knowledge = Knowledge(*np.unique(rows, axis=0).T, ("a", "b", "friend", "sequel"), types, ("user", "item", "x", "y"))
    ids = [np.array([f"{k:05}" for k in range(count)], object) for count in (n_users, n_items)]
    return Dataset("random", *ids, users, items, rng.integers(5, size=len(users)), knowledge)


@pytest.fixture(scope="session")
def random_dataset():
    return _random_dataset


@pytest.fixture(scope="session")
def random_train():
    """A Train over all of a random dataset's interactions."""

    def build(seed, **sizes):
        dataset = _random_dataset(seed, **sizes)
        split = make_split(dataset)
        return Train(split.seen["test"], dataset.knowledge, lambda score, users=None: 0.0)

    return build


@pytest.fixture(scope="session")
def assert_same_gradients():
    """Two scalars agree, and so do their gradients for every given tensor."""
    import torch

    def check(ours, theirs, tensors, tolerance=1e-4):
        tensors = list(tensors)
        torch.testing.assert_close(ours.sum(), theirs.sum(), rtol=tolerance, atol=tolerance / 10)
        sides = [torch.autograd.grad(each.sum(), tensors, materialize_grads=True) for each in (ours, theirs)]
        assert any(gradient.abs().max() > 1e-4 for gradient in sides[1])
        for left, right in zip(*sides, strict=True):
            torch.testing.assert_close(left, right, rtol=tolerance, atol=tolerance * right.abs().max().item() + 1e-6)

    return check
