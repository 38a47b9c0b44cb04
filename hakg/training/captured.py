"""A training step as a CUDA graph. A step is hundreds of small kernels, and launching them is most of its time."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

WARM_UP = 2  # ordinary steps before a capture, which fill caches and the optimiser's state


class CapturedSteps:
    """One graph for each shape of batch. The step must not wait for the GPU, or branch on a batch's values."""

    def __init__(self, step: Callable[[Any], Tensor], device: str) -> None:
        self._step, self._stream = step, torch.cuda.Stream(device)
        self._seen, self._pool = Counter[tuple](), torch.cuda.graph_pool_handle()
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, Any, Tensor]] = {}

    def __call__(self, batch: Any) -> Tensor:
        """The loss, which the next call overwrites."""
        shapes = tuple(each.shape for each in _tensors(batch))
        self._seen[shapes] += 1
        with torch.cuda.device(self._stream.device):
            if self._seen[shapes] <= WARM_UP:
                return self._warm_up(batch)
            if shapes not in self._graphs:
                graph, held = torch.cuda.CUDAGraph(), tree_map_only(Tensor, torch.clone, batch)
                # Another thread is preparing the next batch meanwhile.
                with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                    self._graphs[shapes] = graph, held, self._step(held)
            graph, held, loss = self._graphs[shapes]
            for place, values in zip(_tensors(held), _tensors(batch), strict=True):
                place.copy_(values)
            graph.replay()
            return loss

    def _warm_up(self, batch: Any) -> Tensor:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            loss = self._step(batch)
        torch.cuda.synchronize()
        return loss


def _tensors(batch: Any) -> list[Tensor]:
    return [each for each in tree_leaves(batch) if isinstance(each, Tensor)]
