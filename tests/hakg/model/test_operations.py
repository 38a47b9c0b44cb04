"""Each fast or device-specific operation against torch's own."""

import pytest
import torch
from torch import nn

from baselines._kprn_lstm import lstm, portable_lstm
from baselines._mcrec_pooling import pool, portable_pool
from baselines._rkge_cell import portable_step, step
from baselines.bridge.transr import project
from hakg.model.gru import gru, portable_gru
from hakg.ops import graph_ops
from hakg.ops.modules import Dropout
from hakg.training.factor_models import _FusedRankingLoss, portable_ranking_loss


def leaves(*shapes, scale=1.0):
    torch.manual_seed(0)
    return [(scale * torch.randn(shape)).requires_grad_() for shape in shapes]


@pytest.fixture
def links():
    """Targets 1 and 4 have no links, and source 3 is unused."""
    return graph_ops.Links(torch.tensor([0, 3, 3, 4, 8, 8]), torch.tensor([0, 2, 2, 1, 4, 0, 1, 2]), 5)


@pytest.mark.parametrize("on_cpu", [True, False])
def test_softmax(links, on_cpu, monkeypatch, assert_same_gradients):
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda self: on_cpu))
    logits, mix = leaves((8, 3), (8, 3))
    expected = torch.cat([part.softmax(0) for part in logits.split([3, 1, 4])])
    assert_same_gradients(links.softmax(logits + 200) * mix, expected * mix, [logits])


@pytest.mark.parametrize("small_sum", [0, 1000])
@pytest.mark.parametrize("device", ["cpu", "cpu as a GPU", "cuda"])
def test_weighted_sum_and_gather(links, device, small_sum, monkeypatch, assert_same_gradients):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    if device == "cpu as a GPU":
        monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda self: False))
    monkeypatch.setattr(graph_ops, "GPU_SMALL_SUM", small_sum)
    monkeypatch.setattr(graph_ops, "GPU_PIECE", 2)
    values, weights, mix = leaves((5, 7), (8,), (5, 7))
    dense = torch.zeros(5, 5).index_put((links.targets, links.sources), weights, accumulate=True)
    rows, place = torch.tensor([4, 4, 0, 2, 4]), device.split()[0]

    moved = graph_ops.Links(links.starts.to(place), links.sources.to(place), 5)
    summed = moved.weighted_sum(values.to(place), weights.to(place)).cpu()
    assert_same_gradients(summed * mix, dense @ values * mix, [values, weights])
    gathered = graph_ops.gather(values.to(place), rows.to(place)).cpu()
    assert_same_gradients(gathered * mix, values[rows] * mix, [values])


@pytest.mark.parametrize("gru", [gru, portable_gru])
@pytest.mark.parametrize("scale", [1, 30])
def test_gru(gru, scale, assert_same_gradients):
    inputs, state, mix = leaves((6, 32), (4, 32), (6, 32))
    cell, rows = nn.GRUCell(32, 32), torch.tensor([0, 3, 3, 1, 0, 3])
    ours, expected = gru(cell, scale * inputs, state, rows), cell(scale * inputs, state[rows])
    assert_same_gradients(ours * mix, expected * mix, [inputs, state, *cell.parameters()], 1e-3)


@pytest.mark.parametrize("lstm", [lstm, portable_lstm])
def test_lstm(lstm, assert_same_gradients):
    inputs, state, memory, mix = leaves((3, 5), (4, 32), (4, 32), (2, 6, 32))
    cell, steps, rows = nn.LSTMCell(5, 32), torch.tensor([2, 0, 0, 1, 2, 2]), torch.tensor([0, 3, 3, 1, 0, 3])
    ours = lstm(inputs @ cell.weight_ih.T + cell.bias_ih, steps, state @ cell.weight_hh.T + cell.bias_hh, memory, rows)
    expected = cell(inputs[steps], (state[rows], memory[rows]))
    assert_same_gradients(
        torch.stack(ours) * mix, torch.stack(expected) * mix, [inputs, state, memory, *cell.parameters()]
    )


def test_rkges_fused_step(assert_same_gradients):
    inputs, recurrent, state, mix = leaves((4, 33), (5, 33), (5, 32), (5, 32))
    arguments = inputs, torch.tensor([3, 0, 3, 1, 1]), recurrent, state, torch.tensor([1, 1, 1, 0, 1]).bool()
    assert_same_gradients(step(*arguments) * mix, portable_step(*arguments) * mix, [inputs, recurrent, state])


def test_mcrecs_fused_pooling(assert_same_gradients):
    """Three pairs with two windows, none and one."""
    by_tap, mix = leaves((7, 32), (3, 32))
    arguments = by_tap, torch.tensor([0, 3, 6, 6, 6, 6, 9]), torch.tensor([0, 1, 2, 0, 4, 5, 3, 1, 5]), 2
    assert_same_gradients(pool(*arguments) * mix, portable_pool(*arguments) * mix, [by_tap])


@pytest.mark.parametrize("scale", [0.3, 8])
def test_fused_ranking_loss(scale, assert_same_gradients):
    tables = leaves((4, 19), (6, 19), scale=scale)
    arguments = *tables, torch.tensor([1, 3, 1]), torch.tensor([[0, 2, 2], [2, 5, 0], [4, 3, 5]]), 0.02
    assert_same_gradients(3 * _FusedRankingLoss.apply(*arguments), 3 * portable_ranking_loss(*arguments), tables)


def test_grouped_projection(assert_same_gradients):
    vectors, matrices, mix = leaves((5, 3, 4), (5, 4 * 2), (5, 3, 2))
    expected = vectors @ matrices.view(5, 4, 2)[[1, 1, 3, 3, 3]]
    assert_same_gradients(project(vectors, matrices, [0, 2, 0, 3]) * mix, expected * mix, [vectors, matrices])


def test_dropout_keeps_the_mean_and_is_off_in_evaluation():
    torch.manual_seed(0)
    ones, dropout = torch.ones(501, 401), Dropout(0.3)
    dropped = dropout(ones)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.7], rel=1e-4)
    assert [dropped.view(-1)[k::4].mean().item() for k in range(4)] == pytest.approx([1] * 4, abs=0.015)
    assert dropout.eval()(ones) is ones
