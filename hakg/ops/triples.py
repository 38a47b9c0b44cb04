"""Messages along triples, each multiplied element-wise by its relation's vector, with no table of messages.

Both operations and all their gradients are derivatives of one sum over triples, of weight x head * relation * tail.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hakg.ops.graph_ops import as_arrays
from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel


class Triples(NamedTuple):
    """Weights and dot products have a column for each attention head, which covers an equal part of the width."""

    heads: Tensor
    relations: Tensor
    tails: Tensor

    def select(self, rows: Tensor) -> "Triples":
        return Triples(*(column.index_select(0, rows) for column in self))

    def weighted_sum(self, states: Tensor, relations: Tensor, weights: Tensor) -> Tensor:
        """For each node, the sum of weight x relation * tail over the triples that it heads."""
        if states.is_cpu:
            return _Sum.apply(relations, states, weights, self)
        messages = relations.index_select(0, self.relations) * states.index_select(0, self.tails)
        weighted = messages.unflatten(1, (weights.shape[1], -1)) * weights[:, :, None]
        return torch.zeros_like(states).index_add_(0, self.heads, weighted.flatten(1))

    def dots(self, states: Tensor, relations: Tensor, parts: int = 1) -> Tensor:
        """For each triple, the sum of head * relation * tail over each part of the width."""
        if states.is_cpu:
            return _Dots.apply(states, relations, states, parts, self)
        head, relation, tail = (
            table.index_select(0, rows) for table, rows in zip((states, relations, states), self, strict=True)
        )
        return (head * relation * tail).unflatten(1, (parts, -1)).sum(2)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, relations: Tensor, states: Tensor, weights: Tensor, triples: Triples) -> Tensor:
        ctx.triples = triples
        ctx.save_for_backward(relations, states, weights)
        return _derivative(0, (states, relations, states), triples, weights)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        relations, states, weights = ctx.saved_tensors
        tables = grad, relations, states
        by_weights = _dots(tables, ctx.triples, weights.shape[1]) if ctx.needs_input_grad[2] else None
        return *(_derivative(side, tables, ctx.triples, weights) for side in (1, 2)), by_weights, None


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, heads: Tensor, relations: Tensor, tails: Tensor, parts: int, triples: Triples) -> Tensor:
        ctx.triples = triples
        ctx.save_for_backward(heads, relations, tails)
        return _dots((heads, relations, tails), triples, parts)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *(_derivative(side, ctx.saved_tensors, ctx.triples, grad) for side in range(3)), None, None


def _derivative(side: int, tables: Any, triples: Triples, weights: Tensor) -> Tensor:
    """With respect to the table of the heads (0), the relations (1) or the tails (2)."""
    result = tables[side].new_zeros(tables[side].shape)
    others = (each for k in range(3) if k != side for each in (tables[k], triples[k]))
    _add_products(*as_arrays(result, triples[side], *others, weights))
    return result


def _dots(tables: Any, triples: Triples, parts: int) -> Tensor:
    pairs = (each for pair in zip(tables, triples, strict=True) for each in pair)
    return torch.from_numpy(_sum_products(*as_arrays(*pairs), parts))


@kernel(nogil=True, fastmath={"contract"})
def _add_products(out: Floats, rows: Ints, a: Floats, a_rows: Ints, b: Floats, b_rows: Ints, weights: Floats) -> None:
    width = np.uint64(out.shape[1] // weights.shape[1])
    for k in range(len(rows)):
        row, i, j = np.uint64(rows[k]), np.uint64(a_rows[k]), np.uint64(b_rows[k])
        for part in range(weights.shape[1]):
            weight, first = weights[k, part], np.uint64(part) * width
            for column in range(first, first + width):
                out[row, column] += weight * a[i, column] * b[j, column]


@kernel(nogil=True, fastmath={"reassoc", "contract"})
def _sum_products(a: Floats, a_rows: Ints, b: Floats, b_rows: Ints, c: Floats, c_rows: Ints, parts: int) -> Floats:
    sums, width = np.empty((len(a_rows), parts), a.dtype), np.uint64(a.shape[1] // parts)
    for k in range(len(sums)):
        h, i, j = np.uint64(a_rows[k]), np.uint64(b_rows[k]), np.uint64(c_rows[k])
        for part in range(parts):
            total, first = np.float32(0), np.uint64(part) * width
            for column in range(first, first + width):
                total += a[h, column] * b[i, column] * c[j, column]
            sums[k, part] = total
    return sums
