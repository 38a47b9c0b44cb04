"""RecBole's classes keep counters and tables in plain attributes, which `state_dict` would leave out."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_PREFIX = "attribute:"


def checkpoint_attributes(network: nn.Module) -> None:
    """From now on, `state_dict` also holds each number, array and dense tensor that training has changed."""
    first = {name: (value, _mark(value)) for name, value in vars(network).items() if value is None or _is_plain(value)}

    def save(module: nn.Module, state: dict[str, Tensor], *_: Any) -> None:
        for name, (_value, mark) in first.items():
            if _is_plain(value := getattr(module, name, None)) and _mark(value) != mark:
                state[_PREFIX + name] = value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))

    def load(module: nn.Module, state: dict[str, Tensor], *_: Any) -> None:
        for name, (value, _mark) in first.items():
            if (saved := state.pop(_PREFIX + name, None)) is None:
                if _is_plain(getattr(module, name, None)):
                    setattr(module, name, value)
            elif isinstance(value, np.ndarray):
                setattr(module, name, saved.numpy().copy())
            else:
                setattr(module, name, saved.item() if np.isscalar(value) else saved.to(module.device, copy=True))  # type: ignore[arg-type]

    network.register_state_dict_post_hook(save)
    network.register_load_state_dict_pre_hook(load)


def _is_plain(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.layout == torch.strided
    return type(value) in (int, float) or (isinstance(value, np.ndarray) and value.dtype.kind in "iuf")


def _mark(value: Any) -> Any:
    """Changes when the value does."""
    if isinstance(value, Tensor):
        return id(value), value._version
    return hash(value.tobytes()) if isinstance(value, np.ndarray) else value
