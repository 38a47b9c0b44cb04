"""A second or two of a model's work, from which `hakg plan` estimates the whole."""

from time import perf_counter
from typing import Any

import numpy as np

from hakg.protocol.evaluation import evaluate
from hakg.protocol.fitting import fit
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Train
from hakg.protocol.settings import Scoring
from hakg.support.threads import dedicate_process, use_threads
from reproduce.adapter_files import load_class

_SECONDS, _SMALL_BATCH = 0.2, 96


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

    loop, batch_size = _loop(model, split, device), model.settings.batch_size
    _epoch(loop, 1)  # compiles the kernels
    first, steps = _epoch(loop, 1), 3
    while (last := _epoch(loop, steps))[1] - first[1] < _SECONDS and last[0].share < 1:
        steps *= 4
    counts["pairs_a_batch"] = first[0].pairs / batch_size  # over one under a ranking loss
    training = max(0.0, last[1] - first[1]) / max(1, last[0].pairs - first[0].pairs)

    # Work done once for an item is shared by its pairs, so the sample has as many pairs an item as the real thing.
    rng, (n_users, n_items) = np.random.default_rng(0), split.train.shape
    size = 2 * model.scoring_batch
    items = rng.choice(rng.permutation(n_items)[: max(1, n_items * size // (users * per_user))], size)
    scored = _seconds(model.score, rng.integers(n_users, size=size), items) / size
    return counts | {"setup": model.log.seconds["setup"], "epoch": first[1], "training": training, "scoring": scored}


def pair_costs(file: str, variants: list[dict[str, Any]], split: Split) -> list[float]:
    """Seconds for a training pair under each of these settings, on small data and one thread."""
    adapter, costs = load_class(file), []
    dedicate_process()
    use_threads(1)
    for settings in variants:
        loop = _loop(adapter(**settings | {"batch_size": _SMALL_BATCH, "warm_start": False}), split, "cpu")
        costs.append(min(spent / epoch.pairs for epoch, spent in (_epoch(loop, 1) for _ in range(2))))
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


def _epoch(loop: Any, steps: int) -> tuple[Any, float]:
    loop.model.settings = loop.model.settings.model_copy(update={"epoch_steps": steps})
    done = loop.epoch(1)
    return done, sum(done.seconds.values())


def _seconds(work: Any, *arguments: Any) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start
