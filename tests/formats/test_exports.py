"""Exports as the first release wrote them, of a net that finds a red or a blue image."""

import numpy as np
import pytest
from support import ROOT

import darknetpy
from darknetpy.inference.exports.opening import open_export

FOLDER = ROOT / "tests/formats/exports-1"
FILES = "model.onnx", "nms.onnx", "model.ncnn.param", "model.openvino.xml", "model.litert.tflite"


@pytest.mark.parametrize("name", FILES)
def test_a_stored_export_opens_whole(name):
    runtime = open_export(FOLDER / name, threads=1)
    assert (runtime.size, runtime.framing.letter_box) == ((32, 32), True)
    assert (runtime.selection.thresh, runtime.selection.box_voting) == (0.4, name != "nms.onnx")
    found = darknetpy.Detector(FOLDER / name, threads=1)(np.full((64, 64, 3), (0, 0, 255), "u1"))
    assert found.names == ["blue"] and found.boxes[0] == pytest.approx([16, 16, 48, 48], abs=0.1)
