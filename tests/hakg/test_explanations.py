import numpy as np
import pandas as pd
import pytest

import hakg
from baselines.kprn import KPRN
from baselines.rkge import RKGE
from hakg.protocol.naming import sentence
from hakg.protocol.reasons import reasons
from hakg.protocol.recommender import silent
from hakg.support.threads import use_threads
from reproduce.tasks import explanations as task

USERS, EACH = 50, 8
BUDGET = {"entity_size": 16, "max_epochs": 4, "validation_users": 20, "learning_rate": 0.01}
MODELS = {
    "hakg": lambda **more: hakg.HAKG(type_size=8, relation_size=8, attention_size=16, **BUDGET | more),
    "kprn": lambda: KPRN(hidden_size=16, **BUDGET),
    "rkge": lambda: RKGE(paths=15, **BUDGET),
}


@pytest.fixture(scope="module")
def split():
    """User k takes the films of director k. Twenty other relations are decoys, given at random."""
    rng, items = np.random.default_rng(0), np.arange(USERS * EACH)
    log = pd.DataFrame({"user": items // EACH, "item": items, "timestamp": items})
    tails = {"director": items // EACH} | {f"tag{k}": rng.integers(10, size=len(items)) for k in range(20)}
    triples = [(item, kind, f"{kind}-{tail}") for kind, own in tails.items() for item, tail in enumerate(own)]
    return hakg.make_split(hakg.from_frames(log, pd.DataFrame(triples, columns=["head", "relation", "tail"])))


@pytest.fixture(scope="module", params=MODELS)
def model(request, split):
    use_threads(1)
    hakg.fit(trained := MODELS[request.param](), split)
    return trained


def test_the_first_path_names_the_planted_attribute(model, split):
    dataset, first, by_chance = split.dataset, [], []
    for user, item in zip(*split.test.nonzero(), strict=True):
        texts = [sentence(dataset, nodes, relations) for _, nodes, relations in reasons(model, split, user, item)]
        named = [f"→ director → director-{dataset.user_ids[user]} →" in text for text in texts]
        first.append(named[0])
        by_chance.append(np.mean(named))
    assert np.mean(first) >= 0.9 and np.mean(by_chance) < 0.7


def test_paths_are_distinct_walks_in_the_training_graph(model, split):
    graph = model.train.graph
    links = set(zip(graph.heads, graph.relations, graph.tails, strict=True))
    for user, item in zip(*split.test[:10].nonzero(), strict=True):
        paths = [[*zip(nodes, relations, nodes[1:], strict=False)] for _, nodes, relations in model.explain(user, item)]
        assert len(set(map(tuple, paths))) == len(paths) and all(links >= set(path) for path in paths)


def test_a_weight_is_the_fall_when_the_sampler_never_finds_that_path(model, split, monkeypatch):
    user, item = np.array([0]), split.test[0].indices
    found, whole, graph = model.explain(0, item[0]), model.score(user, item)[0], model.train.graph
    drawn = model.find_paths(user, item, item, 0)[0]
    for weight, nodes, _ in found:
        rest = [path for path in drawn if list(graph.tails[path[path >= 0]]) != nodes[1:]]
        monkeypatch.setattr(model, "_window", lambda *_, rest=rest: np.array([rest]))
        assert whole - model.score(user, item)[0] == pytest.approx(weight, abs=1e-4)


def test_the_heaviest_paths_matter_more_than_random_ones(model, split, monkeypatch):
    monkeypatch.setattr(task, "USERS", 30)
    found = task.explanations(model, split, silent)
    assert ("attention" in found["falls"]) == (model.name == "hakg") and len(found["drawn"]) == task.DRAWN
    assert (np.mean(found["falls"]["weight"], 0) > np.mean(found["falls"]["random"], 0))[:2].all()


def test_attention_is_what_the_readout_weighs_nodes_by(split):
    hakg.fit(model := MODELS["hakg"](max_epochs=1, epoch_steps=2), split)
    user, item, seen = np.array([0]), split.test[0].indices, []
    logits = model.network.logits
    model.network.logits = lambda joined, ends: seen.append(joined[0, 16:32]) or logits(joined, ends)
    model.score(user, item)
    attention = model.attention(0, item[0])
    states = model.network.states(model.collate(user, item, model.paths_of(0, item[0])[None])).detach().numpy()
    assert set(attention) == {node for path in model.explain(0, item[0]) for node in path.nodes}
    assert np.array([*attention.values()]) @ states == pytest.approx(seen[0].numpy(), abs=1e-5)


def test_a_pair_with_no_path_has_no_explanation(planted):
    for model in (MODELS["hakg"](max_epochs=1, epoch_steps=1, subgraph=subgraph) for subgraph in (True, False)):
        hakg.fit(model, planted)
        assert model.explain(0, planted.dataset.n_items - 1) == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "gives no explanations"),
        (["because"], "list of hakg.Reason"),
        ([(1.0, [0, 3], [0])], "from the user's node to the item's"),
        ([(1.0, [0, 147], [])], "a relation for each link"),
        ([(1.0, [0, 147], [9])], r"relations \[9\]"),
        ([(np.nan, [0, 147], [0])], "weight nan"),
    ],
)
def test_an_adapters_bad_paths_are_refused(planted, given, message):
    model = KPRN()
    model.explain = lambda user, item: given
    with pytest.raises(hakg.HakgError, match=message):
        reasons(model, planted, 0, 3)
