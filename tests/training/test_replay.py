"""A CPU replays its recorded step, to the bit."""

import numpy as np
import pytest
import torch
from stepping import CFG, CONVOLUTION, make_stepper, train, values
from support import graph_of, make_backend

from darknetpy.loader.plan import Planner
from darknetpy.model.network import Network
from darknetpy.training.optim import optimiser
from darknetpy.training.step import stepper as stepper_module
from darknetpy.training.step.partial_labels import PartialLabels

PLAIN = CONVOLUTION.replace("stride=2", "stride=1")
# Gradients that autograd sums, a group of channels, and parameters that are left to autograd.
BRANCHES = CFG.replace(
    "[dropout]",
    f"[route]\nlayers=-1\ngroups=2\ngroup_id=1\n{PLAIN}{PLAIN}{PLAIN}share_index=-1\n"
    "[shortcut]\nfrom=0\nweights_type=per_channel\n[route]\nlayers=-1,0,2\n[dropout]",
)
STEPS = range(1, 7)


def replayed_and_not(monkeypatch, make):
    """Each run's losses and weights. Only the second goes through the layers at every step."""
    results = []
    for passes in 2, len(STEPS):
        stepper, calls = make(), []
        stepper.network.register_forward_pre_hook(lambda *_, calls=calls: calls.append(1))
        results.append((train(stepper, STEPS), values(stepper).tolist()))
        assert len(calls) == passes * stepper.network.graph.net.subdivisions
        monkeypatch.setattr(stepper_module, "replayer_for", lambda *_: None)
    return results


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("large", [optimiser.LARGE, 300], ids=["flat", "lone"])
def test_a_replay_changes_no_bit(monkeypatch, dtype, large):
    monkeypatch.setattr(optimiser, "LARGE", large)
    backend = make_backend(None, dtype)
    ours, theirs = replayed_and_not(monkeypatch, lambda: make_stepper(backend, cfg=BRANCHES))
    assert ours == theirs


def test_a_replay_follows_each_steps_labelled_classes(monkeypatch):
    def make():
        network = Network(graph_of(CFG), seed=0)
        partial = PartialLabels(np.eye(2, dtype=bool), Planner(network.graph, 2, seed=1))
        return stepper_module.Stepper(network, make_backend(None), 5, partial=partial)

    ours, theirs = replayed_and_not(monkeypatch, make)
    assert ours == theirs
