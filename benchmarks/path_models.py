"""HAKG against plain DGL, its sampler against blind walks, and KPRN against a padded LSTM."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from baselines.kprn import KPRN
from benchmarks import plain_hakg, plain_kprn
from benchmarks.measure import Row, in_turns, seconds, set_up
from hakg import HAKG, Batch, HakgError
from hakg.protocol.candidates import sampled_candidates
from hakg.protocol.parts import Split
from hakg.support.arrays import Ints
from hakg.training.loop import Loop
from hakg.training.path_models import WINDOW_BYTES
from reproduce.profile import load_profile
from reproduce.tasks.subgraph_times import blind_seconds

BATCHES = 3


def hakg(split: Split) -> Iterator[Row]:
    if plain_hakg.dgl is None:
        raise HakgError("The HAKG benchmarks compare with DGL, which needs Python 3.11.")
    quick = load_profile("quick").settings["hakg"]
    variants = [
        ("paper sizes, gated", {}, 2.3),
        ("paper sizes, plain", {"update": "plain"}, 3.5),
        ("quick sizes", quick, 3.0),
    ]
    steps = []
    for name, settings, target in variants:
        loop = set_up(model := HAKG(**settings), split)
        ours, theirs = _batches(loop, partial(plain_hakg.batch_of, model.train.graph))
        plain = partial(plain_hakg.logits, model.network)
        steps.append(_steps(loop, ours, plain, theirs))
        yield Row(
            f"HAKG step, {name}", steps[-1][0], "plain DGL", steps[-1][1], target, _matrix_products(loop, ours[0])
        )
        if not settings:
            ours, theirs = _batches(loop, partial(plain_hakg.batch_of, model.train.graph), *_test_pairs(split))
            with torch.no_grad():
                fast, slow = in_turns((model.forward, ours), (plain, theirs))
            yield Row("HAKG scoring, paper sizes", fast, "plain DGL", slow, 2.0)
    yield from _sampling(set_up(HAKG(), split), *steps[0])


def _sampling(loop: Loop, step: float, plain_step: float) -> Iterator[Row]:
    """For one epoch's pairs, or for as many as are ever held at once."""
    model: Any = loop.model
    settings, graph = model.settings, model.train.graph
    users, items, size, _ = loop.examples(1)
    epoch, held = len(users), WINDOW_BYTES // (4 * settings.paths * settings.path_length) // size * size
    users, items, hidden = users[:held], items[:held], np.repeat(items[:held:2], 2)
    found: list[Ints] = []
    sampling = seconds(lambda: found.append(model.find_paths(users, items, hidden, 1))) / len(users)
    assembly = (
        in_turns((lambda k: model.collate(*(each[k : k + size] for each in (users, items, *found))), [0, size]))[0]
        / size
    )
    reachable = np.flatnonzero(found[0][:, 0, 0] >= 0)[:400]  # a blind walk would never give up on the others
    blind = blind_seconds(graph, users[reachable], items[reachable], settings.paths, settings.path_length).mean()
    ours = epoch * (sampling + assembly + step / size)
    short = (found[0][:, -1, 0] < 0).reshape(-1, 2).mean(0)
    remark = f"{epoch * (sampling + assembly) / ours:.1%} of an epoch"
    remark += f"; short of K: {short[0]:.1%} of positives, {short[1]:.1%} of negatives"
    yield Row("Paths for a pair", sampling, "compiled blind walks", blind, 100.0, remark)

    whole = plain_hakg.dgl.graph((graph.heads.astype(np.int64), graph.tails.astype(np.int64)), num_nodes=graph.n_nodes)

    def plain_subgraph(pair: int) -> Any:
        user, item = int(users[pair]), int(items[pair])
        links = plain_hakg.random_walk_links(
            whole, user, item + graph.item_offset, settings.paths, settings.path_length
        )
        return plain_hakg.subgraph(graph, user, item, links)

    walking = seconds(lambda: plain_hakg.dgl.batch([plain_subgraph(pair) for pair in reachable[:40]])) / 40
    yield Row("HAKG epoch, with paths", ours, "plain DGL with random_walk", epoch * (walking + plain_step / size), 15.0)


def kprn(split: Split) -> Iterator[Row]:
    loop = set_up(model := KPRN(), split)
    ours, theirs = _batches(loop, lambda users, items, paths: plain_kprn.padded(model.train.graph, users, paths))
    fast, slow = _steps(loop, ours, lambda batch: plain_kprn.logits(model.network, *batch), theirs, rounds=1)
    yield Row("KPRN step", fast, "LSTM over padded paths", slow, 2.0)


def _test_pairs(split: Split) -> tuple[Ints, Ints]:
    """Some test candidates, in the order in which they are scored."""
    candidates = sampled_candidates(split, "test", split.evaluated_users())
    batches = np.array_split(np.argsort(candidates.items, kind="stable"), len(candidates.items) // HAKG.scoring_batch)
    rows = np.concatenate(batches[:: len(batches) // BATCHES][:BATCHES])
    return candidates.users[rows], candidates.items[rows]


def _batches(loop: Loop, plain_batch: Any, *pairs: Ints) -> tuple[list[Batch], list[Any]]:
    """The same pairs and paths, prepared both ways. Without `pairs`, the first of an epoch."""
    model: Any = loop.model
    if pairs:
        users, items, hidden = pairs[0], pairs[1], pairs[1]
    else:
        users, items, size, _ = loop.examples(1)
        users, items, group = users[: BATCHES * size], items[: BATCHES * size], 1 + model.settings.negatives
        hidden = np.repeat(items[::group], group)
    paths = model.find_paths(users, items, hidden, 1)
    parts = list(zip(*(np.array_split(each, BATCHES) for each in (users, items, paths)), strict=True))
    ours = [Batch(model.tensor(part[0]), model.tensor(part[1]), model.collate(*part)) for part in parts]
    return ours, [plain_batch(*part) for part in parts]


def _steps(loop: Loop, ours: list[Batch], plain: Any, theirs: list[Any], rounds: int = 2) -> list[float]:
    """Both sides use the same optimiser."""
    fast, slow = (
        lambda batch: loop.step(loop.model.loss(batch)),
        lambda batch: loop.step(loop.model.loss_of_scores(plain(batch))),
    )
    return in_turns((fast, ours), (slow, theirs), rounds=rounds)


def _matrix_products(loop: Loop, batch: Batch) -> str:
    with FlopCounterMode(display=False, custom_mapping={torch.ops.aten.addmm_: _addmm_flops}) as counter:
        loop.step(loop.model.loss(batch))
    with torch.profiler.profile() as profile:
        loop.step(loop.model.loss(batch))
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
