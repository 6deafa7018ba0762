import json
import os
import shutil
from pathlib import Path

import exports
import numpy as np
import pytest
from exports import put
from imported import NAMES, assert_same, labels, read_back, write_image
from support import TINY_CFG, run_cli

from darknetpy import limits


def test_cocos_crowds_and_loose_types(init, pictures):
    exports.roboflow_coco(Path("s"), pictures, NAMES)
    path = Path("s/train/_annotations.coco.json")
    content = json.loads(path.read_text())
    content["annotations"] += [
        {"image_id": 2, "category_id": 1, "bbox": [0, 0, 90, 90], "iscrowd": 1},
        {"image_id": "2", "category_id": "2", "bbox": ["10.5", 20, "30", 40]},
        {"image_id": 2, "category_id": 3, "bbox": [], "segmentation": [[5, 9, 50, 2, 20, 70]]},
    ]
    path.write_text(json.dumps(content))
    assert "Left out crowd boxes: 1," in init("s")
    boxes = [(1, 10.5, 20, 40.5, 60), (2, 5, 2, 50, 70)]
    np.testing.assert_allclose(read_back()[1]["p2.jpg"][1], boxes, atol=0.01)


def write_coco(path, *annotations, name="a.jpg", **more):
    content = {
        "images": [{"id": 1, "file_name": name, "width": 100, "height": 100}],
        "annotations": [{"image_id": 1, "category_id": 1} | x for x in annotations],
        "categories": [{"id": 1, "name": "cat"}],
    }
    put(Path(path), json.dumps(content | more))


BOX = {"bbox": [10, 45, 80, 10]}
MASK = BOX | {"iscrowd": 1, "segmentation": {"counts": [1045, 10], "size": [100, 100]}}


@pytest.mark.parametrize(
    ("more", "size"),
    [
        ({"attributes": {"rotation": 90.0}}, [0.1, 0.8]),
        ({"attributes": {"rotation": "-30"}}, [0.7428, 0.4866]),
        ({"attributes": {"rotation": 180}}, [0.8, 0.1]),
        (MASK | {"attributes": {"rotation": 90, "occluded": False}}, [0.8, 0.1]),  # an ellipse
    ],
)
def test_cvats_rotated_boxes(init, more, size):
    write_image("s/a.jpg", (100, 100))
    write_coco("s/a.json", BOX | more)
    init("s -valid 0")
    assert labels("a") == [[0, 0.5, 0.5, *size]]


@pytest.mark.parametrize(
    ("subset", "attributes", "is_crowd"),
    [
        ("default", {}, False),
        ("Train", {}, False),
        ("train2017", {"occluded": False}, False),
        ("default", {"occluded": False, "is_crowd": True}, True),
        ("train2017", {}, True),
    ],
)
def test_cvats_masks_are_objects_and_cocos_are_crowds(init, subset, attributes, is_crowd):
    write_image(f"s/images/{subset}/a.jpg", (100, 100))
    write_coco(f"s/annotations/instances_{subset}.json", BOX, MASK | {"attributes": attributes})
    assert ("Left out crowd boxes: 1" in init("s -valid 0")) == is_crowd
    assert len(labels("a")) == 2 - is_crowd


def test_an_image_of_only_crowds_is_no_background(init):
    for name, annotation in ("a", BOX), ("b", MASK):
        write_image(f"s/{name}.jpg", (100, 100))
        write_coco(f"s/{name}.json", annotation, name=f"{name}.jpg")
    assert "images with nothing but crowds: 1" in init("s -valid 0")
    assert list(read_back()[1]) == ["a.jpg"]


@pytest.mark.parametrize("annotations", [{}, {"annotations": []}, {"annotations": None}])
def test_an_unlabelled_test_file_is_passed_over(init, pictures, annotations):
    exports.coco(Path("s"), pictures, NAMES)
    write_image("s/test/t.jpg")
    images = [{"id": 1, "file_name": "t.jpg"}, {"id": 2, "file_name": "not-downloaded.jpg"}]
    put(Path("s/test.json"), json.dumps({"images": images} | annotations))
    out = init("s")
    assert "test.json has no annotations" in out and "unlabelled images: 1" in out
    assert_same(read_back()[1], pictures)


def test_json_may_be_larger_than_other_text_and_is_never_skipped(init, pictures, monkeypatch):
    exports.coco(Path("s"), pictures, NAMES)
    path = Path("s/annotations/instances_train2017.json")
    path.write_text(path.read_text() + " " * (3 << 20))
    monkeypatch.setattr(limits, "TEXT_BYTES", 1 << 20)
    init("s")
    assert_same(read_back()[1], pictures)
    assert limits.JSON_BYTES > 470e6
    monkeypatch.setattr(limits, "JSON_BYTES", 2 << 20)
    assert "2 MB at most" in init("s -skip_bad -out other", status=1)


def test_skip_bad_never_trains_on_the_validation_part(init, pictures):
    exports.coco(Path("s"), pictures, NAMES)
    shutil.rmtree("s/train2017")
    assert "none of its training images can be used" in init("s -skip_bad", status=1)
    assert "Split (drawn" in init("s/annotations/instances_val2017.json")


@pytest.mark.parametrize("image_id", [lambda i: 900 - 7 * i, lambda i: f"photo-{i}"])
def test_results_keep_the_sources_ids(init, pictures, capsys, image_id):
    coco = pytest.importorskip("pycocotools.coco")
    exports.coco(Path("s"), pictures, NAMES)
    path = Path("s/annotations/instances_val2017.json")
    content = json.loads(path.read_text()) | {"info": {}}
    for image in content["images"]:
        image["id"] = image_id(image["id"])
    for category in content["categories"]:  # other ids than the training file's
        category["id"] += 40
    for number, annotation in enumerate(content["annotations"]):
        annotation["id"] = number
        annotation["image_id"] = image_id(annotation["image_id"])
        annotation["category_id"] += 40
    path.write_text(json.dumps(content))
    put(Path("own.cfg"), TINY_CFG)
    put(Path("names.txt"), ["no", "zebra", "extra", "big ant"])
    init("s -model own.cfg -names names.txt -out first")
    init("first -model own.cfg -out second")  # they outlive a second import, and a move
    os.rename("second", "moved")
    with Path("moved/obj.data").open("a") as file:
        file.write("eval = coco\n")
    files = "moved/obj.data moved/own.cfg"
    assert run_cli(capsys, f"detector train {files} -set max_batches=1 -seed 1").status == 0
    files += " moved/backup/own_final.weights"

    assert f"category_id are as in {path}." in run_cli(capsys, f"detector valid {files}").err
    (written,) = Path().rglob("coco_results.json")
    results = coco.COCO(str(path)).loadRes(str(written)).dataset["annotations"]
    assert list(dict.fromkeys(x["image_id"] for x in results)) == [image_id(i) for i in range(3)]
    found = {x["category_id"] for x in results}
    assert found <= {44, 41, 48, 47} and len(found) > 1
    assert run_cli(capsys, f"detector map {files} -coco -json map.json").status == 0
    assert json.loads(Path("map.json").read_text())["coco"]["category_ids"] == [44, 41, None, 47]
