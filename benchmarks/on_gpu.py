"""Training on a GPU, with each step replayed as a CUDA graph and with its kernels launched one by one."""

from collections.abc import Iterator
from typing import Any

import torch

from baselines.bprmf import BPRMF
from baselines.kgin import KGIN
from baselines.kgrec import KGRec
from baselines.lightgcn import LightGCN
from baselines.lightkg import LightKG
from baselines.neumf import NeuMF
from benchmarks.measure import Row, in_turns, set_up
from hakg import HAKG, HakgError
from hakg.protocol.parts import Split

STEPS = 40


def steps(split: Split) -> Iterator[Row]:
    """At each model's published sizes, on batches built beforehand."""
    if not torch.cuda.is_available():
        raise HakgError("there is no GPU.")
    for model in (HAKG, BPRMF, NeuMF, LightGCN, KGIN, KGRec, LightKG):
        sides = (_side(model(epoch_steps=STEPS, cuda_graphs=replayed), split) for replayed in (True, False))
        ours, theirs = in_turns(*sides, rounds=5)
        remark = torch.cuda.get_device_name()
        yield Row(f"{model.__name__} step on a GPU", ours / STEPS, "no CUDA graph", theirs / STEPS, 2.0, remark)


def _side(model: Any, split: Split) -> tuple[Any, list[Any]]:
    loop = set_up(model, split, "cuda")
    users, items, size, _ = loop.examples(1)
    batches = list(model.batches(users, items, size, 1))

    def work(_: object) -> None:
        for step in range(STEPS):
            loop.learn(batches[step % len(batches)])
        torch.cuda.synchronize()

    return work, [None]
