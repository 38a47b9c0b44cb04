"""Sums and dot products along triples, compiled and in torch's operations, against a loop over the triples."""

import pytest
import torch

from hakg.ops.triples import Triples


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("parts", [1, 3])
def test_values_and_gradients(parts, compiled, monkeypatch, assert_same_gradients):
    torch.manual_seed(0)
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda self: compiled))
    triples = Triples(*(torch.randint(bound, (40,)) for bound in (5, 3, 6)))  # with loops, repeats and a bare node
    states, relations, weights = (torch.randn(shape, requires_grad=True) for shape in ((7, 12), (3, 12), (40, parts)))
    sums, dots = [torch.zeros(12)] * 7, []
    for head, relation, tail, weight in zip(*triples, weights, strict=True):
        sums[head] = sums[head] + weight.repeat_interleave(12 // parts) * relations[relation] * states[tail]
        dots.append((states[head] * relations[relation] * states[tail]).view(parts, -1).sum(1))
    found = triples.weighted_sum(states, relations, weights), triples.dots(states, relations, parts)
    for ours, theirs in zip(found, map(torch.stack, (sums, dots)), strict=True):
        torch.testing.assert_close(ours, theirs)
        assert_same_gradients(ours.sin(), theirs.sin(), [states, relations, weights])


def test_no_triples_give_zeros():
    triples, states, relations = Triples(*torch.zeros(3, 0, dtype=torch.int64)), torch.ones(4, 6), torch.ones(1, 6)
    assert torch.equal(triples.weighted_sum(states, relations, torch.ones(0, 2)), torch.zeros(4, 6))
    assert triples.dots(states, relations, 2).shape == (0, 2)
