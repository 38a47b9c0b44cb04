from importlib.util import find_spec

import numpy as np
import pytest
import torch

from hakg import HAKG, Batch, HakgError, fit
from hakg.paths.subgraphs import Subgraphs, padded
from hakg.support.threads import use_threads
from hakg.training.loop import Loop

SMALL = {"entity_size": 16, "type_size": 5, "relation_size": 6, "attention_size": 16, "heads": 3, "paths": 4}
VARIANTS = {name: changes for name, changes in HAKG.ablations.items() if name not in ("gated", "plain")}
VARIANTS |= {
    "full": {},
    "one layer": {"layers": 1},
    "deep": {"layers": 3, "ends": "propagated"},
    "+dot, propagated": {"dot_product": True, "ends": "propagated"},
    "+dot, -g": {"dot_product": True, "subgraph": False},
    "short": {"path_length": 2},
    "wide": {"entity_size": 80, "attention_size": 32},
    "widths that no kernel takes": {"entity_size": 12, "attention_size": 7},
}


def built(train, **settings):
    model = HAKG(**SMALL | settings)
    Loop(model, train)
    for parameter in model.network.parameters():
        torch.nn.init.normal_(parameter, std=1.4 / model.settings.entity_size**0.5)  # biases too
    return model


def everything(model):
    users, items = np.divmod(np.arange(63), 9)
    paths = model.find_paths(users, items, items, 0)
    return users, items, paths, Batch(model.tensor(users), model.tensor(items), model.collate(users, items, paths))


def literal(model, user, item, paths):
    """The equations, node by node and link by link."""
    network, settings, graph = model.network, model.settings, model.train.graph
    ends = [user, graph.item_offset + item]
    own = [network.entity.weight[v] for v in ends]
    dot = own[0] @ own[1] / settings.entity_size**0.5 if settings.dot_product else 0
    if not settings.subgraph:
        return network.predict(torch.cat(own)) + dot
    links = {(graph.heads[k], graph.relations[k], graph.tails[k]) for k in paths[paths >= 0]}
    links |= {(tail, relation ^ 1, head) for head, relation, tail in links}

    def joined(vector, table, row):
        return vector if table is None else torch.cat([vector, table.weight[row]])

    nodes = {*ends, *(head for head, _, _ in links)}
    h = {v: network.initial(joined(network.entity.weight[v], network.kind, graph.node_types[v])).relu() for v in nodes}
    for layer in network.layers:
        a = dict.fromkeys(nodes, torch.zeros(settings.entity_size))
        for v in {head for head, _, _ in links}:
            m = torch.stack([layer.message(joined(h[k], network.relation, r)).relu() for w, r, k in links if w == v])
            logits = layer.attention(torch.cat([h[v].expand_as(m), m], 1))
            a[v] = (torch.nn.functional.leaky_relu(logits, 0.2).softmax(0) * m).sum(0)
        gated = settings.update == "gated"
        h = {v: layer.update(a[v], h[v]) if gated else (layer.update(h[v]) + a[v]).relu() for v in nodes}
    readout, states = network.readout, torch.stack(list(h.values()))
    views = readout.heads(readout.hidden(states).tanh()).softmax(0).T @ states if settings.self_attention else states
    if settings.pooling == "attention":
        summary = (readout.pool(views).softmax(0) * views).sum(0)
    else:
        summary = views.mean(0) if settings.pooling == "mean" else views.amax(0)
    first, last = [h[v] for v in ends] if settings.ends == "propagated" else own
    return network.predict(torch.cat([first, summary, last])) + dot


@pytest.mark.parametrize("update", ["gated", "plain"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_fused_engine_follows_the_equations(random_train, variant, update, assert_same_gradients):
    use_threads(1 + (variant in ("full", "deep")))
    model = built(random_train(0), update=update, **VARIANTS[variant])
    users, items = np.divmod(np.arange(0, 63, 6), 9)
    ours = model.forward(next(model.batches(users, items, 63, 0)))
    theirs = torch.cat(
        [literal(model, *pair) for pair in zip(users, items, model.find_paths(users, items, items, 0), strict=True)]
    )
    mix = torch.linspace(-1, 2, len(ours))
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    assert_same_gradients(ours * mix, theirs * mix, model.network.parameters(), 5e-4)


@pytest.mark.skipif(not find_spec("dgl"), reason="DGL has no wheel for this Python")
@pytest.mark.parametrize("update", ["gated", "plain"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_two_engines_have_the_same_outputs_and_gradients(random_train, variant, update):
    models = [built(random_train(0), update=update, engine=engine, **VARIANTS[variant]) for engine in ("fused", "dgl")]
    models[1].network.load_state_dict(models[0].network.state_dict())
    sides = []
    for model in models:
        scores = model.forward(next(model.batches(*np.divmod(np.arange(63), 9), 63, 0)))
        sides.append([scores, *torch.autograd.grad(scores @ torch.linspace(-1, 2, 63), [*model.network.parameters()])])
    for ours, theirs in zip(*sides, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=5e-4, atol=5e-4 * theirs.abs().max().item() + 1e-6)


@pytest.mark.skipif(not find_spec("dgl"), reason="DGL has no wheel for this Python")
def test_the_joint_graph_in_dgl_has_every_link(random_train):
    graph = random_train(0).graph
    found, links = graph.to_dgl(), []
    for head, relation, tail in found.canonical_etypes:
        ends = zip((head, tail), found.edges(etype=(head, relation, tail)), strict=True)
        heads, tails = (found.nodes[kind].data["node"][nodes].tolist() for kind, nodes in ends)
        links += [(a, graph.relation_names.index(relation), b) for a, b in zip(heads, tails, strict=True)]
    assert sorted(links) == sorted(zip(graph.heads, graph.relations, graph.tails, strict=True))
    assert (found.num_nodes("user"), found.num_nodes()) == (7, graph.n_nodes)


@pytest.mark.parametrize("ends", ["embeddings", "propagated"])
def test_without_the_subgraph_only_the_two_embeddings_count(random_train, ends):
    model = built(random_train(0), subgraph=False, ends=ends)
    rows = model.network.entity.weight
    expected = model.network.predict(torch.cat([rows[2], rows[7 + 5]])).item()
    assert model.score(np.array([2]), np.array([5])) == pytest.approx([expected], rel=1e-5)


@pytest.mark.parametrize("update", ["gated", "plain"])
@pytest.mark.parametrize("engine", ["fused", *["dgl"] * bool(find_spec("dgl"))])
def test_a_batch_with_no_paths_at_all_trains_and_scores(random_train, update, engine):
    model = built(random_train(0), update=update, engine=engine)
    users, items, paths, batch = everything(model)
    scores = model.forward(batch._replace(context=model.collate(users, items, np.full_like(paths, -1))))
    assert scores.isfinite().all() and all(
        g.isfinite().all()
        for g in torch.autograd.grad(scores.sum(), [*model.network.parameters()], materialize_grads=True)
    )


def test_the_defaults_are_the_papers():
    own = HAKG().settings
    assert (own.entity_size, own.type_size, own.relation_size, own.attention_size) == (128, 32, 32, 128)
    assert (own.heads, own.layers, own.paths, own.batch_size, own.update, own.warm_start) == (
        5,
        2,
        15,
        256,
        "gated",
        False,
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"layer": 2}, "Did you mean 'layers'"), ({"heads": 0}, "heads=0"), ({"update": "gru"}, "gated")],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(HakgError, match=message):
        HAKG(**settings)


def test_padding_for_cuda_graphs_changes_no_score_or_gradient(planted):
    model = HAKG(entity_size=16, attention_size=16, paths=4, max_epochs=1, epoch_steps=1, validation_users=1)
    fit(model, planted)
    users, items = np.arange(9), np.arange(9)[::-1].copy()
    subgraphs, found = model.collate(users, items, model.find_paths(users, items, items, 0)), []
    for context in (subgraphs, Subgraphs._make(map(model.tensor, padded(subgraphs)))):
        scores = model.network(model.tensor(users), model.tensor(items), context)
        found.append(
            [scores, *torch.autograd.grad(scores.sum(), [*model.network.parameters()], materialize_grads=True)]
        )
    torch.testing.assert_close(*found)
