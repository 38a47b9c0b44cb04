"""Eq. 2's messages and their attention terms, fused into one pass on the CPU."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from hakg.ops.graph_ops import as_arrays, gather, scatter_sum
from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel


def compose(by_sender: Tensor, senders: Tensor, by_kind: Tensor, kinds: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
    """ReLU(by_sender[senders] + by_kind[kinds]), and the dot product of each of its rows with `query`."""
    return (_Fused.apply if query.is_cpu else portable_compose)(by_sender, senders, by_kind, kinds, query)


def portable_compose(
    by_sender: Tensor, senders: Tensor, by_kind: Tensor, kinds: Tensor, query: Tensor
) -> tuple[Tensor, Tensor]:
    sent = (gather(by_sender, senders) + gather(by_kind, kinds)).relu_()
    return sent, sent @ query


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, by_sender: Tensor, senders: Tensor, by_kind: Tensor, kinds: Tensor, query: Tensor
    ) -> tuple[Tensor, Tensor]:
        sent, appeal = query.new_empty(len(senders), len(query)), query.new_empty(len(senders))
        _forward(*as_arrays(by_sender, senders, by_kind, kinds, query, sent, appeal))
        ctx.sizes = len(by_sender), len(by_kind)
        ctx.save_for_backward(senders, kinds, query, sent)
        return sent, appeal

    @staticmethod
    def backward(ctx: Any, by_sent: Tensor, by_appeal: Tensor) -> tuple[Tensor | None, ...]:
        (senders, kinds, query, sent), (n_senders, n_kinds) = ctx.saved_tensors, ctx.sizes
        by_sum = torch.empty_like(sent)
        _backward(*as_arrays(query, sent, by_sent, by_appeal, by_sum))
        return (
            scatter_sum(by_sum, senders, n_senders),
            None,
            scatter_sum(by_sum, kinds, n_kinds),
            None,
            by_appeal @ sent,
        )


@kernel(fastmath={"reassoc", "contract"}, parallel=True)
def _forward(
    by_sender: Floats, senders: Ints, by_kind: Floats, kinds: Ints, query: Floats, sent: Floats, appeal: Floats
) -> None:
    for k in prange(len(senders)):
        sender, kind, total = senders[k], kinds[k], np.float32(0)
        for j in range(len(query)):
            sent[k, j] = value = max(by_sender[sender, j] + by_kind[kind, j], np.float32(0))
            total += value * query[j]
        appeal[k] = total


@kernel(parallel=True)
def _backward(query: Floats, sent: Floats, by_sent: Floats, by_appeal: Floats, by_sum: Floats) -> None:
    for k in prange(len(sent)):
        for j in range(len(query)):
            by_sum[k, j] = (by_sent[k, j] + by_appeal[k] * query[j]) * np.float32(sent[k, j] > 0)
