import sys
from pathlib import Path

import numpy as np
import pytest
from mirror import generated_detector, publisher, weights_file

from darknetpy.formats.weights import read_weights
from darknetpy.zoo.backbones import BACKBONES, backbone_for, published_graph
from darknetpy.zoo.models import MODELS

CACHED = Path("cache/darknetpy/weights/yolo-fastest.conv.109")
FLOATS = 210_168  # in the published backbone


@pytest.fixture
def server(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    with publisher(monkeypatch) as server:
        server.content = weights_file(Path("whole.weights"), generated_detector())
        yield server


def test_the_backbone_is_cut_from_the_detector_and_fetched_once(project, server):
    result = project.run("download yolo-fastest")
    assert result.status == 0 and result.out.splitlines()[-1] == str(CACHED.absolute())
    weights = read_weights(str(CACHED))
    assert weights.seen == 0 and np.array_equal(weights.values, generated_detector()[:FLOATS])
    project.run("cfg yolo-fastest -classes 2 -out mine.cfg")
    assert "in the cache already" in project.run("download mine.cfg -out copy").out
    assert len(server.paths) == 2 and Path("copy").read_bytes() == CACHED.read_bytes()
    assert "the file exists" in project.run("download mine.cfg -out tiny.cfg").err


def test_a_damaged_copy_in_the_cache_is_replaced(project, server):
    project.run("download yolo-fastest")
    whole = CACHED.read_bytes()
    CACHED.write_bytes(whole[:4000])
    assert "will be replaced" in project.run("download yolo-fastest").err
    assert CACHED.read_bytes() == whole


def test_a_terminal_gets_a_bar(project, server, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr("tqdm.std.time", iter(range(10**6)).__next__)  # past the bar's delay
    assert "downloading 100%" in project.run("download yolo-fastest").out


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda whole: {"status": 404}, "404"),
        (lambda whole: {"content": whole[:900_000], "length": len(whole)}, "it broke off"),
        (lambda whole: {"content": whole[:900_000]}, "does not fit yolo-fastest"),
        (lambda whole: {"content": whole + bytes(8)}, "larger than"),
        (lambda whole: {"content": b"<!DOCTYPE html><p>Sign in"}, "an HTML web page"),
        (lambda whole: {"content": whole[:20] + whole[24:] + bytes(4)}, "negative variance"),
    ],
)
def test_a_bad_download_is_not_kept(project, server, spoil, message):
    server.content = weights_file(Path("w"), generated_detector() - np.float32(0.01))
    vars(server).update(spoil(server.content))
    result = project.run("download yolo-fastest")
    assert result.status == 1 and message in result.err and server.address in result.err
    assert not CACHED.exists()


@pytest.mark.parametrize("fault", [{"status": 404}, {"content": b"<!DOCTYPE html><p>It has moved"}])
def test_the_former_address_is_tried_too(project, server, monkeypatch, fault):
    with publisher(monkeypatch) as first:
        vars(first).update(fault)
        backbone = backbone_for(published_graph("yolo-fastest"))
        monkeypatch.setitem(vars(backbone), "former_addresses", (server.address,))
        result = project.run("download yolo-fastest -out new/")
        assert result.status == 0 and first.address in result.err and server.address in result.out
        assert Path("new", CACHED.name).read_bytes() == CACHED.read_bytes()
        CACHED.unlink()
        server.status = 500
        result = project.run("download yolo-fastest")
    assert result.status == 1 and first.address in result.err and server.address in result.err


def test_the_moved_backbones_have_both_addresses():
    moved = [backbone for backbone in BACKBONES if "pjreddie" in backbone.address]
    assert len(moved) == 4
    for backbone in moved:
        file = backbone.address.removeprefix("https://data.pjreddie.com/files/")
        assert backbone.former_addresses == (f"https://pjreddie.com/media/files/{file}",)


def test_offline_it_gives_the_address_and_takes_the_file(project, server):
    server.shutdown()
    server.server_close()
    result = project.run("download yolo-fastest")
    assert result.status == 1 and f"cannot download {server.address}" in result.err
    weights_file(Path("fastest.weights"), generated_detector()[:FLOATS])
    assert project.run(result.err.split("darknetpy ")[-1]).status == 0 and CACHED.exists()


def test_a_cfg_with_no_known_backbone(project):
    result = project.run("download tiny.cfg")
    assert result.status == 2 and "no backbone is known" in result.err


@pytest.mark.parametrize("model", MODELS)
def test_each_model_has_a_backbone_that_stops_before_its_classes(model):
    graph = published_graph(model)
    backbone = backbone_for(graph)
    assert model in backbone.models and backbone.layers < graph.heads[0].index


def test_the_published_detector_gives_the_published_backbone(project, server, shared):
    server.content = (shared / "yolo-fastest/yolo-fastest-1.1.weights").read_bytes()
    assert project.run(f"download yolo-fastest -url {server.address}?mirror").status == 0
    assert CACHED.read_bytes() == (shared / "yolo-fastest/yolo-fastest.conv.109").read_bytes()
    assert server.paths[0].endswith("?mirror")
