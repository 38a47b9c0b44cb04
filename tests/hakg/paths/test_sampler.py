from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.blind_walks import shared_blind_walks
from hakg import HAKG
from hakg.paths import unguided
from hakg.paths.sampler import PathSampler
from hakg.paths.subgraphs import assemble
from hakg.support.threads import use_threads
from hakg.training.loop import Loop


def simple_paths(graph, user, target, length, hidden=None):
    """Every simple path's links, with the chance that a blind walk takes it."""
    found, waiting = {}, [((), (user,), 1.0)]
    while waiting:
        links, nodes, chance = waiting.pop()
        own = range(graph.indptr[nodes[-1]], graph.indptr[nodes[-1] + 1])
        for link in own:
            node = graph.tails[link]
            if node in nodes or (not links and node in (target, hidden)):
                continue
            if node == target:
                found[*links, link] = chance / len(own)
            elif len(links) + 1 < length:
                waiting.append(((*links, link), (*nodes, node), chance / len(own)))
    return found


def all_pairs(graph):
    return np.divmod(np.arange(graph.n_users * graph.n_items), graph.n_items)


@pytest.mark.parametrize(("seed", "length", "n_items"), [(0, 6, 9), (1, 6, 9), (2, 3, 9), (3, 2, 9), (4, 4, 50)])
def test_frequencies_match_exact_enumeration(random_train, seed, length, n_items):
    """With 50 items, a user's links fill several chunks."""
    train = random_train(seed, n_items=n_items)
    graph, liked = train.graph, train.matrix[0].indices
    reachable = [item for item in range(n_items) if simple_paths(graph, 0, graph.item_offset + item, length)]
    for item, hidden in ((reachable[0], liked[0]), (reachable[-1], liked[-1]), (liked[0], liked[0])):
        exact = simple_paths(graph, 0, graph.item_offset + item, length, graph.item_offset + hidden)
        drawn = PathSampler(graph, 60_000, length).sample(np.array([0]), np.array([item]), hidden=np.array([hidden]))[0]
        counts = Counter(tuple(path[path >= 0]) for path in drawn if path[0] >= 0)
        assert counts.keys() <= exact.keys() and counts.total() == 60_000 * bool(exact)
        if len(exact) > 1:
            observed, expected = np.array([counts[path] for path in exact]), np.array(list(exact.values()))
            expected *= 60_000 / expected.sum()
            bins = np.where(
                expected < 10, len(exact) + np.arange(len(exact)) % 5, np.arange(len(exact))
            )  # pool the rare
            _, bins = np.unique(bins, return_inverse=True)
            assert stats.chisquare(np.bincount(bins, observed), np.bincount(bins, expected)).pvalue > 1e-3


@pytest.mark.parametrize("seed", range(5))
def test_paths_are_simple_connected_and_avoid_the_own_link(random_train, seed):
    graph = random_train(seed).graph
    users, items = all_pairs(graph)
    for user, item, paths in zip(users, items, PathSampler(graph).sample(users, items), strict=True):
        for path in (path[path >= 0] for path in paths if path[0] >= 0):
            nodes = [user, *graph.tails[path]]
            assert graph.heads[path].tolist() == nodes[:-1] and nodes[-1] == graph.item_offset + item
            assert len(set(nodes)) == len(nodes) > 2


def test_paths_depend_on_seed_epoch_and_pair_only(random_train):
    graph = random_train(0, n_items=60).graph
    sampler, (users, items) = PathSampler(graph), all_pairs(graph)
    together = sampler.sample(users, items, seed=3)
    use_threads(2)
    some = np.random.default_rng(0).permutation(len(users))[:90]
    assert (sampler.sample(users[some], items[some], seed=3) == together[some]).all()
    assert (sampler.sample(users, items, seed=3, epoch=1) != together).any()
    assert (sampler.sample(users, items, seed=4) != together).any()


def test_the_number_of_paths_does_not_predict_the_label(random_train):
    """On sparse data, where many users have a single item."""
    model = HAKG(entity_size=4)
    loop = Loop(model, random_train(0, n_users=1500, n_items=150, n_attributes=30, density=0.01, triples=300))
    model.collate = lambda users, items, paths: (paths[:, :, 0] >= 0).sum(1)
    users, items, size, _ = loop.examples(1)
    counts = np.concatenate([batch.context for batch in model.batches(users, items, size, 1)])
    labels = np.arange(len(counts)) % 2 == 0
    assert 0.1 < (counts == 0).mean() < 0.5
    assert roc_auc_score(labels, counts) == pytest.approx(0.5, abs=0.01)
    careless = (model.sampler.sample(users, items)[:, :, 0] >= 0).sum(1)
    assert roc_auc_score(labels, careless) < 0.42


@pytest.mark.parametrize("seed", range(3))
def test_a_subgraph_is_the_union_of_its_paths(random_train, seed):
    graph = random_train(seed, density=0.3).graph
    users, items = all_pairs(graph)
    paths = PathSampler(graph, 4, 3).sample(users, items)
    batch = assemble(graph, users, items, paths)
    nodes = batch.entities[batch.node_entities]
    assert (paths[:, 0, 0] < 0).any()
    for pair, own in enumerate(paths):
        links = [(graph.heads[k], graph.relations[k], graph.tails[k]) for k in own[own >= 0]]
        expected = {*links, *((tail, relation ^ 1, head) for head, relation, tail in links)}
        members = range(*batch.pair_starts[pair : pair + 2])
        ends = [users[pair], graph.item_offset + items[pair]]
        assert nodes[members][:2].tolist() == ends
        assert sorted(nodes[members]) == sorted({*ends, *(head for head, _, _ in expected)})
        incoming = [(node, link) for node in members for link in range(*batch.link_starts[node : node + 2])]
        assert sorted((nodes[v], batch.relations[k], nodes[batch.senders[k]]) for v, k in incoming) == sorted(expected)


def test_the_unguided_methods_agree_with_enumeration(random_train):
    graph = random_train(1).graph
    question = graph.indptr, graph.tails, 0, graph.item_offset + 3
    exact = simple_paths(graph, *question[2:], 5)
    found, followed = unguided.depth_first(*question, 5, 10**6)
    assert found == len(exact) and unguided.breadth_first(*question, 5, 10**6) == (found, followed)
    assert unguided.search_size(*question, 5, 100_000) == pytest.approx(followed, rel=0.03)
    assert unguided.blind_walks(*question, 15, 5, 10**6)[0] == 15


def test_the_benchmarks_blind_walks_draw_the_same_paths_as_ours(random_train):
    graph, items = random_train(1).graph, np.array([2, 3])
    theirs = np.full((2, 4000, 3), -1, np.int32)
    assert shared_blind_walks(graph.indptr, graph.tails, 0, items + graph.item_offset, theirs, 10**7) == 0
    ours = np.concatenate([PathSampler(graph, 1000, 3).sample(0 * items, items, epoch=k) for k in range(4)], 1)
    for pair in zip(ours, theirs, strict=True):
        kinds = np.unique(np.vstack(pair), axis=0, return_inverse=True)[1].reshape(2, -1)
        assert stats.chi2_contingency([np.bincount(each, minlength=kinds.max() + 1) for each in kinds]).pvalue > 0.001
