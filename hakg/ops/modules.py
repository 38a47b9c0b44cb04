"""Small torch pieces that several models share."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with a ReLU between them and none after the last."""
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def xavier(network: nn.Module) -> None:
    for parameter in network.parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)
        else:
            nn.init.zeros_(parameter)


class Dropout(nn.Module):
    """nn.Dropout with 16 random bits an element, which is several times faster on the CPU."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.dropped = min(round(share * 2**16), 2**16 - 1)

    @property
    def threshold(self) -> int:
        """An element is kept if its draw is at least this."""
        return self.dropped * self.training - 2**15

    @property
    def scale(self) -> float:
        return 2**16 / (2**15 - self.threshold)

    def draws(self, *shape: int, device: torch.device) -> Tensor:
        words = torch.empty(-(-math.prod(shape) // 4), dtype=torch.int64, device=device)
        filled = words.random_(-(2**63), None) if self.scale > 1 else words.zero_()
        return filled.view(torch.int16)[: math.prod(shape)].view(shape)

    def forward(self, values: Tensor) -> Tensor:
        if self.scale == 1:
            return values
        draws = self.draws(*values.shape, device=values.device).to(values.dtype)
        return values * draws.ge_(self.threshold).mul_(self.scale)
