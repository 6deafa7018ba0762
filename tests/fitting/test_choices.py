"""What `fit` chooses, on a few shapes, with made-up pretrained detectors."""

import shutil
from pathlib import Path

import numpy as np
import onnx_nets
import pytest
from mirror import publisher, weights_file
from support import make_backend

import darknetpy
from darknetpy.conversion.model import convert_onnx
from darknetpy.errors import DarknetError
from darknetpy.evaluation.holdout import read_holdout
from darknetpy.evaluation.untrained import stand_in_network
from darknetpy.fitting import plan, search
from darknetpy.fitting.timing import Timing
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.licence import licence_of
from darknetpy.graph.cfg import Cfg
from darknetpy.model.parameters import gather
from darknetpy.recipe import clustering
from darknetpy.recipe.options import ModelOptions
from darknetpy.zoo.backbones import published_graph

SMALL = "-nogpu -threads 1 -seed 1 -minutes 0.01 -width 64 -height 64"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    detector = stand_in_network(published_graph("yolo-fastest"))
    weights_file(folder / "yolo-fastest-1.1.weights", gather(detector))
    onnx_nets.save(folder / "yolox_nano.onnx", onnx_nets.yolox, classes=80)
    shutil.copy(folder / "yolox_nano.onnx", folder / "yolox_tiny.onnx")
    metadata = {"names": "{0: 'cat', 1: 'Triangle', 2: 'dog'}", "license": "AGPL-3.0"}
    onnx_nets.save(folder / "own.onnx", metadata=metadata)
    return folder


@pytest.fixture(autouse=True)
def server(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    monkeypatch.setattr(clustering, "STARTS", 1)
    with publisher(monkeypatch) as server:
        server.status = 404
        yield server


@pytest.fixture
def planned(project, files, monkeypatch):
    """The plan for a machine that trains so many samples in the time, with these files at hand."""
    for module in plan, search:
        monkeypatch.setattr(module, "time_run", lambda *_: Timing(sample=1, closing=0))

    def planned(*at_hand, samples=1000, data="shapes.data", trained=None, **flags):
        shutil.rmtree("at-hand", ignore_errors=True)
        Path("at-hand").mkdir()
        for name in at_hand:
            shutil.copy(files / name, "at-hand")
        options = ModelOptions(pretrained="at-hand", **flags).checked()
        lists = read_holdout(DataFile(data), False)
        backend = make_backend(None)
        return plan.plan_fit(
            options, lists.training, lists.valid, trained, backend, lambda: samples, 1
        )

    return planned


def model_of(fit_plan):
    return fit_plan.choices[0][0]


def test_the_default_is_yolox_and_its_licence_follows_it(project, files, server):
    result = project.run(f"fit shapes.data -out p {SMALL} -pretrained {files}")
    assert result.status == 0 and "yolox-nano" in result.out and not server.paths, result.err
    cfg = Cfg.read("p/model.cfg")
    graph = cfg.graph()
    assert graph.warnings(training=True) == [] and graph.last_head.classes == 3
    assert graph.feeders_of(graph.last_head)[-1].learning_rate == 4
    report = Path("p/report.html").read_text()
    assert licence_of(cfg.text) == "Apache-2.0" and "Apache-2.0" in report
    assert str(files) not in report + cfg.text


def test_a_fast_machine_takes_the_largest_model_in_the_folder(planned, server):
    both = "yolox_nano.onnx", "yolox_tiny.onnx"
    assert model_of(planned(*both)) == "yolox-nano"
    assert model_of(planned(*both, samples=1e7)) == "yolox-tiny"
    assert not server.paths


def test_a_longer_run_of_yolox_gets_mixup_and_then_all_its_layers(planned):
    images = len(read_holdout(DataFile("shapes.data"), False).training)

    def choices(samples):
        fit_plan = planned("yolox_nano.onnx", samples=samples, keys={"window": "0"})
        graph = Cfg.parse(fit_plan.text, "").graph()
        assert graph.net.width == 416 and not graph.net.mosaic
        assert (graph.net.zoom, graph.last_head.resize, graph.last_head.jitter) == (2.1, 1, 0.2)
        return bool(fit_plan.frozen), graph.net.mixup

    assert choices(20 * images) == (True, False)
    assert choices(60 * images) == (True, True)  # which is too few steps to spare any
    assert choices(16_000) == (False, True)


def test_a_folder_with_only_yolo_fastest_needs_no_download(planned, server):
    fit_plan = planned("yolo-fastest-1.1.weights", width=64, samples=1e7)
    assert model_of(fit_plan) == "yolo-fastest-3l" and not server.paths
    assert Cfg.parse(fit_plan.text, "").graph().net.muon and fit_plan.frozen


def test_a_failed_download_leads_to_the_next_model(planned, files, server):
    server.status = 200
    server.content = (files / "yolo-fastest-1.1.weights").read_bytes()
    assert model_of(planned()).startswith("yolo-fastest") and "yolox_nano" in server.paths[0]


def test_with_no_weights_it_stops_unless_asked_for_random_ones(project, planned, server):
    result = project.run(f"fit shapes.data -out p {SMALL}")
    assert result.status == 1 and "-random_weights" in result.err
    assert not Path("p/model.weights").exists()
    with pytest.raises(DarknetError, match="-random_weights"):
        planned(model="yolov3-tiny")
    server.paths.clear()
    assert planned(random_weights=True).frozen == 0 and not server.paths


@pytest.mark.parametrize("is_converted", [False, True])
def test_a_class_starts_from_the_row_of_its_name(project, planned, files, is_converted):
    model = str(files / "own.onnx")
    source = convert_onnx(model)
    if is_converted:
        assert project.run(f"convert {model} -out own").status == 0
        model = "own.cfg"
    fit_plan = planned(model=model)
    graph = Cfg.parse(fit_plan.text, "").graph()

    def class_rows(graph, values):
        layer = graph.feeders_of(graph.last_head)[-1]
        count = layer.weight_count(graph.input_channels(layer))
        return values[: graph.stored_floats(layer.index + 1)][-count:].reshape(layer.filters, -1)

    rows = class_rows(graph, fit_plan.weights.values)
    triangle = Path("shapes.names").read_text().split().index("triangle")
    assert np.array_equal(rows[triangle], class_rows(source.graph, source.values)[1])
    assert not np.delete(rows, triangle, axis=0).any()
    assert licence_of(fit_plan.text) == "AGPL-3.0"
    Path("alone.cfg").write_text(fit_plan.text)
    with pytest.raises(DarknetError, match="-random_weights"):
        planned(model="alone.cfg")


def test_a_tight_latency_shrinks_the_input_and_then_the_model(planned, monkeypatch):
    def latency(graph, *_):
        return graph.net.width**2 / (4000 if graph.last_head.anchors else 1000)

    def within(milliseconds):
        fit_plan = planned("yolox_nano.onnx", "yolo-fastest-1.1.weights", latency_ms=milliseconds)
        graph = Cfg.parse(fit_plan.text, "").graph()
        assert latency(graph) <= milliseconds
        return model_of(fit_plan).removesuffix("-3l"), graph.net.width

    monkeypatch.setattr(search, "cfg_latency_ms", latency)
    assert within(200) == ("yolox-nano", 416)
    assert within(80) == ("yolox-nano", 256)
    assert within(20) == ("yolo-fastest", 256)
    with pytest.raises(DarknetError, match="-latency"):
        within(1)


def test_a_class_that_the_model_has_never_trained_on_gets_a_higher_rate(project, planned):
    def rate():
        model = Path("p/model.cfg"), Path("p/model.weights")
        return float(planned(data="p/obj.data", trained=model).settings["learning_rate"])

    project.run(f"fit shapes.data -out p {SMALL} -model tiny.cfg -set max_batches=3")
    gentle = rate()
    darknetpy.classes("p", add=["star"])
    assert rate() > 2 * gentle


@pytest.mark.parametrize(
    ("flags", "fact"),
    [
        ("-width 400", "384 or 416"),
        ("-pretrained nowhere", "nowhere"),
        ("-model yolox-nanno", "yolox-nano?"),
        ("-set mosiac=1", "mosaic?"),
    ],
)
def test_a_mistake_makes_no_project(project, flags, fact):
    assert fact in project.run(f"fit shapes.data -out p {flags}").err
    assert not Path("p").exists()
