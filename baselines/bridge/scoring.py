"""Scores from a RecBole network that depend on its weights and the pair alone."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import copy
from functools import cache
from inspect import signature
from typing import Any
from unittest.mock import patch

import torch
from recbole.data.interaction import Interaction
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from baselines.bridge.mends import old_libraries

_MEDIANS = {torch.rand: 0.5, torch.rand_like: 0.5, Tensor.uniform_: 0.5, torch.randn: 0.0, torch.randn_like: 0.0}


class Scorer:
    """Serves one state of the weights. What the network caches lands on a shallow copy, and goes with it."""

    def __init__(self, network: Any) -> None:
        self.network = copy(network)
        if not signature(network.forward).parameters:  # it propagates over the whole graph
            self.network.forward = cache(copy(network).forward)

    def pairs(self, users: Tensor, items: Tensor) -> Tensor:
        return self._scores(self.network.predict, user=users, item=items).reshape(len(users))

    def rows(self, users: Tensor, cells: int) -> Tensor:
        """Users x items, about `cells` scores at a time."""
        blocks = users.split(max(1, cells // self.network.n_items))
        return torch.cat([self._scores(self.network.full_sort_predict, user=b).reshape(len(b), -1) for b in blocks])

    def _scores(self, method: Callable[[Any], Tensor], **fields: Tensor) -> Tensor:
        with torch.no_grad(), old_libraries(), ExitStack() as stack, _Steady() as steady:
            for module in self.network.modules():
                if hasattr(module, "edge_sampling"):  # KGIN and MCCLK drop links even when they score
                    stack.enter_context(patch.object(module, "node_dropout_rate", 0.0, create=True))
            return steady.before_sigmoids(method(Interaction(fields))).float()


class _Steady(TorchFunctionMode):
    """Turns off the dropout and noise that several classes leave on, and notes what enters each sigmoid."""

    def __init__(self) -> None:
        super().__init__()
        self.sigmoids: list[tuple[Tensor, Tensor]] = []

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if func is functional.dropout:
            return args[0]
        result = func(*args, **kwargs or {})
        if func in (torch.sigmoid, Tensor.sigmoid):
            self.sigmoids.append((args[0], result))
        return result.fill_(_MEDIANS[func]) if func in _MEDIANS else result

    def before_sigmoids(self, scores: Tensor) -> Tensor:
        """A last sigmoid keeps the order, but rounds the best items into a tie."""
        for logits, squashed in reversed(self.sigmoids):
            if (
                squashed.data_ptr() == scores.data_ptr()
                and not squashed._version
                and squashed.numel() == scores.numel()
            ):
                scores = logits
        return scores
