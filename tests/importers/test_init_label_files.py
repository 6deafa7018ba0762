from pathlib import Path

import numpy as np
import pytest
from exports import put
from imported import labels, write_image

from darknetpy.dataset.lists import ImageLists
from darknetpy.formats.datafile import DataFile

BOX = "0 0.25 0.4 0.3 0.4"
AMBIGUOUS = f"{BOX} 0.2 0.3 0.3 0.5"


def one_image(*rows):
    write_image("s/images/a.jpg")
    put(Path("s/labels/a.txt"), rows)


@pytest.mark.parametrize(
    ("row", "box"),
    [
        (f"{BOX} 0.2 0.3 2", BOX),
        (f"{BOX} 0.2 0.3 2 0.9 0.9 1", BOX),
        (f"{BOX} 0.2 0.3 1 0 0 0", BOX),
        ("0 0.7 0.7 0.2 0.2 0.65 0.7 0.75 0.72 0.7 0.65 0 0", "0 0.7 0.7 0.2 0.2"),
        ("0 0.3 0.3 0.4 0.3 0.4 0.4 0.3 0.4", "0 0.35 0.35 0.1 0.1"),  # a rotated box
        ("0 0.1 0.1 0.5 0.1 0.3 0.7", "0 0.3 0.4 0.4 0.6"),
    ],
)
def test_poses_and_polygons(init, row, box):
    one_image(row)
    init("s -valid 0")
    assert labels("a") == [list(map(float, box.split()))]


def test_rows_that_fit_both_need_a_word(init):
    one_image(AMBIGUOUS)
    assert "Add -shapes polygon or -shapes pose" in init("s -valid 0", status=1)
    init("s -valid 0 -shapes pose")
    init("s -valid 0 -shapes polygon -out other")
    put(Path("s/data.yaml"), ["train: images", "names: [cat]", "kpt_shape: [2, 2]"])
    init("s -valid 0 -out stated")
    assert labels("a") == labels("a", "stated") == [[0, 0.25, 0.4, 0.3, 0.4]]
    assert labels("a", "other") == [[0, 0.25, 0.4, 0.1, 0.2]]


def test_rows_of_several_lengths_are_polygons(init):
    one_image(AMBIGUOUS, f"{AMBIGUOUS} 0.25 0.45")
    init("s -valid 0")
    assert labels("a") == [[0, 0.25, 0.4, 0.1, 0.2]] * 2


def test_two_sets_of_labels_for_one_image(init):
    one_image(BOX)
    put(Path("s/images/a.txt"), "0 0.250001 0.4 0.3 0.4")
    assert "Left out" not in init("s -valid 0 -out same")
    put(Path("s/images/a.txt"), "0 0.5 0.5 0.1 0.1")
    error = init("s -valid 0", status=1)
    assert "s/images/a.txt: s/images/a.jpg has other boxes in s/labels/a.txt" in error
    Path("s/labels").rename("s/labels_ann")
    Path("s/labels_bob").mkdir()
    Path("s/images/a.txt").rename("s/labels_bob/a.txt")
    assert "folder or file of the set" in init("s -valid 0", status=1)
    init("s/labels_bob -valid 0")
    assert labels("a") == [[0, 0.5, 0.5, 0.1, 0.1]]


def test_training_reads_sure_poses_and_warns_of_ambiguous_ones(init, capsys):
    one_image(f"{BOX} 0.2 0.3 2 0.3 0.4 2")
    put(Path("train.txt"), ["s/images/a.jpg"])
    put(Path("obj.data"), ["train = train.txt"])
    boxes = ImageLists(DataFile("obj.data"), 1).training().boxes
    np.testing.assert_allclose(boxes, [[0, 0.25, 0.4, 0.3, 0.4]])
    assert capsys.readouterr().err == ""
    put(Path("s/images/a.txt"), AMBIGUOUS)
    ImageLists(DataFile("obj.data"), 1).training()
    said = " ".join(capsys.readouterr().err.split())
    assert "could be boxes with keypoints" in said and "s/labels/a.txt has other boxes" in said
