"""On a GPU, producers write into their route's buffer, and a shared output is activated once."""

from dataclasses import replace

import pytest
import torch
from support import GPU_PATHS, assert_near, graph_of, make_backend

from darknetpy.model.layers import Pass
from darknetpy.model.network import Network

CONV = "[convolutional]\nbatch_normalize=1\nfilters=8\nsize={}\npad=1\nactivation=mish\n"
CFG = (
    "[net]\nwidth=32\nheight=32\nchannels=3\nmax_batches=1\n"
    + (CONV.format(3) + "stride=4\n")  # 0: two convolutions read it
    + CONV.format(1)
    + "[route]\nlayers=0\n"
    + CONV.format(3)
    + "[shortcut]\nfrom=1\n"  # 4
    + "[route]\nlayers=3\n[maxpool]\nsize=3\nstride=1\n"  # 6
    + "[route]\nlayers=1\n[maxpool]\nsize=2\nstride=2\n[upsample]\n"  # 9
    + "[route]\nlayers=3\n[dropout]\nprobability=.2\n"  # 11
    + "[route]\nlayers=4,1,6,9,11\n"
    + "[convolutional]\nfilters=6\nsize=1\nactivation=linear\n"
    + "[yolo]\nmask=0\nanchors=9,9\nclasses=1\nnum=1\n"
)
# As in yolov4-tiny's blocks.
POOLED_ROUTE = (
    "[net]\nwidth=32\nheight=32\nchannels=3\nmax_batches=1\n"
    + (CONV.format(3) + "stride=4\n")
    + "[route]\nlayers=0\ngroups=2\ngroup_id=1\n"
    + CONV.format(3)
    + "[route]\nlayers=0,2\n[maxpool]\nsize=2\nstride=2\n"
    + CFG[CFG.index("[convolutional]\nfilters=6") :]
)


def run(backend, training, cfg=CFG):
    torch.manual_seed(0)
    network = Network(graph_of(cfg), seed=1).to(backend.device)
    for layer in network.convolutions[:-1]:
        layer.rolling_variance.fill_(1)
    images = torch.randint(256, (4, 32, 32, 3), dtype=torch.uint8).to(backend.device)
    clock = torch.tensor([1, 0], device=backend.device) if training else None
    momenta = torch.tensor([0.1, 0.2], device=backend.device)
    with backend.library_settings():
        (y,) = network(images, Pass(backend, 32, 32, clock, momenta))
        dy = torch.randn(y.shape).to(y.device)
        return y, *torch.autograd.grad(y, list(network.parameters()), dy)


@pytest.mark.parametrize("path", GPU_PATHS)
@pytest.mark.parametrize("library", [False, True], ids=["ours", "library"])
@pytest.mark.parametrize("training", [True, False], ids=["training", "inference"])
@pytest.mark.parametrize("cfg", [CFG, POOLED_ROUTE], ids=["places", "pooled route"])
def test_the_results_are_the_references(path, library, training, cfg):
    backend = replace(make_backend(path), use_cudnn=library)
    results = [run(each, training, cfg) for each in (backend, backend.references())]
    for ours, reference in zip(*results, strict=True):
        assert_near(ours, reference, 1e-4)


@pytest.mark.parametrize("path", GPU_PATHS)
@pytest.mark.parametrize("library", [False, True], ids=["ours", "library"])
def test_keeping_the_activated_inputs_changes_no_bit(path, library):
    backend = replace(make_backend(path, torch.bfloat16), use_cudnn=library)
    results = [run(replace(backend, keeps_inputs=keeps), True) for keeps in (False, True)]
    assert all(map(torch.equal, *results))


def test_nothing_is_copied_or_activated_twice(monkeypatch):
    backend, stores = make_backend("emulated"), []
    call = backend.kernels.call

    def record(kernel, *arguments):
        if kernel == "store" and arguments[0].gradient is None:
            stores.append(arguments)
        call(kernel, *arguments)

    monkeypatch.setattr(backend.kernels, "call", record)
    run(backend, training=True)
    into_the_route = [out.storage_offset() for _, _, out in stores if out.stride(2) == 40]
    assert into_the_route == [0, 8]  # the shortcut's own sum, and the convolution's activation
    first_layer = stores[0][0].values
    assert sum(source.values.is_set_to(first_layer) for source, _, _ in stores) == 1
