"""A batch's paths as a tree of shared prefixes, so that a recurrent network reads each prefix once."""

from typing import NamedTuple

import numpy as np

from hakg.data.graph import Graph
from hakg.support.arrays import Ints


class Level(NamedTuple):
    """The distinct prefixes of one length. Those that go on come first, and those that end here after them."""

    entities: Ints  # with `relations`, the level's distinct inputs
    relations: Ints  # to the next entity; graph.n_relations marks the end
    inputs: Ints  # prefix -> its last input
    parents: Ints  # prefix -> its place in the level before
    going_on: int


class PrefixTree(NamedTuple):
    levels: list[Level]
    ends: Ints  # pairs x paths -> place among all levels' ended prefixes, or -1 where there is no path


def prefix_tree(graph: Graph, users: Ints, paths: Ints) -> PrefixTree:
    links = np.pad(paths.reshape(-1, paths.shape[2]), ((0, 0), (0, 1)), constant_values=-1)
    ends, levels, ended = np.full(len(links), -1), list[Level](), 0
    live = np.flatnonzero(links[:, 0] >= 0)
    entities, parents = users[live // paths.shape[1]].astype(np.int64), np.zeros(len(live), np.int64)
    while len(live):
        link = links[:, len(levels)][live]
        relations = np.where(link >= 0, graph.relations[link], graph.n_relations).astype(np.int64)
        steps, inputs = np.unique(relations * graph.n_nodes + entities, return_inverse=True)
        width = len(links)
        keys, prefixes = np.unique(inputs * width + parents, return_inverse=True)  # the end mark sorts last
        going_on = int(np.searchsorted(steps[keys // width], graph.n_relations * graph.n_nodes))
        levels.append(Level(steps % graph.n_nodes, steps // graph.n_nodes, keys // width, keys % width, going_on))
        ends[live[link < 0]] = ended + prefixes[link < 0] - going_on
        ended += len(keys) - going_on
        live, parents, entities = live[link >= 0], prefixes[link >= 0], graph.tails[link[link >= 0]].astype(np.int64)
    return PrefixTree(levels, ends.reshape(paths.shape[:2]))
