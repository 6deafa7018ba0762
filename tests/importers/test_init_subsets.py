import re
from pathlib import Path

import cv2
import exports
import numpy as np
import pytest
from exports import put
from imported import NAMES, SIZE, assert_same, read_back, write_image

from darknetpy.importers.labelled import Example
from darknetpy.importers.split import split


def test_a_drawn_split_has_each_class_on_both_sides():
    held = [[0]] * 90 + [[0, 1], [1, 2], [2, 3], [3], [4], [4, 0], [5]] + [[]] * 3
    examples = [
        Example(str(i), SIZE, np.array([[c, 0, 0, 1, 1] for c in x]).reshape(-1, 5), None, None)
        for i, x in enumerate(held)
    ]
    draws = []
    for seed in [*range(20), 0]:
        parted, _ = split(examples, None, seed)
        for part, classes in ("train", range(6)), ("valid", range(5)):
            assert {c for x in parted if x.part == part for c in x.boxes[:, 0]} == set(classes)
        draws.append(tuple(x.image for x in parted if x.part == "valid"))
        assert len(draws[-1]) == 20
    assert draws[0] == draws[-1] and len(set(draws)) == 20


@pytest.mark.parametrize(
    ("export", "renames"),
    [
        (exports.cvat_darknet, {"Validation.txt": "night.txt"}),
        (exports.cvat_voc, {"ImageSets/Main/Validation.txt": "ImageSets/Main/night.txt"}),
        (exports.coco, {"annotations/instances_val2017.json": "annotations/instances_night.json"}),
        (exports.retinanet, {"valid_annotations.csv": "night.csv"}),
        (exports.ultralytics, {}),
    ],
)
def test_a_subset_of_another_name_is_used(init, pictures, export, renames):
    export(Path("s"), pictures, NAMES)
    for old, new in renames.items():
        Path("s", old).rename(Path("s", new))
    for path in [*Path("s").glob("*.data"), *Path("s").glob("*.yaml")]:
        path.write_text(path.read_text().replace("Validation", "night").replace("val:", "night:"))
    out = init("s")
    assert "The subset " in out and "Left out" not in out
    assert_same(read_back()[1], pictures, has_split=False)


def test_the_whole_beside_its_split_is_not_read_twice(init, pictures):
    exports.retinanet(Path("s"), pictures, NAMES)
    write_image("s/img/spare.jpg")
    rows = Path("s/valid_annotations.csv").read_text() + "spare.jpg,1,1,9,9,no\n"
    put(Path("s/all.csv"), rows)
    out = init("s")
    assert "all.csv is not read" in out and "unlisted annotations: 1" in out
    assert_same(read_back()[1], pictures)


@pytest.mark.parametrize("source", ["first", "first/obj.data"])
def test_a_project_read_again_keeps_its_test_part_and_difficult_boxes(init, pictures, source):
    exports.cvat_voc(Path("s"), pictures, NAMES)
    put(Path("s/ImageSets/Main/Validation.txt"), ["p7", "p8"])
    put(Path("s/ImageSets/Main/Test.txt"), ["p9"])
    path = Path("s/Annotations/p7.xml")
    path.write_text(path.read_text().replace("<difficult>0", "<difficult>1", 1))
    init("s -out first")
    assert "1 kept apart in test.txt" in init(f"{source} -out second")
    for name in "train.txt", "valid.txt", "test.txt", "difficult.txt", "difficult/p7.txt":
        assert Path("first", name).read_text() == Path("second", name).read_text() != ""


def test_an_unlabelled_test_folder_is_neither_background_nor_scored(init, pictures):
    exports.roboflow_ultralytics(Path("s"), pictures[:7], NAMES)
    write_image("s/test/images/t.jpg")
    out = init("s")
    assert "unlabelled images: 1" in out and "Split (drawn" in out
    assert_same(read_back()[1], pictures[:7], has_split=False)


def test_every_file_is_used_or_counted(init, pictures):
    exports.cvat_darknet(Path("s"), pictures, NAMES)
    for image in "s/more/new.jpg", "s/more/labelled.jpg":
        write_image(image)
    put(Path("s/more/phone.dng"), "pixels")
    for label in "s/more/labelled.txt", "s/more/gone.txt", "s/old/p0.txt":
        put(Path(label), "0 .5 .5 .1 .1")
    counted = re.findall(r"Left out (.*?): 1, the first in (\S+)\. ", init("s"))
    assert dict(counted) == {
        "unlabelled images": "s/more/new.jpg",
        "unlisted annotations": "s/more/labelled.txt",
        "images in a format that cannot be decoded": "s/more/phone.dng",
        "label files with no image": "s/more/gone.txt",
        "second sets of labels": "s/old/p0.txt",
    }


@pytest.mark.parametrize("ending", [".avif", ".jp2", ".dng"])
def test_a_rarer_format_is_used_or_counted(init, pictures, ending):
    exports.ultralytics(Path("s"), pictures, NAMES)
    put(Path("s/labels/train/x.txt"), "0 .5 .5 .1 .1")
    put(path := Path(f"s/images/train/x{ending}"), "pixels")
    if is_decodable := cv2.haveImageWriter(ending):
        cv2.imwrite(str(path), np.zeros((64, 64, 3), np.uint8))
    assert ("cannot be decoded: 1" in init("s")) != is_decodable
    assert (path.name in read_back()[1]) == is_decodable
