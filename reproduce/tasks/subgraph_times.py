"""The time to find paths for every training positive: by our sampler, and extrapolated for the slow ways."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from hakg.data.graph import Graph, joint_graph
from hakg.paths import unguided
from hakg.paths.sampler import PathSampler
from hakg.paths.subgraphs import assemble
from hakg.protocol.parts import Split
from hakg.support.arrays import Floats, Ints
from hakg.support.threads import in_threads, thread_count

SAMPLED_PAIRS = 100
WALK_BUDGET, SEARCH_BUDGET = 20_000_000, 1_000_000  # links followed for one pair
_WINDOW, _BATCH = 500_000, 1024


def subgraph_times(split: Split, paths: int, length: int) -> dict[str, Any]:
    graph = joint_graph(split.train, split.dataset.knowledge)
    items, users = split.train.T.tocsr().nonzero()
    sampler, short = PathSampler(graph, paths, length), 0
    start = perf_counter()
    for first in range(0, len(users), _WINDOW):
        short += _build(sampler, users[first : first + _WINDOW], items[first : first + _WINDOW])
    ours = perf_counter() - start

    chosen = np.random.default_rng(0).integers(len(users), size=SAMPLED_PAIRS)
    pairs = users[chosen], items[chosen]
    nodes = list(zip(pairs[0].tolist(), (pairs[1] + graph.item_offset).tolist(), strict=True))
    links = graph.indptr, graph.tails
    sizes = np.array([unguided.search_size(*links, *pair, length, 5000) for pair in nodes])
    seconds = {"blind walks": blind_seconds(graph, *pairs, paths, length)}
    for name, search in (("BFS", unguided.breadth_first), ("DFS", unguided.depth_first)):
        spent, followed = _timed(lambda *pair: search(*links, *pair, length, SEARCH_BUDGET), nodes)  # noqa: B023
        seconds[name] = np.where(followed < SEARCH_BUDGET, spent, spent * sizes / SEARCH_BUDGET)
    totals = {name: (each * len(users)).tolist() for name, each in seconds.items()}
    return {"pairs": len(users), "short": short, "seconds": ours, "extrapolated": totals}


def blind_seconds(graph: Graph, users: Ints, items: Ints, paths: int, length: int) -> Floats:
    """Each pair's share of the time with all threads at work. A pair that hits the budget is charged no more."""
    nodes = list(zip(users.tolist(), (items + graph.item_offset).tolist(), strict=True))
    links = graph.indptr, graph.tails
    return _timed(lambda *pair: unguided.blind_walks(*links, *pair, paths, length, WALK_BUDGET), nodes)[0]


def _build(sampler: PathSampler, users: Ints, items: Ints) -> int:
    """Sample and assemble; returns how many pairs fell short of their paths."""
    found = sampler.sample(users, items)

    def assemble_batch(first: int) -> None:
        assemble(sampler.graph, *(each[first : first + _BATCH] for each in (users, items, found)))

    in_threads(assemble_batch, range(0, len(users), _BATCH))
    return int((found[:, -1, 0] < 0).sum())


def _timed(search: Callable[..., tuple[int, int]], nodes: list[tuple[int, int]]) -> tuple[Floats, Floats]:
    seconds, followed = np.zeros((2, len(nodes)))
    search(*nodes[0])  # compiles it

    def one(k: int) -> None:
        start = perf_counter()
        followed[k] = search(*nodes[k])[1]
        seconds[k] = (perf_counter() - start) / thread_count()

    in_threads(one, range(len(nodes)))
    return seconds, followed
