"""A second or two of a model's work, from which `hakg plan` estimates the whole."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from hakg.protocol.evaluation import evaluate
from hakg.protocol.fitting import fit
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Epoch, Train
from hakg.protocol.settings import Scoring
from hakg.support.threads import dedicate_process, use_threads
from reproduce.adapter_files import load_class

_STEPS, _SMALL_BATCH = 5, 96


def probe(model: Any, split: Split, scoring: Scoring, device: str) -> dict[str, float]:
    """Seconds for the set-up, for what every epoch does once, for a pair in training and for one that is scored."""
    users = len(split.evaluated_users(scoring.part, scoring.users))
    per_user = split.dataset.n_items if scoring.ranking == "full" else split.settings.negatives + 1
    counts: dict[str, float] = {
        "scored": users * per_user,
        "validation_users": len(split.evaluated_users("validation")),
    }
    if not hasattr(model, "extra_losses"):
        fit(model, split, device=device)
        sample = min(users, 200)
        scored = _seconds(evaluate, model, split, scoring.model_copy(update={"users": sample}))
        return counts | {"setup": model.log.seconds["fit"], "scoring": scored / (sample * per_user)}

    loop, settings, rng = _loop(model, split, device), model.settings, np.random.default_rng(0)
    n_users, n_items = split.train.shape
    if hasattr(model, "find_paths"):  # an item's tables serve all its pairs, so a few steps get as few items
        whole = split.train.nnz * (1 + settings.negatives) / settings.batch_size
        count = max(16, int(n_items * _STEPS / min(whole, settings.epoch_steps or whole)))
        loop.train = replace(loop.train, warm_items=np.sort(rng.permutation(np.unique(split.train.indices))[:count]))
    _epoch(loop, 1)  # compiles the kernels
    first, last = _epoch(loop, 1), _epoch(loop, _STEPS)
    counts["pairs_a_batch"] = first.pairs / settings.batch_size  # over one under a ranking loss
    training = max(0.0, last.seconds["training"] - first.seconds["training"]) / max(1, last.pairs - first.pairs)
    training += last.seconds["sampling"] / last.pairs * hasattr(model, "find_paths")

    # Work done once for an item is shared by its pairs, so the sample has as many pairs an item as the real thing.
    size = 2 * model.scoring_batch
    items = rng.choice(rng.permutation(n_items)[: max(1, n_items * size // (users * per_user))], size)
    scored = _seconds(model.score, rng.integers(n_users, size=size), items) / size
    return counts | {
        "setup": model.log.seconds["setup"],
        "epoch": first.seconds["training"],
        "training": training,
        "scoring": scored,
    }


def pair_costs(file: str, variants: list[dict[str, Any]], split: Split) -> list[float]:
    """Seconds for a training pair under each of these settings, on small data and one thread."""
    adapter, costs = load_class(file), []
    dedicate_process()
    use_threads(1)
    for settings in variants:
        loop = _loop(adapter(**settings | {"batch_size": _SMALL_BATCH, "warm_start": False}), split, "cpu")
        costs.append(min(epoch.seconds["training"] / epoch.pairs for epoch in (_epoch(loop, 1) for _ in range(2))))
    return costs


def _loop(model: Any, split: Split, device: str) -> Any:
    from hakg.training.loop import Loop

    return Loop(
        model,
        Train(
            split.train,
            split.dataset.knowledge,
            lambda score, users=None: 0.0,
            device=device,
            times=split.times_of(split.train),
        ),
    )


def _epoch(loop: Any, steps: int) -> Epoch:
    loop.model.settings = loop.model.settings.model_copy(update={"epoch_steps": steps})
    return loop.epoch(1)


def _seconds(work: Any, *arguments: Any) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start
