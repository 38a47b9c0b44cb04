import tracemalloc

import numpy as np
import pytest

from baselines._mcrec_instances import InstanceFinder
from baselines.fmg import count_matrices
from baselines.han import sample_neighbours
from hakg.data.dataset import ITEM, USER, Knowledge
from hakg.data.graph import joint_graph
from hakg.paths.metapaths import best_covered_types, user_item_metapaths
from hakg.support.arrays import binary_matrix


def instances(graph, metapath, start):
    """Every simple instance from one node."""
    found = [(start,)]
    for kind in metapath[1:]:
        found = [
            (*path, node)
            for path in found
            for node in set(graph.tails[graph.heads == path[-1]].tolist())
            if graph.node_types[node] == kind and node not in path
        ]
    return found


def test_metapaths_follow_the_schema(random_train, planted):
    graph = random_train(0).graph
    assert set(user_item_metapaths(graph, 5)) == {(0, 1, 0, 1), (0, 1, 2, 1), (0, 1, 3, 1), (0, 0, 1), (0, 1, 1)}
    assert user_item_metapaths(joint_graph(planted.train, planted.dataset.knowledge), 5) == [(0, 1, 0, 1), (0, 1, 2, 1)]


def test_an_attribute_of_one_item_covers_nothing():
    triples = np.array([(1, 0, 4), (2, 0, 5), (3, 0, 6), (1, 1, 7), (2, 1, 7)]).T
    knowledge = Knowledge(*triples, ("a", "b"), np.array([0, 1, 1, 1, 2, 2, 2, 3]), ("user", "item", "own", "shared"))
    assert best_covered_types(joint_graph(binary_matrix([0], [0], (1, 3)), knowledge), 2) == [3]


@pytest.mark.parametrize("seed", range(4))
def test_counts_match_brute_force(random_train, seed):
    graph = random_train(seed).graph
    metapaths = user_item_metapaths(graph, 2)
    expected = np.zeros((len(metapaths) + 1, graph.n_users, graph.n_items))
    for user in range(graph.n_users):
        paths = [instances(graph, metapath, user) for metapath in metapaths]
        both = [left for left in paths[1] for right in paths[2] if (left[1], left[3]) == (right[1], right[3])]
        for k, own in enumerate([*paths, both]):
            np.add.at(expected[k, user], [path[-1] - graph.item_offset for path in own], 1)
    np.testing.assert_array_equal([each.toarray() for each in count_matrices(graph, 2, 500)], expected)
    largest = np.array([each.toarray() for each in count_matrices(graph, 2, 3)])
    assert ((largest > 0).sum(2) <= 3).all() and (largest[largest > 0] == expected[largest > 0]).all()
    np.testing.assert_array_equal(np.sort(largest)[..., -3:], np.sort(expected)[..., -3:])


@pytest.mark.parametrize("seed", range(4))
def test_the_best_instances_match_brute_force(random_train, seed):
    train = random_train(seed)
    graph, metapaths = train.graph, user_item_metapaths(train.graph, 2)
    factors = np.random.default_rng(seed).standard_normal((graph.n_nodes, 4), np.float32)
    unit = factors / np.linalg.norm(factors, axis=1, keepdims=True)
    users, items = np.divmod(np.arange(graph.n_users * graph.n_items), graph.n_items)
    hidden = (items + 1) % graph.n_items
    found = InstanceFinder(graph, metapaths, factors, 3).find(users, items, hidden)
    for pair, (user, item, other) in enumerate(
        zip(users, items + graph.item_offset, hidden + graph.item_offset, strict=True)
    ):
        for k, metapath in enumerate(metapaths):
            allowed = [path for path in instances(graph, metapath, user) if path[-1] == item and path[1] != other]
            allowed.sort(key=lambda path: -(unit[list(path[1:])] * unit[list(path[:-1])]).sum())
            assert [tuple(each) for each in found[pair, k] if each[0] >= 0] == [path[-3:-1] for path in allowed[:3]]


def test_a_node_with_few_neighbours_keeps_them_all(random_train):
    graph = random_train(0).graph
    found = sample_neighbours(graph, (ITEM, USER, ITEM), 64, np.random.default_rng(0))
    for item, row in enumerate(found):
        expected = {
            path[-1] - graph.item_offset for path in instances(graph, (ITEM, USER, ITEM), graph.item_offset + item)
        }
        assert row[0] == item and sorted(row[1:][row[1:] >= 0]) == sorted(expected)


def test_a_hub_of_10_000_links_takes_bounded_memory():
    """All pairs of its items would be 400 MB."""
    n_users, n_items = 50, 10_000
    types = np.repeat([0, 1, 2], [n_users, n_items, 1])
    hub = n_users + np.arange(n_items), np.zeros(n_items, int), np.full(n_items, n_users + n_items)
    matrix = binary_matrix(np.arange(n_items) % n_users, np.arange(n_items), (n_users, n_items))
    graph, rng = (
        joint_graph(matrix, Knowledge(*hub, ("genre",), types, ("user", "item", "genre"))),
        np.random.default_rng(0),
    )
    tracemalloc.start()
    counts = list(count_matrices(graph, 1, 500))
    neighbours = sample_neighbours(graph, (ITEM, 2, ITEM), 16, rng)
    finder = InstanceFinder(graph, [(0, 1, 2, 1)], rng.standard_normal((len(types), 4), np.float32), 5)
    found = finder.find(np.zeros(n_items, int), np.arange(n_items), np.arange(n_items))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts[1].nnz == 500 * n_users and (neighbours >= 0).all() and (found >= 0).all()
    assert peak < 150e6
