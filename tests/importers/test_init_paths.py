import os
from pathlib import Path

import exports
import pytest
from exports import put
from imported import NAMES, assert_same, read_back, write_image


def test_images_that_share_a_name_keep_their_own_boxes(init, pictures):
    exports.coco(Path("s"), pictures, NAMES)
    Path("s/val2017/p9.jpg").rename("s/val2017/p0.jpg")
    path = Path("s/annotations/instances_val2017.json")
    path.write_text(path.read_text().replace("p9.jpg", "p0.jpg"))
    init("s")
    found = read_back()[1]
    assert Path("project/images/p0_2.jpg").read_bytes() == pictures[9].path.read_bytes()
    found["p9.jpg"] = found.pop("p0_2.jpg")
    assert_same(found, pictures)


def test_a_project_in_its_source_reads_its_own_files_from_anywhere(init, pictures):
    exports.label_img(Path(), pictures, NAMES)
    put(Path("train.txt"), [x.path.name for x in pictures])
    put(Path("obj.names"), NAMES)
    assert "10 images" in init(". -out first") and "10 images" in init(". -out second -valid 30%")
    os.rename("second", "moved")
    assert [part for part, _ in read_back("moved")[1].values()].count("train") == 7


@pytest.mark.parametrize("stranger", ["images", "valid/images"])
@pytest.mark.parametrize("source", ["s", "s/data.yaml"])
def test_a_missing_part_is_not_looked_for_outside(init, pictures, stranger, source):
    exports.roboflow_ultralytics(Path("s"), pictures[:7], NAMES)
    write_image(f"{stranger}/holiday.jpg")
    put(Path(stranger, "holiday.txt"), "0 .5 .5 .1 .1")
    out = init(source)
    assert "../valid/images, which is not there" in out and "Split (drawn" in out
    assert_same(read_back()[1], pictures[:7], has_split=False)


def test_a_missing_part_is_not_shortened_to_all_the_images(init, pictures):
    exports.ultralytics(Path("s"), pictures[:7], NAMES)
    put(Path("s/data.yaml"), ["train: images/train", "val: valid/images/", f"names: {NAMES}"])
    assert "valid/images/, which is not there" in init("s")


@pytest.mark.parametrize(
    "export", [exports.retinanet, exports.coco, exports.cvat_darknet, exports.cvat_voc]
)
def test_a_missing_image_is_not_looked_for_outside(init, pictures, export):
    export(Path("s"), pictures, NAMES)
    (lost,) = Path("s").rglob("p0.jpg")
    lost.unlink()
    for stranger in "p0.jpg", lost.relative_to("s"):
        write_image(stranger)
    assert "images that cannot be found: 1" in init("s", status=1)


def test_labels_alone_take_no_images_from_another_dataset(init, pictures):
    exports.retinanet(Path("s"), pictures, NAMES)
    Path("other").mkdir()
    Path("s/img").rename("other/raw")
    assert "images that cannot be found: 10" in init("s", status=1)


def test_darknets_paths_may_start_above_the_source(init, pictures):
    for picture in pictures:
        exports.label_beside(picture, Path("s/raw"))
    write_image("s/data/dog.jpg")
    put(Path("s/data/train.txt"), [f"raw/{x.path.name}" for x in pictures])
    put(Path("s/data/obj.names"), NAMES)
    put(Path("s/cfg/obj.data"), ["train = data/train.txt", "names = data/obj.names"])
    assert "Images outside the source's folder: 10" in init("s/cfg/obj.data")
    assert_same(read_back()[1], pictures, has_split=False)


@pytest.mark.parametrize(
    "written", ["my%20caf%C3%A9.jpg", "/data/local-files/?d=x/my café.jpg", "my cafe\u0301.JPG"]
)
def test_a_name_as_a_web_tool_or_a_mac_writes_it(init, written):
    write_image("s/photos/my café.jpg")
    put(Path("s/b.csv"), [f"{written},1,1,9,9,cat"])
    init("s -valid 0")
    assert list(read_back()[1]) == ["my café.jpg"]
