"""The time of a training step on a GPU, for every neural model at its default sizes."""

from collections.abc import Iterator

import torch

from benchmarks.measure import Row, baseline, seconds, set_up
from hakg import HAKG, Batch, HakgError, TorchRecommender
from hakg.protocol.splits import Split

MODELS = ("hakg", "kprn", "mcrec", "rkge", "kgat", "han", "cke", "neumf", "lightgcn", "bprmf")
STEPS = 30


def steps(split: Split) -> Iterator[Row]:
    if not torch.cuda.is_available():
        raise HakgError("torch sees no GPU.")
    for name in MODELS:
        model = set_up(HAKG() if name == "hakg" else baseline(name), split, "cuda")
        users, items, size, _ = model.examples(1)
        batches = list(model.batches(users[: STEPS * size], items[: STEPS * size], size, 1))
        fastest = min(seconds(_train, model, batches) for _ in range(3)) / len(batches)
        remark = f"{torch.cuda.get_device_name()}; {-(-len(users) // size):,} steps an epoch"
        yield Row(f"{type(model).__name__} step on a GPU", fastest, remark=remark)


def _train(model: TorchRecommender, batches: list[Batch]) -> None:
    model.network.train()
    for batch in batches:
        model.step(model.loss(batch))
    torch.cuda.synchronize()
