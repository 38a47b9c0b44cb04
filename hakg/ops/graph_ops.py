"""The graph operations that models are written on: a softmax and a weighted sum over each target's links.

On the CPU the softmax is a compiled kernel, and the sum is torch's `embedding_bag`. On a GPU, small sums take
`index_add` instead.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel

GPU_SMALL_SUM = 2**25  # links x width
GPU_PIECE = 64  # links


class Links:
    """Links from sources to targets, sorted by target: target t has links starts[t] up to starts[t + 1]."""

    def __init__(self, starts: Tensor, sources: Tensor, n_sources: int) -> None:
        self.starts, self.sources, self.n_sources = starts, sources, n_sources
        self.n_targets = len(starts) - 1

    @cached_property
    def targets(self) -> Tensor:
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.sources))

    @cached_property
    def reversed(self) -> tuple["Links", Tensor]:
        """The same links from targets to sources, and where each of them stands among ours."""
        starts, order = group(self.sources, self.n_sources)
        return Links(starts, self.targets.index_select(0, order), self.n_targets), order

    def softmax(self, logits: Tensor) -> Tensor:
        """Links x heads in and out; each target's links sum to one."""
        if logits.is_cpu:
            return _Softmax.apply(logits, self)
        shape = self.n_targets, logits.shape[1]
        index = self.targets[:, None].expand_as(logits)
        peaks = logits.new_full(shape, -torch.inf).scatter_reduce_(0, index, logits.detach(), "amax")
        weights = (logits - peaks.index_select(0, self.targets)).exp()
        return weights / logits.new_zeros(shape).index_add(0, self.targets, weights).index_select(0, self.targets)

    def weighted_sum(self, values: Tensor, weights: Tensor) -> Tensor:
        """Sources x width values and one weight a link in, targets x width out."""
        if values.is_cpu or len(weights) * values.shape[1] > GPU_SMALL_SUM:
            return _WeightedSum.apply(values, weights, self)
        # A row for each link costs a GPU less than the launches that sort the links for the backward pass.
        weighted = values.index_select(0, self.sources) * weights[:, None]
        return values.new_zeros(self.n_targets, values.shape[1]).index_add_(0, self.targets, weighted)

    def sum_forward(self, values: Tensor, weights: Tensor | None) -> Tensor:
        """`weighted_sum` without gradients."""
        if values.is_cpu:
            return self._bag_sums(values, weights)
        by_piece, by_target = self._pieces
        return by_target._bag_sums(by_piece._bag_sums(values, weights), None)

    def sum_backward(self, values: Tensor, weights: Tensor) -> Tensor:
        """The same from targets to sources."""
        links, order = self.reversed
        return links.sum_forward(values, take(weights[:, None], order).view(-1))

    def _bag_sums(self, values: Tensor, weights: Tensor | None) -> Tensor:
        values, weights = values.detach().contiguous(), None if weights is None else weights.detach().contiguous()
        return functional.embedding_bag(
            self.sources, values, self.starts, mode="sum", per_sample_weights=weights, include_last_offset=True
        )

    @cached_property
    def _pieces(self) -> tuple["Links", "Links"]:
        """From sources to short pieces, and from those to targets. A GPU adds a hub's links one after another."""
        regular = torch.arange(0, len(self.sources), GPU_PIECE, device=self.starts.device)
        cuts = torch.cat([self.starts, regular]).sort().values  # dropping the empty pieces would wait for the GPU
        pieces = torch.arange(len(cuts) - 1, device=cuts.device)
        return Links(cuts, self.sources, self.n_sources), Links(
            torch.searchsorted(cuts, self.starts), pieces, len(pieces)
        )


def gather(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], with a backward pass that is faster than indexing's."""
    flat = rows.reshape(-1)  # on a GPU, torch's own backward pass spares `scatter_sum`'s sort
    return (_Gather.apply(table, flat) if table.is_cpu else table.index_select(0, flat)).view(
        *rows.shape, table.shape[1]
    )


def take(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows] without gradients. torch calls memcpy for each row, which is slow for narrow ones."""
    if not table.is_cpu or table.shape[1] > 16:
        return table.detach().index_select(0, rows)
    return torch.from_numpy(table.detach().numpy().take(rows.numpy(), 0))


def distinct(values: Ints, bound: int) -> tuple[Ints, Ints]:
    """np.unique with its inverse, without sorting, for values below a bound."""
    present = np.zeros(bound, bool)
    present[values] = True
    found, places = np.flatnonzero(present), np.empty(bound, np.int64)
    places[found] = np.arange(len(found))
    return found, places.take(values)


def scatter_sum(values: Tensor, rows: Tensor, n_rows: int) -> Tensor:
    """The sum of the values that belong to each row, without gradients."""
    return Links(*group(rows, n_rows), len(rows)).sum_forward(values, None)


def row_dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    """left[left_rows[k]] · right[right_rows[k]] for each k, without gradients."""
    if left.is_cpu:
        return torch.from_numpy(_row_dots(*as_arrays(left, left_rows, right, right_rows)))
    return (left[left_rows] * right[right_rows]).sum(1).detach()


def group(keys: Tensor, n_keys: int) -> tuple[Tensor, Tensor]:
    """A stable sort by key: (where each key starts, the order)."""
    if keys.is_cpu:
        starts, order = _counting_sort(keys.contiguous().numpy(), n_keys)
        return torch.from_numpy(starts), torch.from_numpy(order)
    ordered, places = keys.sort(stable=True)
    return torch.searchsorted(ordered, torch.arange(n_keys + 1, device=keys.device)), places


def as_arrays(*tensors: Tensor) -> list[np.ndarray]:
    """CPU tensors as the arrays that compiled kernels take."""
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weights: Tensor, links: Links) -> Tensor:
        ctx.links = links
        ctx.save_for_backward(values, weights)
        return links.sum_forward(values, weights)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (values, weights), links = ctx.saved_tensors, ctx.links
        by_weights = row_dots(grad, links.targets, values, links.sources) if ctx.needs_input_grad[1] else None
        return links.sum_backward(grad, weights), by_weights, None


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, links: Links) -> Tensor:
        weights = torch.from_numpy(_less_peaks(*as_arrays(logits, links.starts))).exp_()
        _normalise(*as_arrays(weights, links.starts))
        ctx.save_for_backward(weights, links.starts)
        return weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(_softmax_backward(*as_arrays(grad, *ctx.saved_tensors))), None


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor) -> Tensor:
        ctx.rows, ctx.n_rows = rows, len(table)
        return take(table, rows)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return scatter_sum(grad, ctx.rows, ctx.n_rows), None


@kernel(nogil=True)
def _less_peaks(logits: Floats, starts: Ints) -> Floats:
    result = np.empty_like(logits)
    for target in range(len(starts) - 1):
        for head in range(logits.shape[1]):
            own, peak = range(np.uint64(starts[target]), np.uint64(starts[target + 1])), np.float32(-np.inf)
            for link in own:
                peak = max(peak, logits[link, head])
            for link in own:
                result[link, head] = logits[link, head] - peak
    return result


@kernel(nogil=True, error_model="numpy", fastmath={"reassoc", "arcp"})
def _normalise(weights: Floats, starts: Ints) -> None:
    for target in range(len(starts) - 1):
        for head in range(weights.shape[1]):
            own, mass = range(np.uint64(starts[target]), np.uint64(starts[target + 1])), np.float32(0)
            for link in own:
                mass += weights[link, head]
            for link in own:
                weights[link, head] /= mass


@kernel(nogil=True, fastmath={"reassoc", "contract"})
def _softmax_backward(grad: Floats, weights: Floats, starts: Ints) -> Floats:
    result = np.empty_like(grad)
    for target in range(len(starts) - 1):
        for head in range(grad.shape[1]):
            own, mean = range(np.uint64(starts[target]), np.uint64(starts[target + 1])), np.float32(0)
            for link in own:
                mean += grad[link, head] * weights[link, head]
            for link in own:
                result[link, head] = weights[link, head] * (grad[link, head] - mean)
    return result


@kernel(nogil=True)
def _counting_sort(keys: Ints, n_keys: int) -> tuple[Ints, Ints]:
    starts, order = np.zeros(n_keys + 2, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        starts[key + 2] += 1
    for key in range(n_keys):
        starts[key + 2] += starts[key + 1]
    for place, key in enumerate(keys):
        order[starts[key + 1]] = place
        starts[key + 1] += 1
    return starts[:-1], order


@kernel(fastmath={"reassoc", "contract"}, parallel=True)
def _row_dots(left: Floats, left_rows: Ints, right: Floats, right_rows: Ints) -> Floats:
    dots = np.empty(len(left_rows), left.dtype)
    for k in prange(len(dots)):
        a, b, total = left_rows[k], right_rows[k], np.float32(0)
        for column in range(left.shape[1]):
            total += left[a, column] * right[b, column]
        dots[k] = total
    return dots
