"""The update rules, against torch.optim and against Darknet's per-layer keys."""

import numpy as np
import pytest
import torch
from support import graph_of, make_backend

from darknetpy.model.network import Network
from darknetpy.ops.adam import Adam, adam
from darknetpy.ops.sgd import Sgd, sgd
from darknetpy.training.optim import optimiser as optimiser_module
from darknetpy.training.optim.optimiser import Optimiser

CFG = """[net]
width=4
height=4
channels=3
batch=4
learning_rate=0.01
momentum=0
decay=0
max_batches=2006
{net}
[convolutional]
filters=2
batch_normalize=1
activation=leaky
{first}
[convolutional]
filters=2
activation=leaky
{second}
[convolutional]
filters=6
activation=linear
[yolo]
classes=1
"""


def trainer(backend=None, net="", first="", second=""):
    text = CFG.format(net=net, first=first, second=second)
    if "decay" in net:
        text = text.replace("decay=0\n", "", 1)
    backend = backend or make_backend(None)
    network = Network(graph_of(text), seed=1).to(backend.device)
    return network, Optimiser(network, backend)


def advance(network, optimiser, iteration, gradient=4.0):
    """Returns how far each layer's first weight has moved."""
    before = [layer.weights.flatten()[0].item() for layer in network.weighted]
    sum(gradient * part.sum() for part in network.parameters()).backward()
    optimiser.prepare(iteration)
    optimiser.apply()
    after = [layer.weights.flatten()[0].item() for layer in network.weighted]
    return np.subtract(before, after)


@pytest.mark.parametrize("decoupled", [False, True])
def test_adam_equals_torchs(any_backend, decoupled):
    random, size, decayed = torch.Generator().manual_seed(0), 5003, 4099
    state = torch.zeros(4, size, device=any_backend.device)
    state[0] = torch.randn(size, generator=random)
    parts = [part.clone() for part in state[0].split([decayed, size - decayed])]
    groups = [{"params": parts[:1], "weight_decay": 0.3}, {"params": parts[1:], "weight_decay": 0}]
    kind = torch.optim.AdamW if decoupled else torch.optim.Adam
    oracle = kind(groups, 0.1, (0.8, 0.95), 1e-3)
    for t in range(1, 4):
        state[1] = torch.randn(size, generator=random)
        parts[0].grad, parts[1].grad = (state[1] / 8).split([decayed, size - decayed])
        oracle.step()
        rate = state.new_tensor([0.1, 1 / (1 - 0.8**t), 1 / (1 - 0.95**t)])
        step = Adam(rate, 0.8, 0.95, 1e-3, 0.3, 1 / 4, decayed, decoupled, state.new_tensor([0.5]))
        adam(any_backend, step, *state)
        torch.testing.assert_close(state[0], torch.cat(parts))
        assert not state[1].any()


def test_a_skipped_step_only_clears_the_gradients(any_backend):
    state, skip = (
        torch.ones(4, 70, device=any_backend.device),
        torch.zeros(1).to(any_backend.device),
    )
    expected = state.clone()
    expected[1] = 0
    state[1] = torch.nan
    sgd(any_backend, Sgd(skip + 1, 0.9, 0.1, 1, 30, skip), *state[:3])
    assert state.equal(expected)
    state[1] = torch.inf
    adam(any_backend, Adam(state.new_ones(3), 0.9, 0.9, 0.1, 0.1, 1, 30, True, skip), *state)
    assert state.equal(expected)


def test_darknets_adam_takes_the_batchs_sum_and_decays_every_parameter(any_backend):
    network, optimiser = trainer(any_backend, net="adam=1\nB1=0.8\nB2=0.9\neps=2\ndecay=0.5")
    twins = [part.detach().clone() for part in network.parameters()]
    oracle = torch.optim.Adam(twins, 0.01, (0.8, 0.9), 2, weight_decay=0.5 * 4)
    for iteration, gradient in enumerate([3.0, -1.0, 2.0], 1):
        advance(network, optimiser, iteration, gradient)
        for twin in twins:
            twin.grad = torch.full_like(twin, gradient)
        oracle.step()
    torch.testing.assert_close([part.detach() for part in network.parameters()], twins)


@pytest.mark.parametrize(
    ("keys", "moves"),
    [
        ({"second": "learning_rate=0.5"}, [[1, 0.5, 1]] * 3),
        ({"second": "dont_update=2"}, [[1, 0, 1], [1, 0, 1], [1, 1, 1]]),
        ({"second": "train_only_bn=1"}, [[0, 0, 1]] * 3),
        ({"net": "burn_in=1", "first": "burnin_update=2"}, [[0, 1, 1], [1, 1, 1], [1, 1, 1]]),
    ],
)
def test_a_layers_keys_set_its_rate_and_start(any_backend, keys, moves):
    network, optimiser = trainer(any_backend, **keys)
    found = [advance(network, optimiser, iteration) / 0.01 for iteration in (1, 2, 3)]
    np.testing.assert_allclose(found, moves, atol=1e-4)


def test_the_average_runs_from_half_way_and_replaces_the_weights_1000_before_the_end():
    network, optimiser = trainer(net="ema_alpha=0.5")
    moves = [advance(network, optimiser, iteration)[0] / 0.01 for iteration in range(1002, 1008)]
    # The weights of 1003 to 1005 are 2, 3 and 4 steps on, which average to 3.25.
    np.testing.assert_allclose(np.cumsum(moves), [1, 2, 3, 4, 3.25, 4.25], atol=1e-4)


@pytest.mark.parametrize("large", [5, 1000])
def test_adam_and_the_average_resume_exactly(monkeypatch, large):
    monkeypatch.setattr(optimiser_module, "LARGE", large)
    (whole, unbroken), (second, resumed) = (trainer(net="adam=1\nema_alpha=0.5") for _ in range(2))
    for iteration in range(1002, 1008):
        if iteration == 1005:
            second.load_state_dict(whole.state_dict())
            resumed.load_state(unbroken.state())
        advance(whole, unbroken, iteration, iteration % 3 + 1.0)
        if iteration >= 1005:
            advance(second, resumed, iteration, iteration % 3 + 1.0)
    torch.testing.assert_close(second.state_dict(), whole.state_dict(), rtol=0, atol=0)
