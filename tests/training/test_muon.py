"""muon=1, against torch's own Muon."""

import copy

import pytest
import torch
from runs import RUN, saved, unbroken
from support import assert_near, graph_of, make_backend

from darknetpy.model.network import Network
from darknetpy.training.optim.muon import orthogonalised
from darknetpy.training.optim.optimiser import Optimiser

CONV = "[convolutional]\nfilters={}\nsize={}\npad=1\ngroups={}\nactivation=leaky\n"
LAYERS = [(6, 3, 1), (6, 1, 1), (6, 3, 6), (6, 1, 1), (5, 3, 1), (6, 1, 1)]
CFG = (
    "[net]\nwidth=8\nheight=8\nchannels=3\nmuon=1\nlearning_rate=0.01\ndecay=0.1\nmax_batches=9\n"
    + "".join(CONV.format(*layer) for layer in LAYERS)
    + "[yolo]\nclasses=1\nnum=1\nanchors=4,4\n"
)
INNER = [1, 3, 4]


@pytest.mark.parametrize("shape", [(3, 8, 40), (2, 40, 8)])
def test_singular_values_come_near_to_1(shape):
    values = torch.linalg.svdvals(orthogonalised(1e-3 * torch.randn(shape)))
    assert 0.65 < values.min() <= values.max() < 1.2


def test_the_inner_dense_layers_follow_torchs_muon():
    network = Network(graph_of(CFG), seed=0)
    theirs = [network.layers[i].weights.detach().flatten(1).clone() for i in INNER]
    start = copy.deepcopy(theirs)
    reference = torch.optim.Muon(theirs, 0.01, 0.1, 0.9, adjust_lr_fn="match_rms_adamw")
    optimiser = Optimiser(network, make_backend("torch"))
    assert [len(buffer.parts) for group, buffer in optimiser.buffers if group.by_muon] == [3]
    for iteration in 1, 2, 3:
        for index, weights in zip(INNER, theirs, strict=True):
            weights.grad = network.layers[index].weights.grad.normal_().flatten(1).clone()
        optimiser.prepare(iteration)
        optimiser.apply()
        reference.step()
    for index, weights, first in zip(INNER, theirs, start, strict=True):
        # torch's works in bf16.
        assert_near(network.layers[index].weights.flatten(1) - first, weights - first, 0.05)


def test_a_step_that_is_not_finite_leaves_no_trace():
    network = Network(graph_of(CFG), seed=0)
    optimiser = Optimiser(network, make_backend("torch"))
    before = copy.deepcopy(network.state_dict())
    for gradients in optimiser.gradients():
        gradients.fill_(torch.nan)
    optimiser.prepare(1)
    optimiser.apply(torch.zeros(1))
    assert all(torch.equal(before[key], value) for key, value in network.state_dict().items())
    assert not any(x.any() for x in [*optimiser.gradients(), *optimiser.state().values()])


def test_a_run_resumes_exactly(project):
    project.edit("tiny.cfg", "[dropout]", CONV.format(8, 1, 1) + "[dropout]")
    flags = f"{RUN} -set muon=1"
    project.train(flags.replace("=12", "=5"))
    project.train(f"{flags} -resume")
    assert saved()["tiny_final.weights"] == unbroken(project, flags)["tiny_final.weights"]
