"""The fast adapters compute what RecBole's own methods do."""

import numpy as np
import pytest
import torch

from baselines._kgat_aggregator import aggregate, portable_aggregate
from baselines.bprmf import BPRMF
from baselines.cke import CKE
from baselines.kgat import KGAT
from baselines.lightgcn import LightGCN
from baselines.neumf import NeuMF
from hakg import Train
from hakg.training.loop import Loop

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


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
