"""TransR's triples and projections, grouped by relation so that no matrix is copied once per triple."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hakg.ops.transfer import on_device
from hakg.protocol.negatives import independent_negatives
from hakg.support.arrays import Ints, binary_matrix


class Triples(NamedTuple):
    """Sorted by relation."""

    nodes: Tensor  # triples x (head, tail, corrupted tail)
    relations: Tensor
    counts: list[int]  # by relation


class TripleSampler:
    def __init__(self, heads: Ints, relations: Ints, tails: Ints, n_nodes: int, device: str) -> None:
        self.linked, self.device = binary_matrix(heads, tails, (n_nodes, n_nodes)), device
        corruptible = np.flatnonzero(np.diff(self.linked.indptr)[heads] < n_nodes)
        order = corruptible[np.argsort(relations[corruptible], kind="stable")]
        self.heads, self.relations, self.tails = (
            column[order].astype(np.int64) for column in (heads, relations, tails)
        )

    def __len__(self) -> int:
        return len(self.heads)

    def take(self, rows: Ints, rng: np.random.Generator) -> Triples:
        """These triples, each with a tail that its head is not linked to."""
        rows, linked = np.sort(rows), self.linked
        heads, relations, seed = self.heads[rows], self.relations[rows], rng.integers(2**63, dtype=np.uint64)
        corrupted = independent_negatives(linked.indptr, linked.indices, linked.shape[1], heads, 1, seed)
        nodes = on_device(np.column_stack([heads, self.tails[rows], corrupted]), self.device)
        return Triples(nodes, on_device(relations, self.device), np.bincount(relations).tolist())


def project(vectors: Tensor, matrices: Tensor, counts: list[int]) -> Tensor:
    """Triples x k x size vectors, each times its relation's matrix. `matrices` has one flattened matrix a row."""
    per_triple, size = vectors.shape[1:]
    rows = [count * per_triple for count in counts]
    flat = _Grouped.apply(vectors.reshape(-1, size), matrices.view(len(matrices), size, -1), rows)
    return flat.view(len(vectors), per_triple, -1)


class _Grouped(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, matrices: Tensor, counts: list[int]) -> Tensor:
        ctx.counts = counts
        ctx.save_for_backward(vectors, matrices)
        return _grouped_product(vectors, matrices, counts)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        vectors, matrices = ctx.saved_tensors
        by_matrices = torch.zeros_like(matrices)
        for part, by_part, out in zip(vectors.split(ctx.counts), grad.split(ctx.counts), by_matrices, strict=False):
            if part.shape[0]:
                torch.mm(part.T, by_part, out=out)
        return _grouped_product(grad, matrices.transpose(1, 2), ctx.counts), by_matrices, None


def _grouped_product(vectors: Tensor, matrices: Tensor, counts: list[int]) -> Tensor:
    result = vectors.new_empty(len(vectors), matrices.shape[2])
    for part, matrix, out in zip(vectors.split(counts), matrices, result.split(counts), strict=False):
        if part.shape[0]:
            torch.mm(part, matrix, out=out)
    return result
