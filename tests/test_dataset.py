from pathlib import Path

import numpy as np
import pytest

from darknetpy.anchors import fit_anchors
from darknetpy.dataset.index import index_list
from darknetpy.errors import FileError, Place
from darknetpy.formats.cfg import Entry

BOX = "1 0.5 0.5 0.2 0.4\n"


@pytest.fixture
def index(tmp_path, monkeypatch):
    def write_and_index(images, labels):
        for name, text in {
            **dict.fromkeys(images, ""),
            **labels,
            "list": "\n".join(images),
        }.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        return index_list(Entry("train", "list", Place("obj.data", 2)), 2)

    monkeypatch.chdir(tmp_path)
    return write_and_index


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("obj/a.b.JPG", "obj/a.b.txt"),
        ("images/a.png", "labels/a.txt"),
        ("voc/JPEGImages/a b.jpg", "voc/labels/a b.txt"),
        ("images/set/images/train/a.jpg", "images/set/labels/train/a.txt"),
    ],
)
def test_where_labels_are_found(index, image, label):
    assert index([image], {label: BOX}).boxes == pytest.approx(np.array([[1, 0.5, 0.5, 0.2, 0.4]]))


def test_a_label_beside_the_image_comes_first(index):
    assert len(index(["images/a.jpg"], {"images/a.txt": BOX * 2, "labels/a.txt": BOX}).boxes) == 2


def test_repeated_lines_and_backgrounds(index):
    dataset = index(
        ["a.jpg", "b.jpg", "a.jpg"], {"a.txt": f"\ufeff{BOX}\r\n {BOX.strip()}", "b.txt": "\n"}
    )
    assert [len(dataset.boxes_of(image)) for image in range(3)] == [2, 0, 2]


def test_a_missing_label_file_says_how_to_go_on(index):
    with pytest.raises(FileError, match=r"list:2: .* images/b.txt or labels/b.txt.* empty file"):
        index(["a.jpg", "images/b.jpg"], {"a.txt": BOX})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 0.5 0.5 0.1 0.1", "from 0 to 1, since classes=2"),
        ("0.5 0.5 0.1 0.1 1", "whole number"),
        ("0 320 240 50 60", "pixels"),
        ("0 0.5 0.5 0 0.1", "no width"),
        ("0 nan 0.5 0.1 0.1", "finite"),
        ("0 0.5 0.5 0.1", "five numbers"),
        ("cat 0.5 0.5 0.1 0.1", "five numbers"),
    ],
)
def test_a_bad_label_names_its_line(index, line, message):
    with pytest.raises(FileError, match=f"b.txt:3: .*{message}"):
        index(["a.jpg", "b.jpg"], {"a.txt": BOX, "b.txt": f"{BOX}\n{line}\n{BOX}"})


@pytest.mark.parametrize("per_cluster", [40, 2000])
def test_anchors_find_planted_clusters_and_repeat(per_cluster):
    centres = np.float32([[10, 12], [20, 60], [70, 25], [150, 160]])
    scatter = np.random.default_rng(0).normal(1, 0.03, (per_cluster, 4, 2))
    boxes = (centres * scatter).reshape(-1, 2).astype(np.float32)
    anchors = fit_anchors(boxes, 4)
    assert anchors.sizes == pytest.approx(centres, rel=0.02) and anchors.mean_iou > 0.94
    assert np.array_equal(anchors.sizes, fit_anchors(boxes, 4).sizes)
