import numpy as np
import pytest
import torch

from benchmarks import plain_hakg
from hakg import HAKG, Batch, HakgError
from hakg.ops import graph_ops
from hakg.training.loop import Loop

SMALL = {"entity_size": 12, "type_size": 5, "relation_size": 6, "attention_size": 7, "heads": 3, "paths": 4}
VARIANTS = {name: changes for name, changes in HAKG.ablations.items() if name not in ("-g", "gated", "plain")}
VARIANTS |= {
    "full": {},
    "one layer": {"layers": 1},
    "deep": {"layers": 3, "ends": "propagated"},
    "short": {"path_length": 2},
}


def built(train, **settings):
    model = HAKG(**SMALL | settings)
    Loop(model, train)
    for parameter in model.network.parameters():
        torch.nn.init.normal_(parameter, std=0.35)  # biases too
    return model


def everything(model):
    users, items = np.divmod(np.arange(63), 9)
    paths = model.find_paths(users, items, items, 0)
    return users, items, paths, Batch(model.tensor(users), model.tensor(items), model.collate(users, items, paths))


@pytest.mark.skipif(plain_hakg.dgl is None, reason="the plain version needs DGL, which has no wheel for this Python")
@pytest.mark.parametrize("engine", ["dgl", "torch"])
@pytest.mark.parametrize("update", ["gated", "plain"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_outputs_and_gradients_match_plain_dgl(
    random_train, variant, update, engine, monkeypatch, assert_same_gradients
):
    monkeypatch.setattr(graph_ops, "engine", lambda device: engine)
    model = built(random_train(0), update=update, **VARIANTS[variant])
    *pairs, batch = everything(model)
    ours, theirs = (
        model.forward(batch),
        plain_hakg.logits(model.network, plain_hakg.batch_of(model.train.graph, *pairs)),
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    mix = torch.linspace(-1, 2, len(ours))
    assert_same_gradients(ours * mix, theirs * mix, model.network.parameters(), 5e-4)


def test_without_the_subgraph_only_the_two_embeddings_count(random_train):
    model = built(random_train(0), subgraph=False)
    rows = model.network.entity.weight
    expected = model.network.predict(torch.cat([rows[2], rows[7 + 5]])).item()
    assert model.score(np.array([2]), np.array([5])) == pytest.approx([expected], rel=1e-5)


@pytest.mark.parametrize("update", ["gated", "plain"])
def test_a_batch_with_no_paths_at_all_trains_and_scores(random_train, update):
    model = built(random_train(0), update=update)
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
