"""A whole net with [anchor_free] heads, wherever one with [yolo] goes."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from simulated_cuda import Gpu
from stepping import batch_for
from support import CPU, CPU_PATHS, assert_near, graph_of, make_backend
from untrained import write_weights

import darknetpy
from darknetpy.errors import FileError
from darknetpy.formats.weights import read_weights
from darknetpy.formats.weights import write_weights as save
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.retarget import with_classes
from darknetpy.loader.plan import Planner
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather
from darknetpy.ops.head import Truths
from darknetpy.training.initial.heads import class_mixture, unlearnt_classes
from darknetpy.training.initial.transfer import carried_weights
from darknetpy.training.step.partial_labels import PartialLabels
from darknetpy.training.step.stepper import Stepper

IMAGES = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def cfg_text(bins, objectness):
    """Two scales, whose box and class convolutions are joined by a route."""
    down = "[conv]\nbatch_normalize=1\nfilters=16\nsize=3\nstride=2\npad=1\nactivation=swish\n"
    head = (
        f"[convolutional]\nfilters={4 * max(bins, 1) + objectness}\nactivation=linear\n"
        "[route]\nlayers=-2\n[convolutional]\nfilters=3\nactivation=linear\n[route]\nlayers=-3,-1\n"
        f"[anchor_free]\nclasses=3\nbins={bins}\nobjectness={objectness}\n"
    )
    net = "[net]\nbatch=8\nwidth=64\nheight=64\nchannels=3\nadamw=1\nlearning_rate=0.02\nflip=0\n"
    return f"{net}{3 * down}{head}[route]\nlayers=2\n{down}{head}"


YOLOV8, YOLOX = cfg_text(4, 0), cfg_text(0, 1)
both = pytest.mark.parametrize("text", [YOLOV8, YOLOX], ids=["yolov8", "yolox"])


def decoded(cfg, weights):
    model = darknetpy.load(cfg, weights, kernels="torch")
    return model.decode(model(IMAGES)).numpy()


@pytest.mark.parametrize(
    ("old", "new", "facts"),
    [
        ("filters=3", "filters=4", ["19 channels", "filters=3"]),
        ("bins=4", "bins=2", ["11 channels", "16 + 3"]),
        ("bins=4", "bins=4\ntop_k=5", ["top_k=10", "has 5"]),
        ("bins=4", "bins=1", ["one bin"]),
        ("3\nactivation=linear", "3\nactivation=logistic", ["activation=linear"]),
    ],
)
def test_a_head_that_cannot_work_is_refused(old, new, facts):
    with pytest.raises(FileError) as refusal:
        graph_of(YOLOV8.replace(old, new, 1))
    assert all(fact in str(refusal.value) for fact in facts), refusal.value


def test_heads_with_and_without_anchors_do_not_mix():
    yolo = "[route]\nlayers=2\n[conv]\nfilters=8\nactivation=linear\n[yolo]\nclasses=3\n"
    with pytest.raises(FileError, match="another kind of head"):
        graph_of(YOLOV8 + yolo)


@both
def test_it_learns_from_scratch(project, text):
    Path("tiny.cfg").write_text(text + "jitter=0\n")
    project.edit("shapes.data", "valid.txt", "train.txt")
    out = project.train(
        "-set max_batches=260 -set policy=sgdr -seed 1 -threads 1 -precision fp32 -map"
    )
    assert out.number(r"mAP@0.50\) = ([\d.]+)") > 0.6


@both
def test_the_engine_and_onnx_find_what_the_references_do(project, text):
    Path("tiny.cfg").write_text(text)
    write_weights()
    image = np.uint8(255 * IMAGES[0].permute(1, 2, 0))
    ours, reference = (
        darknetpy.Detector("tiny.cfg", "tiny.weights", device="cpu", kernels=kernels)(
            image, thresh=0.002
        )
        for kernels in ("native", "torch")
    )
    assert 0 < len(reference) < 80 * 3
    assert_near(ours.boxes, reference.boxes, 1e-4)
    assert_near(ours.scores, reference.scores, 1e-4)

    assert project.run("export tiny.cfg tiny.weights -out tiny.onnx -dynamic").status == 0
    boxes, scores = onnxruntime.InferenceSession("tiny.onnx").run(None, {"images": IMAGES.numpy()})
    rows = decoded("tiny.cfg", "tiny.weights")
    assert_near(boxes, rows[..., :4], 1e-5)
    assert_near(scores, rows[..., 5:], 1e-5)


@pytest.mark.parametrize("path", [CPU_PATHS[0], "emulated"])
def test_the_heads_inputs_are_not_rounded_under_bf16(path):
    run = Pass(make_backend(path, torch.bfloat16), 64, 64, torch.tensor([0, 0]))
    for x in Network(graph_of(YOLOV8), 0)(IMAGES.permute(0, 2, 3, 1).contiguous(), run):
        assert (x != x.bfloat16()).float().mean(dim=(0, 1, 2)).min() > 0.9


@both
def test_boxes_and_classes_are_carried_over_by_name(project, text):
    Path("tiny.cfg").write_text(text)
    write_weights()
    cfg = with_classes(Cfg.read("tiny.cfg"), 4)
    Path("new.cfg").write_text(cfg.text)
    mixture = class_mixture(["a", "b", "c"], ["C", "new", "a", "b"])
    old = read_weights("tiny.weights")
    new = carried_weights(old, graph_of(text), cfg.graph(), mixture)
    save(Path("new.weights"), new)
    before, after = decoded("tiny.cfg", "tiny.weights"), decoded("new.cfg", "new.weights")
    np.testing.assert_allclose(after[..., [0, 1, 2, 3, 7, 8, 5]], np.delete(before, 4, 2), 1e-5)
    assert after[..., 6].max() < 0.125
    assert unlearnt_classes(new.values, cfg.graph()) == [1]
    assert unlearnt_classes(old.values, graph_of(text)) == []


@both
def test_background_learns_as_if_an_unlabelled_class_were_not_there(text):
    network, run = Network(graph_of(text), 0), Pass(make_backend(CPU_PATHS[0]), 64, 64)
    head = network.graph.last_head
    partial = PartialLabels(np.array([[True, True, False]]), Planner(network.graph, 1, seed=0))
    partial.use(torch.from_numpy(partial.table_for(1, range(1))))
    truths = Truths.of([np.array([[0, 0.5, 0.5, 0.2, 0.2]])], CPU)
    x = torch.randn(1, 8, 8, head.channels)
    without = x.clone()
    without[..., -1] = -60
    gradient, expected = (network.loss([each], truths, run).gradients[0] for each in (x, without))
    expected[0, 3:5, 3:5] = gradient[0, 3:5, 3:5]  # the box's own cells stay as they are
    partial.weigh(head, x, gradient, 0)
    torch.testing.assert_close(gradient, expected)


def test_a_cuda_graph_replays_it_with_other_boxes(monkeypatch):
    def trained(cuda_graphs):
        with Gpu(monkeypatch) as gpu:
            backend = gpu.backend()
            graph = graph_of(YOLOX, batch=2, subdivisions=2, width=32, height=32)
            network = Network(graph, seed=0).to(backend.device)
            stepper = Stepper(network, backend, 5, None, cuda_graphs, None)
            for iteration in 1, 2, 3, 4:
                stepper.step(iteration, batch_for(stepper, iteration))
            return gather(network)

    np.testing.assert_array_equal(trained(True), trained(False))
