"""The public Python functions, and the torch module."""

import copy
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from support import ROOT, assert_near
from untrained import write_weights

import darknetpy
from darknetpy.training.optim.schedule import learning_rate

IMAGE = "images/valid_000.jpg"
BOXES = [[[1, 0.5, 0.5, 0.3, 0.3]], []]


@pytest.fixture
def detector(project):
    write_weights()
    return darknetpy.Detector(Path("tiny.cfg"), Path("tiny.weights"), "shapes.data", device="cpu")


def test_importing_loads_no_library_and_every_export_is_typed():
    script = "import sys, darknetpy; assert not {'torch', 'numpy', 'cv2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
    source = Path(darknetpy.__file__)
    for name in darknetpy.__all__:
        assert f"import {getattr(darknetpy, name).__name__} as {name}\n" in source.read_text()
    assert source.with_name("py.typed").exists()


def test_every_form_of_an_image_gives_the_same(detector):
    bgr, expected = cv2.imread(IMAGE), detector(IMAGE)
    assert len(expected) > 1 and (np.diff(expected.scores) <= 0).all()
    assert expected.names == [detector.names[label] for label in expected.classes]
    for found in detector(bgr, bgr=True), *detector([Path(IMAGE), bgr[..., ::-1]]):
        assert found.boxes == pytest.approx(expected.boxes, abs=1e-3) and found.size == (256, 256)
    assert detector(bgr).highest != expected.highest and detector([]) == []
    grey = bgr[..., 0]
    assert detector(grey).highest == detector(np.dstack([grey] * 3)).highest


def test_a_grey_network_takes_colour_arrays(project):
    project.edit("tiny.cfg", "channels=3", "channels=1")
    write_weights(channels=1)
    detector, bgr = darknetpy.Detector("tiny.cfg", "tiny.weights"), cv2.imread(IMAGE)
    expected = detector(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)).highest
    assert detector(bgr, bgr=True).highest == detector(bgr[..., ::-1]).highest == expected


def test_calls_are_quiet_and_leave_the_process_as_it_was(project):
    def state():
        settings = torch.get_num_threads(), cv2.getNumThreads(), torch.is_grad_enabled()
        handler, files = signal.getsignal(signal.SIGINT), sorted(os.listdir())
        return settings, handler, files, dict(os.environ), torch.get_rng_state().tolist()

    write_weights()
    before, threads = state(), torch.get_num_threads() + 1
    darknetpy.load("tiny.cfg", "tiny.weights")(torch.zeros(1, 3, 64, 64))
    darknetpy.Detector("tiny.cfg", "tiny.weights", threads=threads)([IMAGE])
    darknetpy.evaluate("shapes.data", "tiny.cfg", "tiny.weights", threads=threads, coco=True)
    darknetpy.calc_anchors("shapes.data", "tiny.cfg")
    assert state() == before and not any(project.capsys.readouterr())
    project.edit("shapes.data", "backup =", "bakup =")
    with pytest.warns(UserWarning, match="bakup is unknown"):
        darknetpy.calc_anchors("shapes.data", "tiny.cfg")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("detector(None)", "cv2.imread gives None"),
        ("detector(np.zeros((8, 8, 3)))", "float64 of shape"),
        ("detector(np.zeros((3, 8, 8), np.uint8))", "must be uint8, of height x width x 3"),
        ("detector([IMAGE, 'none.jpg'])", "none.jpg: cannot read"),
        ("detector(IMAGE, thresh=25)", "thresh must be from 0 to 1"),
        ("darknetpy.Detector('tiny.cfg', 'tiny.weights', ['a'])", "1 names, but tiny.cfg:36"),
        ("darknetpy.Detector('tiny.cfg', 'tiny.weights', device='gpu')", "device must be"),
        ("darknetpy.load('tiny.cfg', 'none.weights')", "none.weights: cannot read"),
        ("darknetpy.load('tiny.cfg', kernels='fast')", "kernels must be"),
        ("darknetpy.load('tiny.cfg', overrides={'widht': 32})", "Did you mean width"),
        ("model(torch.zeros(1, 64, 64, 3))", "must be N x 3 x H x W"),
        ("model(torch.zeros(1, 3, 64, 64).byte())", "floats from 0 to 1"),
        ("model(torch.zeros(1, 3, 60, 64))", "multiples of 8"),
        ("model.double()(images)", "must stay float32"),
        ("model.to('meta')(images.to('meta'))", "kernels='torch'"),
        ("model.loss(model(images), BOXES[:1])", "2 images, but boxes for 1"),
        ("model.loss(model(images), [[[0, 20, 20, 9, 9]], []])", "size from 0 to 1"),
        ("model.loss(model(images), [[[3, .5, .5, .1, .1]], []])", "class from 0 to 2"),
        ("model.loss(model(images)[0], BOXES)", "pass the list"),
    ],
)
def test_a_mistake_raises_our_error(detector, call, message):
    given = {"model": darknetpy.load("tiny.cfg"), "images": torch.zeros(2, 3, 64, 64)}
    with pytest.raises(darknetpy.DarknetError, match=message):
        eval(call, globals() | given | {"detector": detector})


@pytest.mark.parametrize("kernels", ["auto", "torch"])
@pytest.mark.parametrize("case", ["v2", "v4", "csp"])
def test_torchs_sgd_takes_darknets_steps(case, kernels):
    folder = ROOT / "tests/parity/steps" / case
    arrays = np.load(folder / "case.npz")
    model, before, after = (
        darknetpy.load(folder / "net.cfg", folder / f"{name}.weights", kernels=kernels)
        for name in ("net", "net", "after")
    )
    net = model.train().network.graph.net
    groups = [
        {"params": [x for x in model.parameters() if x.ndim > 1], "weight_decay": net.decay},
        {"params": [x for x in model.parameters() if x.ndim == 1]},
    ]
    optimiser = torch.optim.SGD(groups, momentum=net.momentum)
    for i, images in enumerate(torch.from_numpy(arrays["images"]) / 255):
        rows, total = arrays[f"boxes{i}"], 0
        for part in np.split(np.arange(len(images)), net.subdivisions):
            boxes = [rows[rows[:, 0] == image, 1:] for image in part]
            loss = model.loss(model(images[part]), boxes) / net.subdivisions
            loss.backward()
            total += loss.item()
        assert total == pytest.approx(arrays["loss"][i], rel=1e-3)
        for group in optimiser.param_groups:
            group["lr"] = learning_rate(net.schedule, i + 1)
        optimiser.step()
        optimiser.zero_grad()
    ours, start, end = (
        torch.nn.utils.parameters_to_vector(x.parameters()) for x in (model, before, after)
    )
    assert (ours - end).norm() <= 1e-3 * (end - start).norm() and model.seen == after.seen


def test_the_model_decodes_what_the_detector_finds_at_any_size(project):
    write_weights()
    image = np.ascontiguousarray(cv2.imread(IMAGE)[:96, :128])
    size = {"width": 128, "height": 96}
    found = darknetpy.Detector("tiny.cfg", "tiny.weights", overrides=size)(image)
    model = darknetpy.load("tiny.cfg", "tiny.weights")
    outputs = model(torch.from_numpy(image).permute(2, 0, 1)[None] / 255)
    assert not model.training and outputs[0].shape == (1, 16, 12, 16)
    rows = model.decode(outputs)[0]
    x, y, w, h, _, *scores = rows[rows[:, 5:].amax(dim=1).argmax()].tolist()
    edges = np.array([x - w / 2, y - h / 2, x + w / 2, y + h / 2]) * ((128, 96) * 2)
    assert [*edges, max(scores)] == pytest.approx([*found.boxes[0], found.scores[0]], abs=1e-3)


def test_the_model_can_be_saved_copied_and_pickled(project):
    write_weights()
    model, images = darknetpy.load("tiny.cfg", "tiny.weights"), torch.rand(2, 3, 64, 64)
    expected, file, fresh = model(images)[0], io.BytesIO(), darknetpy.load("tiny.cfg")
    model.save("again.weights")
    assert Path("again.weights").read_bytes() == Path("tiny.weights").read_bytes()
    torch.save(model, file)
    fresh.load_state_dict(model.state_dict())
    thawed = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for twin in copy.deepcopy(model), thawed, fresh.eval():
        assert twin(images)[0].equal(expected)
    assert not model.train()(images)[0].equal(expected)


def test_gradients_reach_the_images_and_autocast_is_followed(project):
    write_weights()
    images, gradients = torch.rand(2, 3, 64, 64, requires_grad=True), []
    for kernels in "auto", "torch":
        model = darknetpy.load("tiny.cfg", "tiny.weights", kernels=kernels)
        gradients += torch.autograd.grad(model(images)[0].square().sum(), images)
        with torch.autocast("cpu", torch.bfloat16):
            rough = model.loss(model(images), BOXES)
        exact = model.loss(model(images), BOXES)
        assert rough.dtype == torch.float32 and rough != exact
        assert_near(rough, exact, 2**-6)
        rough.backward()
    assert_near(*gradients, 2e-5)
