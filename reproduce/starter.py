"""A working adapter for `make new-baseline` to start from."""

import re
from pathlib import Path

from hakg.support.errors import HakgError
from reproduce.lineup import GROUPS

_TEMPLATE = '''"""{title}: say here which paper it is from, and where it departs from it."""

from pydantic import Field
from torch import Tensor, nn

import hakg


class Network(nn.Module):
    def __init__(self, n_users: int, n_items: int, size: int) -> None:
        super().__init__()
        self.users, self.items = nn.Embedding(n_users, size), nn.Embedding(n_items, size)
        for table in (self.users, self.items):
            nn.init.normal_(table.weight, std=0.05)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return (self.users(users) * self.items(items)).sum(1)


class Model(hakg.TorchRecommender):
    name = "{name}"
    label = "{title}"
    grid = {{"learning_rate": hakg.Range(0.001, 0.02, log=True), "l2": [0.0, 1e-6, 1e-5, 1e-4]}}
    sweeps = {{"size": {{"size": [16, 32, 64]}}}}

    class Settings(hakg.TrainingSettings):
        size: int = Field(32, ge=1)
        learning_rate: float = Field(0.005, gt=0)

    settings: Settings

    def build(self, train: hakg.Train) -> nn.Module:
        n_users, n_items = train.matrix.shape
        return Network(n_users, n_items, self.settings.size)
'''


def write_starter(wanted: str, folder: Path) -> Path:
    name = wanted.lower()
    if name in ("hakg", "bridge", *GROUPS):
        raise HakgError(f"{wanted!r} cannot be the name, as the harness uses it.")
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,59}", name):
        raise HakgError(
            f"{wanted!r} cannot be the name. Use letters, digits, - and _, starting with a letter, as in NAME=mine."
        )
    file = folder / f"{name.replace('-', '_')}.py"
    if file.exists():
        raise HakgError(f"{file} is already there.")
    file.write_text(_TEMPLATE.format(name=name, title=wanted), "utf-8")
    return file
