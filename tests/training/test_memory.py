"""What a run says that it needs, and what it does when memory runs out."""

import os
import re
import resource
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch
from stepping import CFG, batch_for, limit_memory, make_stepper, train, values
from support import PATHS, ROOT, graph_of, make_backend

from darknetpy.errors import TrainingError
from darknetpy.graph.graph import load_graph
from darknetpy.model.network import Network
from darknetpy.training.memory import planner
from darknetpy.training.memory.estimate import MemoryEstimate, gpu_peak, largest_size

TORCH, OURS = make_backend("torch"), make_backend(PATHS[0])
LIMITED = """
import resource, sys
import darknetpy.training.setup
from darknetpy.cli import main
darknetpy.training.memory.planner.room = lambda device: 10**12  # so the limit is a surprise
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 1_750_000_000,) * 2)
sys.exit(main())
"""
MEASURED = """
import os, sys, torch
from stepping import make_stepper, train
from darknetpy.system import machine
from darknetpy.system import usage
from darknetpy.ops.devices import Hardware, choose_backend
backend = choose_backend(Hardware(-1, 1, "fp32", "auto"), training=True)
cfg, side = open(sys.argv[1]).read(), sys.argv[2]
for batch in (1, 5):
    train(make_stepper(backend, cfg=cfg, width=side, height=side, batch=batch, subdivisions=1), [1])
    print(usage.peak_bytes(os.getpid()))
"""


def test_fewer_subdivisions_at_once_repeat_the_iteration_with_no_trace():
    roomy, short = make_stepper(TORCH, at_once=2), make_stepper(TORCH, at_once=4)
    ran = limit_memory(short, lambda images: len(images) <= 5)
    assert train(short) == train(roomy) and values(short).equal(values(roomy)) and ran == [4] * 6
    (notice,) = short.notices()
    assert all(fact in notice for fact in ("iteration 1", "16 x 16", "2 subdivisions at once"))


def test_a_smaller_size_runs_more_at_once():
    stepper = make_stepper(TORCH, at_once=4)
    ran = limit_memory(stepper, lambda images: images[..., 0].numel() <= 2 * 16 * 16)
    for iteration, side in enumerate((16, 8), 1):
        stepper.step(iteration, batch_for(stepper, iteration, side))
    assert ran == [2, 2, 2, 2, 8]


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
    ],
    ids=["numpy", "torch", "cuDNN"],
)
def test_a_split_is_said_and_equals_more_subdivisions(error):
    more, short = make_stepper(OURS, subdivisions=4), make_stepper(OURS, subdivisions=1)
    limit_memory(short, lambda images: len(images) <= 3, error)
    assert train(short) == train(more) and values(short).equal(values(more))
    assert "changes batch norm, as -set subdivisions=4 would" in short.notices()[-1]


def test_another_error_is_not_taken_for_a_lack_of_memory():
    stepper = make_stepper(OURS)
    limit_memory(stepper, lambda images: False, RuntimeError("an illegal memory access"))
    with pytest.raises(RuntimeError, match="illegal"):
        train(stepper)


def test_a_failed_attempt_frees_its_tensors_before_the_next():
    stepper, held = make_stepper(OURS), []

    def fits(images):
        assert len(images) == 2 or held[0]() is None
        held.append(weakref.ref(images))
        return len(images) == 1

    limit_memory(stepper, fits)
    train(stepper, [1])
    assert len(held) == 9


def test_a_split_is_resumed_unless_the_subdivisions_have_changed():
    short = make_stepper(OURS, subdivisions=1)
    limit_memory(short, lambda images: len(images) <= 2)
    train(short, [1])
    for count, launches in ((1, [2] * 4), (2, [4] * 2)):
        resumed = make_stepper(OURS, stored=short.state(), subdivisions=count)
        ran = limit_memory(resumed, lambda images: True)
        train(resumed, [2])
        (notice,) = resumed.notices()
        assert ran == launches and ("that split is dropped" in notice) == (count == 2)


@pytest.mark.parametrize(
    ("random", "side", "advice"),
    [
        (0, 170, "is 160 x 96. Add -set width=160 -set height=96."),
        (1, 170, "is 96 x 64, which random= takes up to 160 x 128. Add -set width=96"),
        (0, 20, "No smaller size would."),
    ],
)
def test_where_one_image_does_not_fit_the_largest_size_is_named(random, side, advice):
    stepper = make_stepper(OURS, cfg=f"{CFG}random={random}", width=320, height=192, batch=4)
    limit_memory(stepper, lambda images: images.shape[2] <= side)
    with pytest.raises(TrainingError, match="one image of 320 x 192 does not fit") as caught:
        train(stepper)
    assert advice in str(caught.value)


def test_a_gpu_starts_with_as_many_at_once_as_its_memory_holds(monkeypatch):
    graph = load_graph(str(ROOT / "cfg/yolov4.cfg"), {"batch": "64", "subdivisions": "32"})
    card = type("Card", (), {"total_memory": 0})
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    backend = type(TORCH)(torch.device("cuda"), torch.bfloat16, make_backend("emulated").kernels)
    area, counts = largest_size(graph)[0] ** 2, []
    for room in (1e8, 8e9, 16e9, 140e9):
        monkeypatch.setattr(planner, "room", lambda device, room=room: int(room))
        memory = planner.MemoryPlanner(graph, backend, None, {})
        parts, images = memory.split.largest_launch(area)
        assert parts == 1 or memory.need.total(images) < room
        counts.append(parts)
    assert counts[0] == 1 < counts[1] < counts[2] < counts[3] == 32 and not memory.notices


def test_yolov2_at_1088_is_fitted_to_a_small_machine_before_it_starts(monkeypatch):
    def fit(room, side=1088):
        settings = {"width": side, "height": side, "batch": 64, "subdivisions": 8}
        graph = graph_of((ROOT / "cfg/yolov2.cfg").read_text(), **settings)
        monkeypatch.setattr(planner, "room", lambda device: int(room))
        return planner.MemoryPlanner(graph, OURS, None, {})

    roomy, small = fit(64e9), fit(8e9)
    assert "1568 x 1568, the largest random= size, with 8 images" in roomy.introduction()[0]
    assert not roomy.notices and "changes batch norm" in small.notices[0]
    assert small.need.total(small.split.images) <= 8e9 < small.need.total(small.split.images + 1)
    assert small.need.total(small.split.images) + small.cache_limit() <= 8e9
    assert "If the system kills this run" in fit(0.9 * small.need.total(1)).notices[-1]
    with pytest.raises(TrainingError, match="one image of 1568 x 1568 does not fit") as caught:
        fit(2e9)
    side = int(re.findall(r"-set width=(\d+)", str(caught.value))[0])
    assert fit(2e9, side).need.total(1) <= 2e9 < fit(64e9, side + 32).need.total(1)


@pytest.mark.parametrize(("model", "side"), [("yolov4-tiny", 416), ("yolo-fastest", 448)])
def test_the_estimate_is_near_the_memory_that_steps_really_take(model, side):
    cfg = ROOT / f"cfg/{model}.cfg"
    output = subprocess.check_output(
        [sys.executable, "-c", MEASURED, cfg, str(side)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    one, five = map(int, output.split())
    graph = graph_of(cfg.read_text(), width=side, height=side, batch=5, subdivisions=1)
    need = MemoryEstimate(on_gpu=False, precision="fp32").need(graph)
    assert need.per_image == pytest.approx((five - one) / 4, rel=0.25)
    assert need.total(5) == pytest.approx(five, rel=0.25)


def test_frozen_layers_need_less():
    graph = load_graph(str(ROOT / "cfg/yolov4.cfg"))
    frozen = graph.frozen_before(graph.backbone_end())
    assert gpu_peak(frozen, "fp32") < 0.5 * gpu_peak(graph, "fp32")


def test_a_run_states_its_need_recovers_and_resumes_its_split(project, monkeypatch):
    project.train("-seed 1 -set subdivisions=4")
    expected, forward = project.weights(), Network.forward

    def short(network, images, *rest):
        if len(images) > 1:
            raise MemoryError
        return forward(network, images, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Network, "forward", short)
        result = project.train("-seed 1 -set max_batches=3")
    assert re.search(r"memory: about [\d.]+ GB at 64 x 64", result.out.split("Loaded")[0])
    assert "iteration 1 ran out of memory" in result.err and "changes batch norm" in result.err
    assert "changes batch norm" in project.train("-resume").err and project.weights() == expected


def test_yolov2_at_1088_survives_a_real_limit(project):
    """Three images at once do not fit in the address space that is left after the imports."""
    text = (ROOT / "cfg/yolov2.cfg").read_text().replace("random=1", "random=0")
    text = text.replace("classes=80", "classes=3").replace("filters=425", "filters=40")
    (project.folder / "v2.cfg").write_text(text)
    line = "detector train shapes.data v2.cfg -nogpu -threads 1 -precision fp32 -cache off"
    for setting in ("width=1088", "height=1088", "batch=3", "subdivisions=1", "max_batches=1"):
        line += f" -set {setting}"
    result = subprocess.run(
        [sys.executable, "-c", LIMITED, *line.split()],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "MALLOC_ARENA_MAX": "1"},
    )
    assert result.returncode == 0, result.stderr
    assert "iteration 1 ran out of memory at 1088 x 1088" in result.stderr
    assert re.search(r"^ 1: [\d.]+, ", result.stdout, re.M) and project.backups()


def test_a_limit_on_the_address_space_counts_beforehand(monkeypatch):
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    rooms = []
    for more in (300e6, 400e6):
        monkeypatch.setattr(resource, "getrlimit", lambda _, more=more: (mapped + int(more),) * 2)
        rooms.append(planner.room(torch.device("cpu")))
    assert rooms[1] - rooms[0] == pytest.approx(100e6, rel=0.1)
