from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cosine

from hakg import Dataset, HakgError, SplitSettings, list_metric, make_split
from hakg.data.dataset import Knowledge
from hakg.data.derived import without_attributes
from hakg.data.planted import communities
from hakg.protocol.parts import Split
from hakg.support.arrays import binary_matrix

LISTS = np.array([[0, 1, 2], [0, 1, 4], [0, 3, -1], [4, -1, -1]])


@pytest.fixture(scope="module")
def small():
    """Four users, and six items that 4, 2, 1, 0, 0 and 0 of them have. The attributes: {a, b}, {a}, {c}, {a, b}."""
    users, items = np.array([0, 1, 2, 3, 0, 1, 0]), np.array([0, 0, 0, 0, 1, 1, 2])
    heads, tails = 4 + np.array([0, 0, 1, 2, 3, 3]), 10 + np.array([0, 1, 0, 2, 0, 1])
    graph = Knowledge(heads, 0 * heads, tails, ("tag",), np.repeat([0, 1, 2], [4, 6, 3]), ("user", "item", "tag"))
    dataset = Dataset("small", np.array(list("abcd")), np.array(list("uvwxyz")), users, items, None, graph)
    train = binary_matrix(users, items, (4, 6))
    return Split(dataset, SplitSettings(), "", train, 0 * train, 0 * train, np.arange(4))


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("coverage@1", [2 / 6]),
        ("coverage@3", [5 / 6]),
        ("gini@1", [(3 * 1 + 5 * 3) / (6 * 4)]),  # the sorted counts are 0 0 0 0 1 3, and their weights -5 -3 -1 1 3 5
        ("gini@3", [(-3 - 1 + 2 + 6 + 15) / (6 * 9)]),  # 0 1 1 2 2 3
        ("novelty@1", [0, 0, 0, 2]),
        ("novelty@3", [(0 + 1 + 2) / 3, (0 + 1 + 2) / 3, (0 + 2) / 2, 2]),
        ("diversity@1", [0, 0, 0, 0]),
        ("diversity@3", [1 - 0.5**0.5 / 3, 1 - 0.5**0.5, 0, 0]),
    ],
)
def test_by_hand(small, metric, expected):
    assert list_metric(metric, LISTS, small) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("cutoff", [1, 5, 20])
def test_coverage_and_gini_are_recboles(planted, cutoff):
    from recbole.evaluator.metrics import GiniIndex, ItemCoverage

    rng, n_items = np.random.default_rng(cutoff), planted.dataset.n_items
    chances = 1 / np.arange(1, n_items + 1) ** 1.5
    lists = np.array([rng.choice(n_items, 20, replace=False, p=chances / chances.sum()) for _ in range(30)])
    config = {"topk": [cutoff], "metric_decimal_place": 9}
    theirs = ItemCoverage(config).get_coverage, GiniIndex(config).get_gini
    ours = [list_metric(f"{name}@{cutoff}", lists, planted).item() for name in ("coverage", "gini")]
    assert ours == pytest.approx([metric(lists[:, :cutoff], n_items) for metric in theirs])


def test_diversity_against_every_pair(random_dataset):
    split = make_split(dataset := random_dataset(3))
    graph, rng = dataset.knowledge, np.random.default_rng(0)
    links = np.zeros((len(graph.node_types),) * 2)
    links[graph.heads, graph.tails] = links[graph.tails, graph.heads] = 1
    lists = np.array([rng.permutation(dataset.n_items)[:5] for _ in range(10)])
    expected = [
        np.mean([cosine(*pair) for pair in combinations([row for row in links[dataset.n_users + own] if row.any()], 2)])
        for own in lists
    ]
    assert list_metric("diversity@5", lists, split) == pytest.approx(expected, abs=1e-6)


def test_where_whole_items_are_held_out_they_are_the_catalogue():
    split = make_split(communities(), SplitSettings(method="cold-items"))
    lists = split.pools["test"][:, None]
    assert [list_metric(metric, lists, split).item() for metric in ("coverage@1", "gini@1")] == [1, 0]


def test_what_cannot_be_found_is_refused(small):
    for metric in ("coverage@4", "hit@1"):
        with pytest.raises(HakgError, match="cannot be found from lists of 3 items"):
            list_metric(metric, LISTS, small)
    for lists in (None, LISTS[0], LISTS + 2, LISTS * 0.5, [["u", "v"]], 0 * LISTS - 1):
        with pytest.raises(HakgError, match="item numbers"):
            list_metric("gini@1", lists, small)
    with pytest.raises(HakgError, match="has none"):
        list_metric("diversity@3", LISTS, replace(small, dataset=without_attributes(small.dataset)))
