"""KGIN, KGRec, LightKG and MultVAE against slow, literal versions of their scores and of a training step's loss."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
import torch
from torch.nn import functional

from baselines import kgrec
from baselines.kgin import KGIN
from baselines.kgrec import KGRec
from baselines.lightgcn import LightGCN
from baselines.lightkg import LightKG
from baselines.multvae import MultVAE
from hakg.training.loop import Loop

USERS, ITEMS = np.divmod(np.arange(63), 9)
SIZE = 6
KEPT_COLUMNS = torch.tensor([1.5, 0, 1.5, 1.5, 0, 1.5])


class FixedDropout(torch.nn.Module):
    def forward(self, values):
        return values * KEPT_COLUMNS if self.training else values


def built(model, train):
    """Returns a training batch."""
    loop = Loop(model, train)
    for parameter in model.network.parameters():
        torch.nn.init.normal_(parameter, std=0.7)
    model.network.eval()
    model.refresh()
    users, items, size, _ = loop.examples(1)
    return next(model.batches(users, items, size, 1))


def in_training(model):
    model.network.dropout = FixedDropout()
    model.network.train()


def noted(monkeypatch, owner, name):
    """What it returns from now on, so that the literal version can take the same draws."""
    results, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **named: results.append(original(*args, **named)) or results[-1])
    return results


def assert_scores(model, users, items):
    expected = (users @ items[:9].T).detach().numpy()
    assert expected.std() > 0.01
    np.testing.assert_allclose(model.score(USERS, ITEMS), expected.ravel(), rtol=2e-4, atol=2e-4)


def triples_of(batch, negatives=1):
    rows = zip(batch.users[:: 1 + negatives].tolist(), batch.items.view(-1, 1 + negatives).tolist(), strict=True)
    return [(user, items[0], negative) for user, items in rows for negative in items[1:]]


def mean(values):
    return sum(values) / len(values)


def total(vectors):
    return sum(vectors, torch.zeros(SIZE))


def bpr(users, items, triples, l2):
    return mean(
        [
            -(users[u] @ items[i] - users[u] @ items[j]).sigmoid().log()
            + l2 / 2 * sum(vector @ vector for vector in (users[u], items[i], items[j]))
            for u, i, j in triples
        ]
    )


def entity_edges(train):
    """From the stated triples, and not from the joint graph. Users are not entities."""
    stated = zip(train.knowledge.heads - 7, train.knowledge.relations, train.knowledge.tails - 7, strict=True)
    return [edge for h, r, t in stated if min(h, t) >= 0 for edge in ((h, 2 * r, t), (t, 2 * r + 1, h))]


def listed(triples):
    return list(zip(*(column.tolist() for column in triples), strict=True))


def interactions(train):
    return {(u, i): 1 / train.matrix[u].nnz for u, i in zip(*train.matrix.nonzero(), strict=True)}


def after_dropping(train, shares):
    return {pair: 2 * weight for (pair, weight), kept in zip(interactions(train).items(), shares, strict=True) if kept}


def summed_layers(model, layer, *states):
    sums = states
    for _ in range(model.settings.layers):
        dropped = ([model.network.dropout(row) for row in side] for side in layer(*states))
        states = [torch.stack([row / row.norm() if row.any() else 0 * row for row in side]) for side in dropped]
        sums = [a + b for a, b in zip(sums, states, strict=True)]
    return sums


def of_items(weights, items):
    return [total(weight * items[i] for (u, i), weight in weights.items() if u == user) for user in range(7)]


def edge_means(network, edges, entities):
    messages = [[network.relations[r] * entities[t] for h, r, t in edges if h == head] for head in range(len(entities))]
    return [total(own) / max(1, len(own)) for own in messages]


def kgin_vectors(model, edges, weights):
    network = model.network
    intents = [logits.softmax(0) @ network.relations for logits in network.mixtures]

    def layer(users, entities):
        leanings = [torch.stack([user @ key for key in network.keys]).softmax(0) for user in users]
        mixed = [sum(beta * intent for beta, intent in zip(own, intents, strict=True)) for own in leanings]
        return (
            [a * (1 + mix) for a, mix in zip(of_items(weights, entities), mixed, strict=True)],
            edge_means(network, edges, entities),
        )

    return summed_layers(model, layer, network.nodes[:7], network.nodes[7:])


def distance_correlation(x, y):
    def centred(row):
        gaps = (row[:, None] - row).abs()
        return gaps - gaps.mean(0) - gaps.mean(1)[:, None] + gaps.mean()

    def covariance(a, b):
        return ((centred(a) * centred(b)).mean() + 1e-8).sqrt()

    return covariance(x, y) / (covariance(x, x) * covariance(y, y) + 1e-8).sqrt()


def test_kgin(random_train, monkeypatch, assert_same_gradients):
    model, train = KGIN(size=SIZE, intents=3, l2=0.03, independence=0.4), random_train(0)
    batch, network = built(model, train), model.network
    assert_scores(model, *kgin_vectors(model, entity_edges(train), interactions(train)))

    in_training(model)
    triples, shares = noted(monkeypatch, network, "drawn_triples"), noted(monkeypatch, network, "drawn_shares")
    ours = model.loss(batch)
    vectors = kgin_vectors(model, listed(triples[0]), after_dropping(train, shares[0]))
    correlation = sum(distance_correlation(*rows) for rows in combinations(network.mixtures, 2))
    assert_same_gradients(ours, bpr(*vectors, triples_of(batch), 0.03) + 0.4 * correlation, network.parameters(), 1e-3)


@pytest.mark.parametrize("adapter", [KGIN, KGRec])
def test_a_step_draws_half_of_the_triples_and_of_the_interactions(random_train, adapter):
    model, train = adapter(size=SIZE), random_train(0)
    built(model, train)
    edges, draws = entity_edges(train), [listed(model.network.drawn_triples()) for _ in range(400)]
    halves = {relation: count // 2 for relation, count in Counter(r for _, r, _ in edges).items()}
    for drawn in draws:
        assert len(set(drawn)) == len(drawn) == (len(edges) // 2 if adapter is KGIN else sum(halves.values()))
        assert adapter is KGIN or Counter(r for _, r, _ in drawn) == halves
    counts = Counter(edge for drawn in draws for edge in drawn)
    assert set(counts) == set(edges) and all(140 < count < 240 for count in counts.values())
    shares = torch.stack([model.network.drawn_shares() for _ in range(400)])
    np.testing.assert_allclose(shares.mean(0), list(interactions(train).values()), rtol=0.2)


def kgrec_logits(network, entities, edge):
    h, r, t = edge
    products = (entities[h] @ network.query) * (entities[t] @ network.query) * network.relations[r]
    return torch.stack([products[:3].sum(), products[3:].sum()]) / 3**0.5


def kgrec_vectors(model, edges, weights):
    network = model.network

    def attend(entities, own):
        attention = torch.stack([kgrec_logits(network, entities, edge) for edge in own]).softmax(0) if own else []
        messages = (entities[t] * network.relations[r] for _, r, t in own)
        return total(a.repeat_interleave(3) * message for a, message in zip(attention, messages, strict=True))

    def layer(users, entities):
        by_head = [[edge for edge in edges if edge[0] == head] for head in range(len(entities))]
        return of_items(weights, entities), [attend(entities, own) for own in by_head]

    return summed_layers(model, layer, network.nodes[:7], network.nodes[7:])


def test_kgrec(random_train, monkeypatch, assert_same_gradients):
    settings = {"masked": 2, "l2": 0.03, "reconstruction": 0.3, "contrast": 0.7, "temperature": 0.4}
    model, train = KGRec(size=SIZE, view_dropout=0.4, **settings), random_train(0, density=0.6, triples=40)
    batch, network = built(model, train), model.network
    assert_scores(model, *kgrec_vectors(model, entity_edges(train), interactions(train)))

    in_training(model)
    triples, shares = noted(monkeypatch, network, "drawn_triples"), noted(monkeypatch, network, "drawn_shares")
    uniforms, shuffles, rand_like = [], noted(monkeypatch, torch, "randperm"), torch.rand_like
    monkeypatch.setattr(torch, "rand_like", lambda like: uniforms.append(rand_like(like)) or uniforms[-1].clone())
    ours = model.loss(batch)
    on_edges, on_items, on_pairs = (-(-uniform.log()).log() for uniform in uniforms[1:])
    edges, weights = listed(triples[0]), after_dropping(train, shares[0])

    entities = network.nodes[7:]
    strengths = {edge: kgrec_logits(network, entities, edge).mean().exp().item() for edge in edges}
    g = {edge: strengths[edge] / mean([strengths[other] for other in edges if other[0] == edge[0]]) for edge in edges}
    ranked = sorted(edges, key=lambda edge: -g[edge] - on_edges[edges.index(edge)])
    masked = ranked[:2] + [edges[k] for k in shuffles[1][:2]]
    users, encoded = kgrec_vectors(model, [edge for edge in edges if edge not in masked], weights)
    rebuilt = mean([-(encoded[h] * network.relations[r] * encoded[t]).sum().sigmoid().log() for h, r, t in masked])

    strong = ranked[: int(0.6 * len(edges))]
    (by_graph,) = summed_layers(model, lambda own: [edge_means(network, strong, own)], entities)
    phi = [mean([mean([g[edge] for edge in edges if edge[end] == i] or [1]) for end in (0, 2)]) for i in range(9)]
    keys = {pair: phi[pair[1]] + on_items[k] + on_pairs[k] for k, pair in enumerate(interactions(train))}
    seen = {pair: weights[pair] / 0.6 for pair in sorted(weights, key=lambda pair: -keys[pair])[: int(0.3 * len(keys))]}

    def both_ways(users, items):
        audiences = [total(weight * users[u] for (u, i), weight in seen.items() if i == item) for item in range(9)]
        return of_items(seen, items), audiences

    by_users = summed_layers(model, both_ways, network.nodes[:7], entities[:9])[1]
    a, b = network.projections[0](by_users), network.projections[1](by_graph)

    def s(x, y):
        return (functional.cosine_similarity(x, y, 0) / 0.4).exp()

    contrast = mean(
        [
            -(s(a[i], b[i]) / (2 * s(a[i], b[i]) + s(a[i], b[j]) + s(b[i], a[j]))).log()
            for i, j in enumerate(shuffles[2])
        ]
    )
    literal = bpr(users, encoded, triples_of(batch), 0.03) + 0.3 * rebuilt + 0.7 * contrast
    assert_same_gradients(ours, literal, network.parameters(), 1e-3)


def test_the_largest_under_gumbel_noise_is_a_draw_by_the_softmax():
    torch.manual_seed(0)
    logits = torch.tensor([0.0, 1.0, 2.0])
    winners = kgrec.with_gumbel_noise(logits.expand(20_000, 3)).argmax(1)
    np.testing.assert_allclose(winners.bincount() / 20_000, logits.softmax(0), atol=0.01)


@pytest.mark.parametrize("negatives", [1, 3])
def test_lightkg(random_train, negatives, assert_same_gradients):
    model = LightKG(size=SIZE, negatives=negatives, batch_size=12, user_uniformity=0.002, item_uniformity=0.005)
    batch, network = built(model, train := random_train(0)), model.network
    stated = [(u, 0, 7 + i) for u, i in interactions(train)]
    stated += zip(train.knowledge.heads, train.knowledge.relations + 1, train.knowledge.tails, strict=True)
    edges = [edge for h, r, t in stated for edge in ((h, 2 * r, t), (t, 2 * r + 1, h))]
    near = [{t for h, _, t in edges if h == node} for node in range(len(network.nodes))]

    def root(i, j):
        return (len(near[i]) * len(near[j])) ** 0.5

    def vectors():
        layers = [network.dropout(network.nodes)]
        for _ in range(2):
            messages = [(h, network.relations[r] * layers[-1][t] / root(h, t)) for h, r, t in edges]
            layers.append(torch.stack([total(each for h, each in messages if h == k) for k in range(len(near))]))
        return mean(layers)[:7], mean(layers)[7:]

    def uniformity(i, j):
        shared = (sum(node < 16 for node in near[i] & near[j]) + (j in near[i])) / root(i, j)
        cosine = functional.cosine_similarity(network.nodes[i], network.nodes[j], 0)
        return (1 - 1 / root(i, j)) * ((1 - shared) * cosine / 0.6).exp()

    assert_scores(model, *vectors())
    in_training(model)
    triples = triples_of(batch, negatives)
    users = sum(uniformity(a[0], b[0]) for a, b in product(triples, triples))
    items = sum(uniformity(7 + a[1], 7 + b[2]) for a, b in product(triples, triples))
    literal = bpr(*vectors(), triples, 0) + 0.002 * users + 0.005 * items
    assert len(triples) == 12
    assert_same_gradients(model.loss(batch), literal, network.parameters(), 5e-4)


def test_lightkg_with_ones_and_no_triples_is_lightgcn(random_train):
    train = random_train(0)
    empty = {name: getattr(train.knowledge, name)[:0] for name in ("heads", "relations", "tails")}
    train = replace(train, knowledge=replace(train.knowledge, **empty))
    ours, theirs = LightKG(size=SIZE, layers=2, from_ones=True), LightGCN(embedding_size=SIZE, n_layers=2)
    Loop(ours, train)
    built(theirs, train)
    ours.network.nodes.data[:16] = torch.cat([table for table, _ in theirs.node_embeddings()])
    ours.network.eval()
    ours.refresh()
    assert_scores(ours, *theirs.factors())


@pytest.mark.parametrize(("steps", "beta"), [(3, 0.3), (9, 0.5)])
def test_multvae(random_train, monkeypatch, steps, beta, assert_same_gradients):
    model = MultVAE(hidden_size=5, latent_size=3, dropout=0, beta=0.5, anneal_steps=10, batch_size=4)
    batch, network = built(model, train := random_train(0)), model.network
    rows = torch.tensor(train.matrix.toarray())

    def posterior(user):
        return network.posterior((rows[user] / rows[user].norm() @ network.items + network.bias).tanh()).chunk(2)

    def logits(code):
        return network.output(network.hidden(code).tanh())

    assert_scores(model, torch.stack([logits(posterior(user)[0]) for user in range(7)]), torch.eye(9))

    network.train()
    network.steps.fill_(steps)
    noises = noted(monkeypatch, torch, "randn_like")
    ours, losses = model.loss(batch), []
    for user, noise in zip(batch.users, noises[0], strict=True):
        centre, log_variance = posterior(user)
        belief = torch.distributions.Normal(centre, log_variance.exp().sqrt())
        divergence = torch.distributions.kl_divergence(belief, torch.distributions.Normal(0, 1)).sum()
        losses.append(beta * divergence - rows[user] @ logits(centre + noise * belief.stddev).softmax(0).log())
    assert (len(losses), network.steps) == (4, steps + 1)
    assert_same_gradients(ours, mean(losses), network.parameters(), 5e-4)
