"""A second or two of a model's work, from which `hakg plan` estimates the whole."""

from time import perf_counter
from typing import Any

import numpy as np

from hakg.protocol.evaluation import evaluate
from hakg.protocol.fitting import fit
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Train
from hakg.protocol.settings import Scoring

_SECONDS = 0.4


def probe(model: Any, split: Split, scoring: Scoring, device: str) -> dict[str, Any]:
    """Seconds for the set-up, for an epoch with its validation, and for scoring."""
    users = len(split.evaluated_users(scoring.part, scoring.users))
    per_user = split.dataset.n_items if scoring.ranking == "full" else split.settings.negatives + 1
    if not hasattr(model, "extra_losses"):
        fit(model, split, device=device)
        sample = min(users, 200)
        scored = _seconds(evaluate, model, split, scoring.model_copy(update={"users": sample}))
        return {"setup": model.log.seconds["fit"], "epoch": 0.0, "scoring": scored * users / sample}

    settings = model.settings
    from hakg.training.loop import Loop

    loop = Loop(model, Train(split.train, split.dataset.knowledge, lambda score, users=None: 0.0, device=device))

    def epoch(steps: int) -> tuple[float, float]:
        model.settings = settings.model_copy(update={"epoch_steps": steps})
        done = loop.epoch(1)
        return done.share, sum(done.seconds.values())

    epoch(1)  # compiles the kernels
    first_share, first = epoch(1)
    steps = 4
    while (measured := epoch(steps))[1] - first < _SECONDS and measured[0] < 1:
        steps *= 4
    share, seconds = measured
    wanted = min(1.0, (settings.epoch_steps or np.inf) * first_share)
    training = (
        seconds if share == first_share else first + (seconds - first) * (wanted - first_share) / (share - first_share)
    )

    # Work done once for an item is shared by its pairs, so the sample has as many pairs an item as the real thing.
    rng, (n_users, n_items) = np.random.default_rng(0), split.train.shape
    size = 2 * model.scoring_batch
    items = rng.choice(rng.permutation(n_items)[: max(1, n_items * size // (users * per_user))], size)
    per_pair = _seconds(model.score, rng.integers(n_users, size=size), items) / size
    validated = len(split.evaluated_users("validation", settings.validation_users)) * (split.settings.negatives + 1)
    return {
        "setup": model.log.seconds["setup"],
        "epoch": max(training, first) + per_pair * validated,
        "scoring": per_pair * users * per_user,
    }


def _seconds(work: Any, *arguments: Any) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start
