"""A model's classes, matched to another list by name."""

import numpy as np
import pytest

from darknetpy.errors import FileError
from darknetpy.inference.classes import class_map
from darknetpy.inference.found import Found
from darknetpy.inference.selection import Selection


@pytest.mark.parametrize(
    ("own", "wanted", "may_rename", "numbers"),
    [
        ("red blue", "blue red", False, [1, 0]),
        ("red blue", "Blue Red", True, [1, 0]),
        ("red blue", "red bleu", True, [0, 1]),
        ("cat dog", "cat bird", False, [0, -1]),
        ("person car dog", "dog person", False, [1, -1, 0]),
        ("0 1", "blue red", False, [0, 1]),
        ("0 1", "1 0", False, [1, 0]),
    ],
)
def test_classes_are_matched_by_name(own, wanted, may_rename, numbers):
    assert class_map(own.split(), wanted.split(), "m.onnx", may_rename).numbers.tolist() == numbers


@pytest.mark.parametrize("own", ["cat dog", "0 1 2"])
def test_lists_with_nothing_in_common_are_refused(own):
    with pytest.raises(FileError, match="red, blue"):
        class_map(own.split(), ["red", "blue"], "m.onnx")


def test_renumbered_boxes_stay_in_order_of_class():
    boxes, scores = np.arange(16, dtype="f4").reshape(4, 4), np.float32([0.5, 0.25, 1, 0.75])
    found = Found(boxes, scores, np.array([0, 0, 1, 2]), highest=(1, 1))
    found = class_map("abc", "ca", "m.onnx").renumbered(found)
    assert (found.classes.tolist(), found.boxes[:, 0].tolist()) == ([0, 1, 1], [12, 0, 4])
    assert found.highest == (0.75, 0)


def test_each_class_keeps_its_threshold():
    selection = Selection(0.5, class_thresh=(0.1, 0.2, 0.3))
    assert class_map("abc", "cad", "m.onnx").reordered(selection).class_thresh == (0.3, 0.1, 0.5)
