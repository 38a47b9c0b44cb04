"""HAKG's fused engine against its DGL one, its sampler against blind walks, and KPRN against a packed LSTM."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from baselines.kprn import KPRN
from benchmarks import plain_kprn
from benchmarks.blind_walks import shared_blind_walks
from benchmarks.measure import Row, cpu_settings, in_turns, seconds, set_up
from hakg import HAKG, Batch
from hakg.protocol.candidates import sampled_candidates
from hakg.protocol.evaluation import validator
from hakg.protocol.parts import Split
from hakg.support.arrays import Ints
from hakg.support.threads import in_threads
from hakg.training.loop import Loop

BATCHES = 3
_BLIND_PAIRS, _BLIND_WALKS = 2000, 30_000_000  # about so many pairs, and at most so many walks for each user


def hakg(split: Split) -> Iterator[Row]:
    variants = [("paper sizes, gated", {}, 2.0), ("paper sizes, plain", {"update": "plain"}, 3.0)]
    for name, settings, target in (*variants, ("cpu sizes", cpu_settings("hakg", split), 3.0)):
        loops = [set_up(HAKG(**settings, engine=engine), split) for engine in ("fused", "dgl")]
        sides = [(partial(_step, loop), _batches(loop)) for loop in loops]
        ours, theirs = in_turns(*sides, rounds=2)
        yield Row(f"HAKG step, {name}", ours, "engine=dgl", theirs, target, _matrix_products(loops[0], sides[0][1][0]))
        if name != "paper sizes, plain":
            with torch.no_grad():
                ours, theirs = in_turns(*((loop.model.forward, _batches(loop, *_test_pairs(split))) for loop in loops))
            yield Row(f"HAKG scoring, {name}", ours, "engine=dgl", theirs, 3.0)


def paths(split: Split) -> Iterator[Row]:
    """In an epoch of the `cpu` profile, or on ML-100K of `quick`, and its validation."""
    loop = set_up(HAKG(**cpu_settings("hakg", split)), split)
    model: Any = loop.model
    validate = partial(validator("hakg", split), model.score, model.settings.validation_users)
    loop.step(model.loss(_batches(loop)[0]))  # compiles the kernels
    validate()  # a run draws these paths once
    users, items, _, _ = loop.examples(1)
    group, found = 1 + model.settings.negatives, list[Ints]()
    sampling = seconds(lambda: found.append(model.find_paths(users, items, np.repeat(items[::group], group), 1)))
    model.find_paths = lambda users, *_: found[0][: len(users)]
    rest = seconds(loop.epoch, 1) + seconds(validate)
    yield Row("Paths, as a share of a capped epoch", sampling, "the whole epoch", sampling + rest, most=0.1)

    whole = found[0][:, -1, 0] >= 0  # a blind walk would never give up on the others
    short = 1 - whole.reshape(-1, group).mean(0)
    blind, missing = _blind_seconds(model, users[whole], items[whole])
    remark = f"short of K: {short[0]:.1%} of positives, {short[1:].mean():.1%} of negatives"
    remark += f"; blind walks gave up on {missing:.1%} of the paths" * bool(missing)
    yield Row("Paths for a pair", sampling / len(users), "shared blind walks", blind, 60.0, remark)


def _blind_seconds(model: Any, users: Ints, items: Ints) -> tuple[float, float]:
    """For a pair, over all the pairs of some users. Also the share of paths that they did not find."""
    graph, shape, rng = model.train.graph, (model.settings.paths, model.settings.path_length), np.random.default_rng(0)
    chosen = rng.permutation(np.unique(users))
    chosen = chosen[: max(40, len(chosen) * _BLIND_PAIRS // len(users))]
    wanted, missing = {user: items[users == user] + graph.item_offset for user in chosen}, []

    def walk(user: int) -> None:
        targets = np.unique(wanted[user])
        filled = np.full((len(targets), *shape), -1, np.int32)
        missing.append(shared_blind_walks(graph.indptr, graph.tails, user, targets, filled, _BLIND_WALKS))

    walk(chosen[0])  # compiles it
    pairs = sum(map(len, wanted.values()))
    return seconds(in_threads, walk, chosen) / pairs, sum(missing[1:]) / (pairs * shape[0])


def kprn(split: Split) -> Iterator[Row]:
    loop = set_up(model := KPRN(), split)
    ours = _batches(loop)
    model.collate = lambda users, items, paths: plain_kprn.padded(model.train.graph, users, paths)  # type: ignore[method-assign, assignment, return-value]

    def plain_step(batch: Batch) -> None:
        loop.step(model.loss_of_scores(plain_kprn.logits(model.network, *batch.context)))

    fast, slow = in_turns((partial(_step, loop), ours), (plain_step, _batches(loop)), rounds=1)
    yield Row("KPRN step", fast, "a packed LSTM", slow, 2.0)


def _test_pairs(split: Split) -> tuple[Ints, Ints]:
    """Some test candidates, in the order in which they are scored."""
    candidates = sampled_candidates(split, "test", split.evaluated_users())
    batches = np.array_split(np.argsort(candidates.items, kind="stable"), len(candidates.items) // HAKG.scoring_batch)
    rows = np.concatenate(batches[:: len(batches) // BATCHES][:BATCHES])
    return candidates.users[rows], candidates.items[rows]


def _batches(loop: Loop, *pairs: Ints) -> list[Batch]:
    """Without `pairs`, the first of an epoch."""
    if pairs:
        return list(loop.model.batches(pairs[0], pairs[1], -(-len(pairs[0]) // BATCHES), 0))
    users, items, size, _ = loop.examples(1)
    return list(loop.model.batches(users[: BATCHES * size], items[: BATCHES * size], size, 1))


def _step(loop: Loop, batch: Batch) -> None:
    loop.step(loop.model.loss(batch))


def _matrix_products(loop: Loop, batch: Batch) -> str:
    with FlopCounterMode(display=False, custom_mapping={torch.ops.aten.addmm_: _addmm_flops}) as counter:
        _step(loop, batch)
    with torch.profiler.profile() as profile:
        _step(loop, batch)
    spent = {event.key: event.self_cpu_time_total / 1e6 for event in profile.key_averages()}
    products = sum(spent.get(f"aten::{name}", 0) for name in ("mm", "addmm", "addmm_"))
    square = torch.randn(1024, 1024)
    peak = 2 * 1024**3 / min(seconds(torch.mm, square, square) for _ in range(10))
    rate = counter.get_total_flops() / products
    return (
        f"matrix products: {products / sum(spent.values()):.0%} of it, at {rate / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s"
    )


def _addmm_flops(target: Any, left: Any, right: Any, **_: Any) -> int:
    return 2 * left[0] * left[1] * right[1]
