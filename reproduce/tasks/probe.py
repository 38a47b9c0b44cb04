"""A second or two of a model's work, from which `hakg plan` estimates the whole."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from hakg.data.dataset import ITEM, Knowledge
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Epoch, Train
from hakg.protocol.settings import Scoring
from hakg.support.threads import dedicate_process, use_threads
from reproduce.adapter_files import load_class

_STEPS, _SMALL_BATCH, _LONGEST_SET_UP = 5, 96, 3.0


def probe(model: Any, split: Split, scoring: Scoring, device: str) -> dict[str, float]:
    """Seconds for the set-up, for what every epoch does once, for a pair in training and for one that is scored."""
    users = len(split.evaluated_users(scoring.part, scoring.users))
    per_user = split.dataset.n_items if scoring.ranking == "full" else split.settings.negatives + 1
    counts: dict[str, float] = {
        "scored": users * per_user,
        "validation_users": len(split.evaluated_users("validation")),
    }
    loop, train, setup = _set_up(model, split, device)
    (n_users, n_items), settings, rng = train.matrix.shape, model.settings, np.random.default_rng(0)
    if loop is None:
        sample, shrunk = min(n_users, 200), split.dataset.n_items / n_items
        pairs = np.repeat(np.arange(sample), min(per_user, n_items))
        scored = _seconds(model.score, pairs, rng.integers(n_items, size=len(pairs)))
        return counts | {"setup": setup, "scoring": scored * shrunk / (sample * per_user)}
    if hasattr(model, "find_paths"):  # an item's tables serve all its pairs, so a few steps get as few items
        whole = train.matrix.nnz * (1 + settings.negatives) / settings.batch_size
        count = max(16, int(n_items * _STEPS / min(whole, settings.epoch_steps or whole)))
        loop.train = replace(loop.train, warm_items=np.sort(rng.permutation(np.unique(train.matrix.indices))[:count]))
    _epoch(loop, 1)  # compiles the kernels
    first, last = _epoch(loop, 1), _epoch(loop, _STEPS)
    counts["pairs_a_batch"] = first.pairs / settings.batch_size  # over one under a ranking loss
    counts["rows_an_interaction"] = split.dataset.n_users / len(split.dataset.users) * (model.objective == "rows")
    training = max(0.0, last.seconds["training"] - first.seconds["training"]) / max(1, last.pairs - first.pairs)
    training += last.seconds["sampling"] / last.pairs * hasattr(model, "find_paths")

    # Work done once for an item is shared by its pairs, so the sample has as many pairs an item as the real thing.
    size = 2 * model.scoring_batch
    items = rng.choice(rng.permutation(n_items)[: max(1, n_items * size // (users * per_user))], size)
    scored = _seconds(model.score, rng.integers(n_users, size=size), items) / size
    return counts | {
        "setup": setup,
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
        loop = _fitted(adapter(**settings | {"batch_size": _SMALL_BATCH, "warm_start": False}), _share(split, 1, "cpu"))
        costs.append(min(epoch.seconds["training"] / epoch.pairs for epoch in (_epoch(loop, 1) for _ in range(2))))
    return costs


def _set_up(model: Any, split: Split, device: str) -> tuple[Any, Train, float]:
    """On ever more of the users and items. If the whole would take long, its time is extrapolated from the last two."""
    spent: list[float] = []
    for share in (1 / 8, 1 / 8, 1 / 4, 1 / 2, 1) if split.train.nnz > 100_000 else (1,):  # the first compiles
        train, start = _share(split, share, device), perf_counter()
        loop = _fitted(model, train)
        spent.append(perf_counter() - start)
        growth = float(np.clip(spent[-1] / spent[-2], 2, 8)) if len(spent) > 2 else 0
        if spent[-1] * growth > _LONGEST_SET_UP:
            return loop, train, spent[-1] * growth ** -np.log2(share)
    return loop, train, spent[-1]


def _fitted(model: Any, train: Train) -> Any:
    """The model's loop, ready for its first epoch. A model without one is fitted whole."""
    if not model.on_shared_loop:
        return model.fit(train)
    from hakg.training.loop import Loop

    return Loop(model, train)


def _share(split: Split, share: float, device: str) -> Train:
    """Of the users and of the items."""
    graph, (n_users, n_items) = split.dataset.knowledge, split.train.shape
    kept = (np.random.default_rng(0).random(len(graph.node_types)) < share) | (graph.node_types > ITEM)
    links, numbers = kept[graph.heads] & kept[graph.tails], np.cumsum(kept) - 1
    triples = numbers[graph.heads[links]], graph.relations[links], numbers[graph.tails[links]]
    ids = None if graph.node_ids is None else graph.node_ids[kept]
    knowledge = Knowledge(*triples, graph.relation_names, graph.node_types[kept], graph.type_names, ids)
    matrix, times = (
        each if each is None else each[kept[:n_users]][:, kept[n_users : n_users + n_items]].sorted_indices()
        for each in (split.train, split.times_of(split.train))
    )
    return Train(matrix, knowledge, lambda score, users=None: 0.0, device=device, times=times)


def _epoch(loop: Any, steps: int) -> Epoch:
    loop.model.settings = loop.model.settings.model_copy(update={"epoch_steps": steps})
    return loop.epoch(1)


def _seconds(work: Any, *arguments: Any) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start
