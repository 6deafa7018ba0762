import hashlib
import re
from pathlib import Path

import numpy as np
import pytest
from mirror import generated_detector, publisher, weights_file

from darknetpy.formats.weights import read_weights
from darknetpy.zoo.backbones import backbone_for, published_graph
from darknetpy.zoo.models import MODELS, RECORDS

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
    assert project.run("download mine.cfg -out copy").status == 0
    assert len(server.paths) == 2 and Path("copy").read_bytes() == CACHED.read_bytes()
    assert "the file exists" in project.run("download mine.cfg -out tiny.cfg").err


def test_a_damaged_copy_in_the_cache_is_replaced(project, server):
    project.run("download yolo-fastest")
    whole = CACHED.read_bytes()
    CACHED.write_bytes(whole[:4000])
    assert CACHED.name in project.run("download yolo-fastest").err
    assert CACHED.read_bytes() == whole


@pytest.mark.parametrize(
    ("spoil", "fact"),
    [
        (lambda whole: {"status": 404}, "404"),
        (lambda whole: {"content": whole[:900_000], "length": len(whole)}, "900,000"),
        (lambda whole: {"content": whole[:-1] + bytes([whole[-1] ^ 1])}, "SHA-256"),
    ],
)
def test_a_bad_download_is_not_kept(project, server, spoil, fact):
    vars(server).update(spoil(server.content))
    result = project.run("download yolo-fastest")
    assert result.status == 1 and fact in result.err and server.address in result.err
    assert not CACHED.parent.exists()


def test_a_users_own_file_needs_no_hash_but_must_fit(project, server):
    weights_file(Path("own"), generated_detector()[:FLOATS] + 1)
    assert project.run("download yolo-fastest -url own").status == 0 and not server.paths
    assert np.array_equal(read_weights(str(CACHED)).values, generated_detector()[:FLOATS] + 1)
    assert project.run("download yolo-fastest-xl -url own").status == 1


def test_what_fit_may_fetch_has_a_hash_and_no_address_follows_a_branch():
    for record in RECORDS.values():
        assert record.rank is None or re.fullmatch("[0-9a-f]{64}", record.sha256)
        assert not re.search("/(master|main)/", record.address)


def test_offline_it_gives_the_address_and_takes_the_file(project, server):
    server.shutdown()
    server.server_close()
    result = project.run("download yolo-fastest")
    assert result.status == 1 and f"cannot download {server.address}" in result.err
    weights_file(Path("yolo-fastest-1.1.weights"), generated_detector())
    assert project.run(result.err.split("darknetpy ")[-1]).status == 0
    assert project.run("download yolo-fastest").status == 0 and CACHED.exists()


def test_a_cfg_with_no_known_backbone(project):
    result = project.run("download tiny.cfg")
    assert result.status == 2 and "no backbone is known" in result.err


@pytest.mark.parametrize("model", MODELS)
def test_each_model_has_a_backbone_that_stops_before_its_classes(model):
    graph = published_graph(model)
    backbone = backbone_for(graph)
    assert backbone.record.name == (MODELS[model].extends or model)
    assert backbone.layers < graph.heads[0].index


def test_the_published_files_have_their_hashes_and_give_the_published_backbone(
    project, shared, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    folder = shared / "yolo-fastest"
    for record in RECORDS["yolo-fastest-xl"], RECORDS["yolo-fastest"]:
        assert hashlib.sha256((folder / record.file).read_bytes()).hexdigest() == record.sha256
    line = f"download yolo-fastest -url {folder / record.file} -out new/"
    assert project.run(line).status == 0
    assert Path("new", CACHED.name).read_bytes() == (folder / CACHED.name).read_bytes()
