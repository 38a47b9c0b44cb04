"""The training loop's state on disk: safetensors with JSON metadata, so nothing is ever unpickled."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from hakg.protocol.recommender import FitLog
from hakg.support.atomic import write_atomically

Weights = dict[str, Tensor]
FINISHED, UNFINISHED = "weights.safetensors", "checkpoint.safetensors"


def snapshot(network: torch.nn.Module) -> Weights:
    return {name: value.detach().to("cpu", copy=True).contiguous() for name, value in network.state_dict().items()}


def save_epoch(
    folder: Path, log: FitLog, best: Weights, network: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> None:
    moments = {
        f"{index}/{name}": value.cpu()
        for index, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }
    _write(folder / UNFINISHED, log, best=best, last=snapshot(network), optimiser=moments)


def save_finished(folder: Path, log: FitLog, best: Weights) -> None:
    _write(folder / FINISHED, log, best=best)
    (folder / UNFINISHED).unlink(missing_ok=True)


def resume(folder: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> tuple[FitLog, Weights] | None:
    """The log and best weights so far. After an interruption, the network and optimiser are put back too."""
    saved = _read(folder / FINISHED) or _read(folder / UNFINISHED)
    if saved is None:
        return None
    log, parts = saved
    if "last" in parts:
        network.load_state_dict(parts["last"])
        state: dict[int, Weights] = {}
        for key, value in parts.get("optimiser", {}).items():
            index, name = key.split("/")
            state.setdefault(int(index), {})[name] = value
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return log, parts["best"]


def _write(path: Path, log: FitLog, **parts: Weights) -> None:
    tensors = {f"{part}/{name}": value for part, weights in parts.items() for name, value in weights.items()}
    write_atomically(path, save(tensors, {"log": json.dumps(asdict(log))}))


def _read(path: Path) -> tuple[FitLog, dict[str, Weights]] | None:
    parts: dict[str, Weights] = {}
    try:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118
                part, name = key.split("/", 1)
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
            return FitLog.from_dict(json.loads(file.metadata()["log"])), parts
    except (FileNotFoundError, SafetensorError):  # a file cut short by a copy costs only the training
        return None
