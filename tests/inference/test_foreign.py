"""Other people's ONNX files, here as graphs that give one fixed box in each family's layout."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from darknetpy.errors import FileError
from darknetpy.inference.exports.opening import open_export
from darknetpy.inference.found import corners
from darknetpy.inference.predictor import Predictor

CELLS = 12 * 8 + 6 * 4 + 3 * 2  # of a 96 x 64 input
NAMED = {"names": "{0: 'cat', 1: 'dog'}"}
IMAGE = np.full((64, 192, 3), (255, 0, 0), np.uint8)  # which fills half of the input's height
BOX = [44, 28, 16, 8]


def table(rows, row, values):
    output = np.zeros((rows, len(values)), np.float32)
    output[row] = values
    return output


def write(path, output, metadata, shape=(1, 3, 64, 96)):
    node = helper.make_node("Constant", [], ["output"], value=numpy_helper.from_array(output[None]))
    ends = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, sides)]
        for name, sides in (("input", shape), ("output", None))
    )
    graph = helper.make_graph([node], "yolo", *ends)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def decoded_yolox():
    output = table(CELLS, 0, [*BOX, 0.9, 0, 1])
    output[-1, 0] = 80
    return output


@pytest.mark.parametrize(
    ("output", "metadata", "is_yolox"),
    [
        (table(CELLS, 5, [*BOX, 0, 0.9]).T, NAMED, False),
        (table(3 * CELLS, 5, [*BOX, 0.9, 0, 1]), {"names": "['cat', 'dog']"}, False),
        (table(300, 0, [36, 24, 52, 32, 0.9, 1]), NAMED, False),
        (table(CELLS, 3 * 12 + 5, [0.5, 0.5, np.log(2), 0, 0.9, 0, 1]), {}, True),
        (decoded_yolox(), {}, True),
    ],
    ids=["v8", "v5", "with NMS", "YOLOX", "decoded YOLOX"],
)
def test_each_family_gets_its_own_input_and_gives_its_box(tmp_path, output, metadata, is_yolox):
    runtime = open_export(write(tmp_path / "m.onnx", output, metadata), threads=1)
    found = Predictor(runtime).detect(IMAGE, runtime.selection)
    top = 48 if is_yolox else 16
    assert corners(found.boxes, found.size) == pytest.approx(np.array([[72, top, 104, top + 16]]))
    assert found.scores == pytest.approx([0.9])
    assert runtime.names[found.classes[0]] == ("1" if is_yolox else "dog")
    corner, middle = runtime.prepare(IMAGE)[:, (-1, 20), 0].T
    assert corner == pytest.approx([114 if is_yolox else 114 / 255] * 3)
    assert middle == pytest.approx([0, 0, 255] if is_yolox else [1, 0, 0])


def test_boxes_that_a_model_has_kept_are_not_suppressed_again(tmp_path):
    output = table(300, [0, 1], [36, 24, 52, 32, 0.9, 1])
    runtime = open_export(write(tmp_path / "m.onnx", output, NAMED), threads=1)
    assert len(Predictor(runtime).detect(IMAGE, runtime.selection).scores) == 2


def test_a_size_that_is_left_open_is_the_one_exported_at(tmp_path):
    output, metadata = np.zeros((6, CELLS), "f4"), NAMED | {"imgsz": "[64, 96]"}
    path = write(tmp_path / "m.onnx", output, metadata, ("batch", 3, "height", "width"))
    assert open_export(path, threads=1).size == (96, 64)


@pytest.mark.parametrize(
    ("shape", "metadata", "reason"),
    [
        ((1000,), {}, "1 x 1000"),
        ((38, CELLS), NAMED, "1 x 38 x 126"),
        ((56, CELLS), NAMED | {"task": "pose"}, "pose"),
        ((300, 6), NAMED | {"description": "Ultralytics rtdetr-l model"}, "RT-DETR"),
        ((CELLS, 7), {}, "1 x 126 x 7"),  # YOLOv6, whose objectness is 1
    ],
)
def test_what_cannot_be_run_is_refused(tmp_path, shape, metadata, reason):
    with pytest.raises(FileError, match=f"cannot run.*{reason}"):
        open_export(write(tmp_path / "m.onnx", np.ones(shape, "f4"), metadata), threads=1)
