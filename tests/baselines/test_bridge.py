"""The bridge trains RecBole's classes as RecBole does, and the fast adapters compute what its own methods do."""

import re
import sys
from collections import Counter
from copy import copy
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from recbole.model import general_recommender as general
from recbole.model import knowledge_aware_recommender as knowledge
from recbole.model.abstract_recommender import GeneralRecommender, KnowledgeRecommender
from recbole.model.sequential_recommender import SASRec
from recbole.utils import InputType
from scipy.sparse import dok_matrix

from baselines._kgat_aggregator import aggregate, portable_aggregate
from baselines._link_samples import sample_links
from baselines.bprmf import BPRMF
from baselines.bridge import RecBoleRecommender
from baselines.bridge.mends import old_libraries
from baselines.cfkg import CFKG
from baselines.cke import CKE
from baselines.kgat import KGAT
from baselines.kgcn import KGCN
from baselines.kgnnls import KGNNLS
from baselines.ktup import KTUP
from baselines.lightgcn import LightGCN
from baselines.mkr import MKR
from baselines.neumf import NeuMF
from baselines.ripplenet import RippleNet
from benchmarks.stock_recbole import Stock, write_atomic_files
from hakg import HakgError, Train, TrainingSettings
from hakg.training.loop import Loop

pytestmark = pytest.mark.filterwarnings("ignore")  # RecBole's
CLASSES = {name: each for kind in (general, knowledge) for name, each in vars(kind).items() if isinstance(each, type)}
PAGE = (Path(__file__).parents[2] / "docs" / "recbole.md").read_text("utf-8")
TRAINED, REFUSED = (PAGE.split(f"## {title}\n")[1].split("\n## ")[0] for title in ("What trains", "What is refused"))
PAIRS = np.divmod(np.arange(0, 144 * 146, 97), 146)


def recipe(model, **declared):
    return type("Mine", (RecBoleRecommender,), {"name": "mine", "model": model} | declared)


def fitted(model, train, **changes):
    """Each epoch validates better than the one before."""
    model.fit(replace(train, validate=lambda score, users=None: len(model.log.epochs), **changes))
    return model


def ready(model, train):
    loop = Loop(model, train)
    model.network.eval()
    users, items, size, _ = loop.examples(1)
    return model, next(model.batches(users, items, size, 1))


def sparse(links, weights):
    return torch.sparse_coo_tensor(torch.stack([links.targets, links.sources]), weights, (links.n_targets,) * 2)


@pytest.fixture
def train(planted):
    return Train(planted.train, planted.dataset.knowledge, None)


def test_bprmf_loss(train, assert_same_gradients):
    model, batch = ready(BPRMF(l2=0, negatives=2), train)
    assert_same_gradients(
        model.loss(batch), model.network.calculate_loss(model.interaction(batch)), model.network.parameters()
    )


def test_cke_loss(train, assert_same_gradients):
    model, batch = ready(CKE(l2=0, embedding_size=8, kg_embedding_size=6), train)
    ranking, triples, _ = model.network.calculate_loss(model.interaction(batch))
    assert_same_gradients(model.loss(batch), ranking + triples, model.network.parameters())


def test_kgat_attention_propagation_and_loss(train, assert_same_gradients):
    model, batch = ready(KGAT(l2=0, embedding_size=8, kg_embedding_size=6, layers=(8, 4)), train)
    network = model.network
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    network.reg_weight = 0
    with torch.no_grad():
        model.refresh()
        network.update_attentive_A()
    torch.testing.assert_close(sparse(model.links, model.attention).to_dense(), network.A_in.to_dense())
    torch.testing.assert_close(model.forward(batch), network.predict({"user": batch.users, "item": batch.items}))
    assert_same_gradients(model.loss(batch), network.calculate_loss(model.interaction(batch)), network.parameters())


def test_kgat_transr_covers_users_and_the_interaction_relation(train, assert_same_gradients):
    model, _ = ready(KGAT(l2=0.1, embedding_size=8, kg_embedding_size=6), train)
    network, triples = model.network, model.triples.take(np.arange(len(model.triples)), np.random.default_rng(0))
    assert len(triples.nodes) == len(train.graph.heads) and set(triples.relations.tolist()) == {1, 2, 3, 4}
    assert not train.graph.adjacency(0, 1)[*triples.nodes[:, ::2].T.numpy()].any()
    head, tail, other = (
        network._get_ego_embeddings()[triples.nodes] @ network.trans_w(triples.relations).view(-1, 8, 6)
    ).unbind(1)
    relation = network.relation_embedding(triples.relations)
    margin = (head + relation - tail).square().sum(1) - (head + relation - other).square().sum(1)
    penalty = sum(each.square().sum(1) for each in (head, relation, tail, other))
    expected = (-torch.sigmoid(-margin).log() + 0.05 * penalty).mean()
    assert_same_gradients(model.triple_loss(triples), expected, network.parameters())


def test_lightgcn_loss(train, assert_same_gradients):
    model, batch = ready(LightGCN(l2=0.3), train)
    x = torch.tensor(train.matrix.toarray())
    scaled = x / (x.sum(1, keepdim=True) * x.sum(0)).sqrt().clamp_min(1)
    both = torch.zeros(sum(x.shape), sum(x.shape))
    both[: len(x), len(x) :], both[len(x) :, : len(x)] = scaled, scaled.T
    model.network.norm_adj_matrix = both.to_sparse()
    assert_same_gradients(
        model.loss(batch), model.network.calculate_loss(model.interaction(batch)), model.network.parameters()
    )


def test_neumf_ranks_on_logits_and_labels_its_pairs(train):
    model, batch = ready(NeuMF(), train)
    torch.testing.assert_close(model.loss(batch), model.loss_of_scores(model.forward(batch)))
    model.network.predict_layer.bias.data += 30  # the sigmoid would now tie everything
    assert len(set(model.score(np.zeros(50, int), np.arange(50)))) > 25


def test_the_fused_aggregator_drops_what_the_portable_one_does(train, assert_same_gradients):
    layer = ready(KGAT(embedding_size=9, layers=(7,), mess_dropout=0.4), train)[0].network.aggregator_layers[0].train()
    own, around = torch.randn(2, 30, 9).requires_grad_()
    results = []
    for function in (aggregate, portable_aggregate):
        torch.manual_seed(0)
        results.append(function(layer, own, around))
    assert (results[0] == 0).float().mean() == pytest.approx(0.4, abs=0.1)
    assert_same_gradients(results[0].sin(), results[1].sin(), [own, around, *layer.parameters()])


def test_the_page_lists_each_of_recboles_classes_once():
    listed = [name for name in re.findall(r"`(\w+)`", TRAINED + REFUSED) if name[0].isupper()]
    assert len(CLASSES) == 42 and sorted(listed) == sorted(CLASSES)


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_trains_and_resumes_or_is_refused_as_the_page_says(name, train, tmp_path):
    if f"`{name}`" not in TRAINED:
        with pytest.raises(HakgError, match=f"cannot train {name}: ") as refusal:
            recipe(CLASSES[name])
        assert f"| `{name}` | {str(refusal.value).split(': ')[1][:-1]} |".lower() in REFUSED.lower()
        return

    def interrupt(stage, done, total):
        if stage == "epoch 2":
            raise KeyboardInterrupt

    adapter = recipe(CLASSES[name])
    settings = {"max_epochs": 2, "epoch_steps": 2, "batch_size": 64}
    settings |= {"embedding_size": 8} if name in ("RippleNet", "MKR") else {}
    whole = fitted(adapter(**settings), train)
    scores = whole.score(*PAIRS)
    assert np.isfinite(scores).all() and np.ptp(scores) > 0
    close = {"rtol": 1e-4, "atol": 1e-3 * scores.std()}
    np.testing.assert_allclose(whole.score(PAIRS[0][:1], PAIRS[1][:1]), scores[:1], **close)
    if (rows := whole.score_all(np.arange(5))) is not None:
        np.testing.assert_allclose(rows.ravel()[::97], scores[PAIRS[0] < 5], **close)
    if len(whole.log.epochs) > 1:
        with pytest.raises(KeyboardInterrupt):
            fitted(adapter(**settings), train, checkpoints=tmp_path, progress=interrupt)
    for _ in ("resumed", "reloaded"):
        assert (fitted(adapter(**settings), train, checkpoints=tmp_path).score(*PAIRS) == scores).all()
    assert "torch_scatter" not in sys.modules and not hasattr(dok_matrix, "_update")


@pytest.fixture(scope="module")
def stock(planted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    write_atomic_files(planted, folder)
    with patch("logging.disable"):
        yield lambda name, **settings: Stock(folder, name, **settings)


def loss_calls(network, run):
    """The runs of calls to one method, each as (method, examples, whether whole batches of triples came with them)."""
    calls = []

    def note(name):
        def method(fields=None):
            side = "head" if name == "calculate_kg_loss" else "user"
            sizes = {key.removesuffix("_id"): len(fields[key]) for key in fields or ()}
            calls.append((name, sizes.get(side, 0), side == "user" and sizes.get("neg_tail", 0) > 1))
            return next(network.parameters()).sum() * 0

        return method

    for name in ("calculate_loss", "calculate_rs_loss", "calculate_kg_loss", "update_attentive_A"):
        if hasattr(network, name):
            setattr(network, name, note(name))
    run()
    runs = [list(run) for _, run in groupby(calls, lambda call: call[0])]
    return [(run[0][0], sum(call[1] for call in run), run[0][2]) for run in runs]


@pytest.mark.parametrize("name", ["CFKG", "KGAT", "KTUP", "MKR"])
def test_the_phases_are_those_of_recboles_own_trainer(name, stock, train):
    steps = {"train_rec_step": 2, "train_kg_step": 3} if name == "KTUP" else {}
    theirs, model = stock(name, train_batch_size=100, **steps), recipe(CLASSES[name])(batch_size=100, **steps)
    loop, epochs = Loop(model, train), range(1, 11) if name == "KTUP" else range(4)  # KTUP's first block is one pass
    expected = loss_calls(theirs.model, lambda: [theirs.trainer._train_epoch(theirs.train_data, k) for k in epochs])
    assert loss_calls(model.network, lambda: [loop.epoch(k) for k in range(1, 5)]) == expected


@pytest.mark.parametrize("inverses", [False, True])
def test_the_dataset_is_the_one_that_recbole_reads_from_files(inverses, stock, train):
    theirs = stock("CKE", kg_reverse_r=inverses).train_data._dataset
    ours, n_users = ready(recipe(knowledge.CKE)(kg_reverse_r=inverses), train)[0].view, train.matrix.shape[0]
    users, items, nodes = (theirs.field2id_token[f"{kind}_id"][1:].astype(int) for kind in ("user", "item", "entity"))
    entities = np.append(items, nodes[len(items) :] - n_users)
    our_node = np.concatenate([[0], 1 + users, [-1], n_users + 2 + entities])
    joint, expected = (each.ckg_graph("coo", "relation_id") for each in (ours, theirs))
    assert ours.relation_num == theirs.relation_num
    assert Counter(zip(joint.row, joint.data, joint.col, strict=True)) == Counter(
        zip(our_node[expected.row], expected.data, our_node[expected.col], strict=True)
    )


def test_user_0_and_item_0_are_not_taken_for_padding(train):
    model = fitted(recipe(general.MultiDAE)(max_epochs=1), train)
    rows = model.network.get_rating_matrix(torch.arange(1 + train.matrix.shape[0])).numpy()
    assert train.matrix[:, 0].nnz and (rows == np.pad(train.matrix.toarray(), (1, 0))).all()
    counts = train.matrix.sum(0).A1
    popular = fitted(recipe(general.Pop)(epoch_steps=1, batch_size=64), train).score_all(np.array([0]))[0]
    np.testing.assert_allclose(popular, counts / counts.max(), rtol=1e-6)


def test_simplex_finds_each_users_negatives(train):
    model, batch = ready(recipe(general.SimpleX)(negatives=3), train)
    with patch.object(model.network, "forward") as forward:
        model.loss(batch)
    users, positives, _, _, negatives = forward.call_args.args
    assert users.equal(batch.users[::4] + 1) and torch.column_stack([positives, negatives]).ravel().equal(
        batch.items + 1
    )


def test_scores_are_taken_before_a_last_sigmoid(train):
    model = fitted(recipe(general.NeuMF)(max_epochs=1), train)
    model.network.predict_layer.bias.data += 30
    logits = model.network(*(torch.from_numpy(side + 1) for side in PAIRS))
    assert (model.score(*PAIRS) == logits.detach().numpy()).all()


def test_the_graph_is_propagated_once_for_each_state_of_the_weights(train):
    model = fitted(recipe(general.LightGCN)(max_epochs=1), train)
    before = model.score_all(np.arange(3))
    model.network.item_embedding.weight.data *= 2
    model.refresh()
    with patch.object(general.LightGCN, "get_ego_embeddings", wraps=model.network.get_ego_embeddings) as spy:
        after, _ = model.score_all(np.arange(3)), model.score(*PAIRS)
    assert spy.call_count == 1 and not np.allclose(before, after)


def test_kgat_starts_from_the_mean_under_each_relation(random_train):
    network = ready(recipe(knowledge.KGAT)(), random_train(0))[0].network
    expected = torch.zeros(network.matrix_size)
    for head, relation, tail in zip(network.all_hs, network.all_rs, network.all_ts, strict=True):
        expected[head, tail] += 1 / ((network.all_hs == head) & (network.all_rs == relation)).sum()
    torch.testing.assert_close(network.A_in.to_dense(), expected)


def test_kgnnls_finds_its_labels_beyond_32_bits(train):
    network = ready(recipe(knowledge.KGNNLS)(), train)[0].network
    table, offset = network.get_interaction_table(torch.tensor([2**30]), torch.tensor([5]), torch.ones(1))
    assert table == {2**30 * offset + 5: 1}


def test_the_stand_in_for_torch_scatter():
    values, index = torch.tensor([[1.0, 2], [3, 2], [500, -500]]), torch.tensor([2, 2, 0])
    with old_libraries():
        from torch_scatter import scatter_mean, scatter_softmax
    assert scatter_mean(values, index, dim=0, dim_size=4).tolist() == [[500, -500], [0, 0], [2, 2], [0, 0]]
    low = 1 / (1 + np.e**2)
    np.testing.assert_allclose(scatter_softmax(values, index, dim=0), [[low, 0.5], [1 - low, 0.5], [1, 1]], rtol=1e-6)


class Own(KnowledgeRecommender):
    input_type = InputType.PAIRWISE

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.users, self.entities = (torch.nn.Embedding(n, config["size"]) for n in (self.n_users, self.n_entities))

    def predict(self, fields):
        return (self.users(fields[self.USER_ID]) * self.entities(fields[self.ITEM_ID])).sum(1)

    def full_sort_predict(self, fields):
        return -self.users(fields[self.USER_ID]) @ self.entities.weight[: self.n_items].T

    def calculate_loss(self, fields):
        return -self.predict(fields).mean()

    def calculate_kg_loss(self, fields):
        return self.entities(fields[self.TAIL_ENTITY_ID]).square().mean()


class Unphased(TrainingSettings):
    size: int = 4


class Phased(Unphased):
    train_rec_step: int = 1
    train_kg_step: int = 1


def test_a_class_of_ones_own_trains_its_graph_loss(train):
    adapter = recipe(Own, Settings=Phased)
    first, last = ready(adapter(), train)[0], fitted(adapter(max_epochs=2), train)
    attributes = [model.network.entities.weight[model.network.n_items :].norm(dim=1) for model in (first, last)]
    assert (attributes[1] < attributes[0]).all()
    assert last.score_all(np.arange(3)) is None  # its two ways of scoring disagree


def test_a_subclass_keeps_recboles_defaults_and_its_own_methods(train):
    class Deaf(knowledge.KGAT):
        def init_graph(self):
            return super().init_graph() * 0

    model = ready(recipe(Deaf)(layers=[5]), train)[0]
    assert model.network.layers == [64, 5] and not model.network.A_in.to_dense().any()


@pytest.mark.parametrize(
    ("model", "declared", "reason"),
    [
        (SASRec, {}, "SASRec: it is not one of"),
        (type("Lists", (GeneralRecommender,), {"input_type": InputType.LISTWISE}), {}, "Lists: its input_type"),
        (Own, {"Settings": Unphased}, "Own: nothing calls its calculate_kg_loss"),
        (Own, {"Settings": type("S", (TrainingSettings,), {"__annotations__": {"epochs": int}})}, "Own: epochs is a"),
        (knowledge.CKE, {"Settings": Phased}, "CKE: graph phases need"),
        (type("Sized", (Own,), {"calculate_loss": lambda s, f: s.calculate_kg_loss(f)}), {}, "Sized: .* reads 'size'"),
    ],
)
def test_what_cannot_train_is_refused_by_name(model, declared, reason, train):
    with pytest.raises(HakgError, match=reason):
        Loop(recipe(model, **declared)(), train)


def with_recboles_methods(network, name):
    """The same weights and tables under RecBole's own class."""
    theirs = copy(network)
    theirs.__class__ = CLASSES[name]
    if name == "KGNNLS":
        keys, labels = network.interaction_table
        users, items = np.divmod(keys.numpy(), network.offset)
        theirs.offset = 1000
        theirs.interaction_table = dict(zip((users * 1000 + items).tolist(), labels.tolist(), strict=True))
    if name == "RippleNet":
        theirs.ripple_set = network.triples[network.memories].permute(1, 0, 3, 2)
    if name == "MKR":
        units = [copy(unit) for unit in network.cc_unit]
        for unit in units:
            unit.__class__ = knowledge.mkr.CrossCompressUnit
        theirs._modules = network._modules | {"cc_unit": torch.nn.Sequential(*units)}
    return theirs


@pytest.mark.parametrize(
    ("adapter", "settings"),
    [
        (KGCN, {"n_iter": 1}),
        (KGCN, {"n_iter": 3, "neighbor_sample_size": 2}),
        (KGNNLS, {"n_iter": 3, "neighbor_sample_size": 3, "ls_weight": 50}),
        (RippleNet, {"n_memory": 5, "kg_weight": 1}),
        (CFKG, {"loss_function": "transe"}),
        (CFKG, {"loss_function": "inner_product"}),
        (KTUP, {"L1_flag": True, "use_st_gumbel": True}),
        (KTUP, {"L1_flag": False, "use_st_gumbel": False}),
        (MKR, {"low_layers_num": 2}),
    ],
)
def test_a_modern_adapter_has_recboles_losses_and_scores(adapter, settings, random_train, assert_same_gradients):
    model, batch = ready(adapter(embedding_size=6, negatives=2, **settings), random_train(0, density=0.3))
    ours, theirs = model.network, with_recboles_methods(model.network, adapter.__name__)
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter, std=0.5)

    def losses():
        torch.manual_seed(0)
        return model.loss(batch), sum(model.extra_losses(np.random.default_rng(0), 1.0))

    def scores():
        model.refresh()
        return model.score(*np.divmod(np.arange(7 * 9), 9))

    found, found_scores, rows = losses(), scores(), model.score_all(np.arange(7))
    model.network = theirs
    assert_same_gradients(sum(found), sum(losses()), ours.parameters())
    np.testing.assert_allclose(found_scores, scores(), atol=1e-5)
    assert (rows is None) == (adapter in (KTUP, MKR))
    np.testing.assert_allclose(found_scores if rows is None else rows.ravel(), scores(), atol=1e-5)


def test_link_samples_are_even_and_repeat_nothing_needlessly():
    heads, sets = np.array([2, 0, 2, 0, 0, 3]), (np.array([0, 2, 3, 4, 4]), np.array([0, 2, 1, 3]))
    np.random.seed(0)
    draws = np.array([sample_links(heads, 4, *sets, 3) for _ in range(500)])
    assert (draws[:, 1:] == [[-1], [5], [-1]]).all() and all(len(set(row)) == 3 for row in draws[:, 0])
    np.testing.assert_allclose(np.bincount(draws[:, 0].ravel()) / 500, [0.6] * 5, atol=0.07)


def test_neighbours_and_ripples_follow_the_graph(random_train):
    train = random_train(0)
    model = ready(KGCN(neighbor_sample_size=30), train)[0]
    stated = list(zip(model.view.head_entities, model.view.relations, model.view.tail_entities, strict=True))
    for entity, row in enumerate(
        zip(model.network.adj_relation.tolist(), model.network.adj_entity.tolist(), strict=True)
    ):
        around = {(r, h + t - entity) for h, r, t in stated if entity in (h, t)}
        assert set(zip(*row, strict=True)) == (around or {(0, entity)})
    network = ready(RippleNet(n_memory=200), train)[0].network
    links = [*stated, *((t, r + 4, h) for h, r, t in stated)]
    for user, items in enumerate(train.matrix.tolil().rows):
        seeds = {item + 1 for item in items}
        for hop in network.triples[network.memories[:, user + 1]].tolist():
            leaving = {link for link in links if link[0] in seeds}
            assert {*map(tuple, hop)} <= leaving and len({*map(tuple, hop)}) > 0.7 * len(leaving)
            seeds = {tail for _, _, tail in hop}
