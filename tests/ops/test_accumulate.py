"""The kernels that stand in for autograd's sums and for the casts of the weights."""

import pytest
import torch

from darknetpy.ops import accumulate as sums
from darknetpy.ops.adam import Adam, adam
from darknetpy.ops.sgd import Sgd, sgd


def learning(*shape, device):
    parameter = torch.zeros(shape, device=device)
    parameter.grad = torch.randn_like(parameter)
    return parameter


def test_many_gradients_are_added_in_few_launches(typed, monkeypatch):
    layers = [
        tuple(learning(size, device=typed.device) for size in (weights, 3, 3))
        for weights in (5000, *range(1, 40), 4097)
    ]
    calls = []
    call = typed.kernels.call
    monkeypatch.setattr(typed.kernels, "call", lambda *given: calls.append(call(*given)))
    added = []
    totals = sums.GradientSums(typed.kernels, layers, added.append)
    expected = []
    for weights, biases, scales in layers:
        vectors = totals.vectors_of(weights)
        dweights = torch.randn_like(weights).to(typed.dtype)
        expected.append(weights.grad + dweights)
        expected.append(biases.grad + vectors.dbiases.normal_())
        expected.append(scales.grad + vectors.dscales.normal_())
        totals.add(weights, dweights, vectors)
    assert len(added) == sums.MOST_TENSORS
    totals.flush()
    parameters = [parameter for layer in layers for parameter in layer]
    assert len(calls) == 2 and list(map(id, added)) == list(map(id, parameters))
    assert all(x.grad.equal(total) for x, total in zip(parameters, expected, strict=True))


def test_weights_without_a_sum_get_one_in_fp32(typed):
    weights = torch.zeros(4, 3, 3, 5, device=typed.device)
    term = torch.randn_like(weights).to(typed.dtype)
    totals = sums.GradientSums(typed.kernels, [(weights, learning(4, device=typed.device), None)])
    totals.add(weights, term, totals.vectors_of(weights))
    assert weights.grad.dtype == torch.float32 and weights.grad.equal(term.float())


def test_two_terms_for_one_sum_are_refused(backend):
    total = torch.zeros(3, device=backend.device)
    with pytest.raises(ValueError, match="check failed"):
        sums.accumulate(backend.kernels, [(total, total + 1), (total, total + 2)])


@pytest.mark.parametrize("unscale", [0, 1])
@pytest.mark.parametrize("rule", ["sgd", "adam"])
def test_a_step_rounds_the_first_parameters(typed, rule, unscale):
    state = torch.rand(4, 9000, device=typed.device)
    dtype = torch.bfloat16 if typed.dtype == torch.float32 else typed.dtype
    rounded = state[0, :4101].to(dtype)
    before = rounded.clone()
    factor = state.new_tensor([unscale])
    if rule == "sgd":
        sgd(typed, Sgd(state.new_tensor([0.1]), 0.9, 0.5, 1, 5000, factor), *state[:3], rounded)
    else:
        step = Adam(state.new_tensor([0.1, 2, 3]), 0.9, 0.99, 1e-6, 0.5, 1, 5000, False, factor)
        adam(typed, step, *state, rounded)
    assert rounded.equal(state[0, :4101].to(dtype))
    assert rounded.equal(before) == (unscale == 0)
