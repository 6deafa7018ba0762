import os
import struct

import pytest
from support import ROOT

from darknetpy.errors import FileError
from darknetpy.formats.weights import read_weights, write_weights
from darknetpy.graph.graph import load_graph
from darknetpy.model.network import Network
from darknetpy.model.parameters import fill_weights, snapshot
from darknetpy.system import usage

CASE = ROOT / "tests/parity/steps/v4"
WHOLE = (CASE / "after.weights").read_bytes()
FIRST_LAYER = 20 + 4 * (8 * 4 + 8 * 27)


@pytest.fixture
def network():
    return Network(load_graph(str(CASE / "net.cfg")), seed=0)


def load(network, tmp_path, content, backbone_allowed=False):
    (tmp_path / "in.weights").write_bytes(content)
    path = str(tmp_path / "in.weights")
    return fill_weights(network, read_weights(path).values, path, backbone_allowed)


@pytest.mark.parametrize(
    "header", [WHOLE[:20], struct.pack("<4i", 0, 1, 0, 12)], ids=["new", "old"]
)
def test_darknets_file_comes_back_byte_for_byte(network, tmp_path, header):
    load(network, tmp_path, header + WHOLE[20:])
    seen = read_weights(str(tmp_path / "in.weights")).seen
    write_weights(tmp_path / "out.weights", snapshot(network, seen))
    assert (tmp_path / "out.weights").read_bytes() == WHOLE


def test_a_backbone_leaves_the_later_layers(network, tmp_path):
    fresh = snapshot(network, 0).values.tobytes()
    assert load(network, tmp_path, WHOLE[:FIRST_LAYER], backbone_allowed=True) == 1
    assert (
        snapshot(network, 0).values.tobytes() == WHOLE[20:FIRST_LAYER] + fresh[FIRST_LAYER - 20 :]
    )


def test_a_large_nets_copy_is_the_same(network, monkeypatch):
    small, take = snapshot(network, 0).values, usage.passing_memory
    monkeypatch.setattr(usage, "passing_memory", lambda size: memoryview(take(64 << 20))[:size])
    assert snapshot(network, 0).values.tobytes() == small.tobytes()


def test_fresh_weights_are_darknets(network):
    layer = network.convolutions[1]
    assert 0.95 < layer.weights.abs().max() / (2 / 72) ** 0.5 <= 1
    assert (layer.biases == 0).all() and (layer.scales == 1).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no weights"),
        (b"<!DOCTYPE html><html><body>Sign in</body></html>", "web page"),
        (WHOLE[: FIRST_LAYER + 8], "ends inside layer 1"),
        (WHOLE[:-1], "cut off"),
        (bytes(len(WHOLE)), "not a Darknet .weights file"),
        (WHOLE[:20] + WHOLE[148:] + WHOLE[20:148], "made for another cfg"),
        (WHOLE + bytes(8), "more than the cfg uses"),
        (WHOLE[:FIRST_LAYER], "only a backbone"),
        (WHOLE[:-4] + struct.pack("<f", float("nan")), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(network, tmp_path, content, message):
    with pytest.raises(FileError, match=message):
        load(network, tmp_path, content)


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "last.weights").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(FileError, match="No space left"):
        write_weights(tmp_path / "last.weights", read_weights(str(CASE / "after.weights")))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]
