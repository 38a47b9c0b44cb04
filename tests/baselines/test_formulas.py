"""Each baseline against a slow, literal version of its formula."""

from itertools import combinations

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.nn import functional

from baselines.ease import EASE
from baselines.fmg import FMG, FMGSettings, count_factors, factorise_observed
from baselines.han import HAN
from baselines.ials import IALS
from baselines.itemknn import ItemKNN
from baselines.kprn import KPRN
from baselines.mcrec import MCRec
from baselines.rkge import RKGE
from baselines.rp3beta import RP3beta
from benchmarks import plain_kprn
from hakg import HakgError, Train
from hakg.support.arrays import binary_matrix
from hakg.training.loop import Loop

USERS, ITEMS = np.divmod(np.arange(63), 9)


def built(model, train):
    Loop(model, train)
    for parameter in model.network.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    model.network.eval()
    model.refresh()
    return model


def assert_scores(model, literal):
    expected = [
        torch.as_tensor(literal(pair, user, item)).item()
        for pair, (user, item) in enumerate(zip(USERS, ITEMS, strict=True))
    ]
    assert np.std(expected) > 1e-3
    np.testing.assert_allclose(model.score(USERS, ITEMS), expected, rtol=2e-4, atol=2e-4)


@pytest.mark.parametrize("length", [2, 6])
def test_kprn(random_train, length, assert_same_gradients):
    model = built(
        KPRN(entity_size=5, type_size=3, relation_size=4, hidden_size=10, temperature=0.5, path_length=length),
        random_train(0),
    )
    network, graph, paths = model.network, model.train.graph, model.find_paths(USERS, ITEMS, ITEMS, 0)

    def literal(pair, user, item):
        scores = []
        for path in (path[path >= 0] for path in paths[pair] if path[0] >= 0):
            nodes, relations = (
                torch.tensor([user, *graph.tails[path]]),
                torch.tensor([*graph.relations[path], graph.n_relations]),
            )
            steps = torch.cat(
                [network.entity(nodes), network.kind(network.node_types[nodes]), network.relation(relations)], 1
            )
            scores.append(network.path_score(network.reader(steps)[0][-1]))
        return (torch.cat(scores) / 0.5).exp().sum().log() if scores else network.no_path

    assert_scores(model, literal)
    ours = network(torch.tensor(USERS), torch.tensor(ITEMS), model.collate(USERS, ITEMS, paths))
    theirs = plain_kprn.logits(network, *plain_kprn.padded(graph, USERS, paths))
    assert_same_gradients(ours.sin(), theirs.sin(), network.parameters(), 5e-4)


@pytest.mark.parametrize(("pooling", "pool"), [("mean", torch.mean), ("max", torch.amax)])
def test_rkge(random_train, pooling, pool):
    model = built(RKGE(entity_size=5, hidden_size=6, pooling=pooling), random_train(0, density=0.3))
    network, paths = model.network, model.find_paths(USERS, ITEMS, ITEMS, 0)

    def literal(pair, user, item):
        states = []
        for path in (path[path >= 0] for path in paths[pair] if path[0] >= 0):
            state = torch.zeros(6)
            for node in (user, *model.train.graph.tails[path]):
                summed = network.from_entity(network.entity.weight[node]) + network.from_state(state)
                gate = summed[-1].sigmoid()
                state = (1 - gate) * state + gate * summed[:-1].tanh()
            states.append(state)
        return network.output(pool(torch.stack(states), 0) if states else torch.zeros(6))

    assert_scores(model, literal)


def test_mcrec(random_train, monkeypatch):
    model = built(MCRec(size=6, mlp=(8,), factors=4, dropout=0.25), random_train(0))
    network, found = model.network, model.find_paths(USERS, ITEMS, ITEMS, 0)

    def literal(pair, user, item, kept=1):
        x, y = network.entity.weight[user], network.entity.weight[7 + item]
        contexts = []
        for convolution, own in zip(network.filters, found[pair], strict=True):
            paths = [list(dict.fromkeys([user, *inner, 7 + item])) for inner in own if inner[0] >= 0]
            encoded = [convolution(network.entity.weight[path].T).relu().amax(1) for path in paths]
            contexts.append(torch.stack(encoded).amax(0) if encoded else torch.zeros(6))
        contexts = torch.stack(contexts) * kept
        weights = torch.cat([network.attention(torch.cat([x, y, context])) for context in contexts]).softmax(0)
        c = weights @ contexts
        gated_x, gated_y = (
            network.user_gate(torch.cat([x, c])).relu() * x,
            network.item_gate(torch.cat([y, c])).relu() * y,
        )
        return network.predict(torch.cat([gated_x, c, gated_y]))

    assert_scores(model, literal)

    draws = torch.randint(-(2**15), 2**15, (63, len(network.filters), 6))
    monkeypatch.setattr(network.dropout, "draws", lambda *shape, device: draws)
    network.train()
    kept = (draws >= -(2**14)) / 0.75
    expected = [literal(pair, USERS[pair], ITEMS[pair], kept[pair]) for pair in range(63)]
    torch.testing.assert_close(model.forward(next(model.batches(USERS, ITEMS, 63, 0))), torch.cat(expected))


def test_han(random_train):
    model = built(HAN(feature_size=5, heads=2, head_size=3, semantic_size=4, neighbours=3), random_train(0))

    def embed(side):
        projected = side.projection(side.features.weight).view(-1, 2, 3)

        def attend(node, neighbours, attention, head):
            own, vector = (
                projected[neighbours[neighbours >= 0], head],
                torch.cat([attention[head], attention[2 + head]]),
            )
            logits = torch.stack([vector @ torch.cat([projected[node, head], other]) for other in own])
            return functional.elu(functional.leaky_relu(logits, 0.2).softmax(0) @ own)

        views = [
            torch.stack(
                [torch.cat([attend(node, row, attention, head) for head in range(2)]) for node, row in enumerate(table)]
            )
            for table, attention in zip(side.neighbours, side.attention, strict=True)
        ]
        weights = torch.stack([side.semantic(view).mean() for view in views]).softmax(0)
        return sum(weight * view for weight, view in zip(weights, views, strict=True))

    users, items = map(embed, model.network)
    assert_scores(model, lambda pair, user, item: users[user] @ items[item])


def test_fmg(random_train):
    model = built(FMG(rank=2, machine_rank=3), random_train(0))
    machine = model.network
    linear, pairwise = machine.linear.detach().view(-1), machine.pairwise.detach().view(-1, 3)

    def literal(pair, user, item):
        x = torch.cat([machine.user_features[user], machine.item_features[item]])
        return linear @ x + sum(pairwise[a] @ pairwise[b] * x[a] * x[b] for a, b in combinations(range(len(x)), 2))

    assert_scores(model, literal)
    lasso = sum(
        linear[first : first + 2].norm() + pairwise[first : first + 2].norm() for first in range(0, len(linear), 2)
    )
    assert machine.group_lasso().item() == pytest.approx(lasso.item(), rel=1e-5)


@pytest.mark.parametrize("logarithm", [False, True])
def test_fmg_factors_with_zeros_are_the_best_of_their_rank(logarithm):
    counts = np.random.default_rng(0).poisson(0.7, (12, 9)).astype(np.float32)
    left, strengths, right = np.linalg.svd(np.log1p(counts) if logarithm else counts)
    users, items = count_factors(sparse.csr_matrix(counts), FMGSettings(rank=3, zeros=True, logarithm=logarithm), 0)
    np.testing.assert_allclose(users @ items.T, left[:, :3] * strengths[:3] @ right[:3], atol=1e-4)


def test_fmg_factors_complete_a_low_rank_matrix():
    rng = np.random.default_rng(0)
    whole = rng.random((60, 2)) @ rng.random((2, 50)) + 1
    observed = binary_matrix(*np.nonzero(rng.random(whole.shape) < 0.5), whole.shape).multiply(whole).tocsr()
    users, items = factorise_observed(observed, FMGSettings(rank=3, ridge=0.01), 0)
    # Each side is rotated on its own, so its span is what is kept.
    completed = users @ np.linalg.pinv(users) @ whole @ items @ np.linalg.pinv(items)
    assert np.abs(completed - whole).mean() < 0.02


def test_ease(random_train, monkeypatch):
    monkeypatch.setattr("baselines.ease._BLOCK", 4)
    model, train = EASE(l2=2), random_train(0)
    model.fit(train)
    x = train.matrix.toarray().astype(float)

    def literal(pair, user, item):
        others = np.delete(x, item, axis=1)
        return others[user] @ np.linalg.solve(others.T @ others + 2 * np.eye(8), others.T @ x[:, item])

    assert_scores(model, literal)


def test_ease_refuses_a_huge_catalogue_before_it_allocates():
    with pytest.raises(HakgError, match="GB for 5,000,000 items"):
        EASE().fit(Train(binary_matrix([0], [0], (1, 5_000_000)), None, None))


@pytest.mark.parametrize("weighting", ["none", "idf", "root"])
def test_itemknn(random_train, weighting):
    model, train = ItemKNN(neighbours=3, shrink=2, weighting=weighting), random_train(1, n_users=300)
    model.fit(train)
    x = train.matrix.toarray()
    lengths = x.sum(1).clip(1)
    scales = {"none": 1, "idf": np.log(9 / (1 + lengths)), "root": (lengths / lengths.mean()) ** -0.25}[weighting]
    shared = (x.T * scales) @ (x.T * scales).T
    similarity = shared / np.sqrt(np.outer(shared.diagonal() + 2, shared.diagonal() + 2)) * (1 - np.eye(9))
    assert_scores(
        model, lambda pair, user, item: sum(x[user, k] * similarity[item, k] for k in np.argsort(-similarity[item])[:3])
    )


@pytest.mark.parametrize("neighbours", [3, 100])
def test_rp3beta(random_train, neighbours):
    model, train = RP3beta(alpha=0.7, beta=0.4, neighbours=neighbours), random_train(1, n_users=300)
    model.fit(train)
    x = train.matrix.toarray()
    to_items, to_users = ((side / side.sum(1, keepdims=True).clip(1)) ** 0.7 for side in (x, x.T))
    onward = to_users @ to_items / x.sum(0) ** 0.4 * (1 - np.eye(9))
    kept = [np.argsort(-row)[:neighbours] for row in onward]
    assert_scores(
        model, lambda pair, user, item: sum(to_items[user, k] * onward[k, item] for k in range(9) if item in kept[k])
    )


def test_ials_solves_its_least_squares(random_train):
    model, train = IALS(factors=3, l2=0.5, confidence=4, iterations=200), random_train(0)
    model.fit(train)
    x = train.matrix.toarray()
    for item, weights in enumerate(1 + 3 * x.T):
        best = np.linalg.solve(
            model.users.T * weights @ model.users + 0.5 * np.eye(3), model.users.T @ (weights * x[:, item])
        )
        np.testing.assert_allclose(model.items[item], best, atol=2e-3)
