"""What RecBole's classes need in order to run on today's libraries, and to be right."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch
from recbole.model import general_recommender, knowledge_aware_recommender
from scipy import sparse
from torch import Tensor


class _KGAT(knowledge_aware_recommender.KGAT):
    """RecBole's takes its first weights from DGL, with arguments that DGL has dropped."""

    def __init__(self, config: Any, dataset: Any) -> None:
        with patch.object(dataset, "_create_ckg_graph", lambda *_: None, create=True):
            super().__init__(config, dataset)

    def init_graph(self) -> Tensor:
        """A node takes the mean of its neighbours under each relation."""
        bundles = self.all_hs * self.n_relations + self.all_rs
        _, bundle, sizes = bundles.unique(return_inverse=True, return_counts=True)
        links = torch.stack([self.all_hs, self.all_ts])
        return torch.sparse_coo_tensor(links, 1 / sizes[bundle], self.matrix_size, check_invariants=False)


class _KGNNLS(knowledge_aware_recommender.KGNNLS):
    def get_interaction_table(self, user_id: Tensor, item_id: Tensor, y: Tensor) -> tuple[dict[int, float], int]:
        """RecBole's keys overflow 32 bits on large data, which loses the labels."""
        offset = self.n_entities + 1
        return dict(zip((user_id * offset + item_id).tolist(), y.tolist(), strict=True)), offset


class _Pop(general_recommender.Pop):
    def calculate_loss(self, interaction: Any) -> Tensor:
        """RecBole's counts the drawn negatives too, and an item at most once a batch."""
        self.item_cnt.index_add_(0, interaction[self.ITEM_ID], interaction["label"].long()[:, None])
        self.max_cnt = self.item_cnt.max()
        return self.fake_loss * 0


def mended(model: type) -> type:
    """The class with our mend just above RecBole's, so that a subclass's own methods still win."""
    for mend in (_KGAT, _KGNNLS, _Pop):
        if issubclass(model, mend.__bases__):
            return type(model.__name__, (mend,) if model in mend.__bases__ else (model, mend), {})
    return model


def _scatter_mean(src: Tensor, index: Tensor, dim: int, dim_size: int) -> Tensor:
    src = src.movedim(dim, -1)
    counts = torch.bincount(index, minlength=dim_size).clamp_min(1)
    sums = src.new_zeros(dim_size, *src.shape[:-1]).index_add_(0, index, src.movedim(-1, 0))
    return (sums.movedim(0, -1) / counts).movedim(-1, dim)


def _scatter_softmax(src: Tensor, index: Tensor, dim: int) -> Tensor:
    src = src.movedim(dim, 0)
    blank = src.new_zeros(int(index.max()) + 1 if len(index) else 0, *src.shape[1:])
    places = index.expand(*src.shape[1:], -1).movedim(-1, 0)
    weights = (src - blank.scatter_reduce(0, places, src.detach(), "amax", include_self=False)[index]).exp()
    return (weights / blank.index_add(0, index, weights).index_select(0, index)).movedim(0, dim)


_SCATTER = ModuleType("torch_scatter")
vars(_SCATTER).update(scatter_mean=_scatter_mean, scatter_softmax=_scatter_softmax)
_HAS_SCATTER = "torch_scatter" in sys.modules or find_spec("torch_scatter") is not None


@contextmanager
def old_libraries() -> Iterator[None]:
    """SciPy's removed `dok_matrix._update` and two functions of `torch_scatter`, while RecBole's code runs."""
    lends = not _HAS_SCATTER and "torch_scatter" not in sys.modules
    if lends:
        sys.modules["torch_scatter"] = _SCATTER
    try:
        with patch.object(sparse.dok_matrix, "_update", lambda self, data: self._dict.update(data), create=True):
            yield
    finally:
        if lends:
            del sys.modules["torch_scatter"]
