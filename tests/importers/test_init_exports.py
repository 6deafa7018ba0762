from pathlib import Path

import exports
import numpy as np
import pytest
from exports import EXPORTS, Picture, put
from imported import NAMES, assert_same, read_back

each_export = pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export.__name__)


def state(folder):
    return {path: (path.lstat().st_ctime_ns, path.lstat().st_size) for path in folder.rglob("*")}


@each_export
def test_each_export_keeps_its_boxes_classes_and_split(init, pictures, export):
    export(Path("source"), pictures, NAMES)
    before, (kind, has_split) = state(Path("source")), EXPORTS[export]
    out = init("source")
    names, found = read_back()
    assert f"Found {kind}" in out and "Left out" not in out and names == NAMES
    assert_same(found, pictures, has_split)
    assert ("the source's own" in out) == has_split
    assert state(Path("source")) == before
    assert not any(Path("project/images", name).is_symlink() for name in found)


@pytest.fixture(scope="module")
def bccd(shared):
    root, made = shared / "bccd", []
    for part in "train", "valid":
        for line in (root / f"{part}.txt").read_text().split():
            rows = np.loadtxt(root / "labels" / f"{Path(line).stem}.txt", ndmin=2)
            corners = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2])
            table = np.hstack([rows[:, :1], corners * [640, 480, 640, 480]]).round().astype(int)
            made.append(Picture(root / line, (640, 480), table.tolist(), part))
    return made


def test_bccds_xml_gives_its_labels(init, shared, bccd):
    out = init(f"{shared}/bccd/Annotations -model yolo-fastest")
    names, found = read_back()
    assert names == ["RBC", "WBC", "Platelets"] and "zero-size boxes: 2," in out
    assert_same(found, bccd)


@each_export
def test_bccd_in_each_format(init, bccd, export):
    export(Path("source"), bccd[::6], ["RBC", "WBC", "Platelets"])
    init("source")
    assert_same(read_back()[1], bccd[::6], EXPORTS[export][1])


@pytest.mark.parametrize(
    ("export", "line"),
    [
        (
            exports.coco,
            "s/annotations/instances_train2017.json -valid s/annotations/instances_val2017.json",
        ),
        (exports.retinanet, "s/train_annotations.csv -valid s/valid_annotations.csv"),
        (exports.roboflow_darknet, "s/train -valid s/valid"),
        (exports.cvat_darknet, "s/Train.txt -valid s/Validation.txt"),
        (exports.cvat_darknet, "s/obj.data"),
        (exports.ultralytics, "s/data.yaml"),
        (exports.cvat_voc, "s/Annotations"),
        (exports.labelme, "s -valid scored.txt"),
    ],
)
def test_a_part_of_an_export_as_the_source(init, pictures, export, line):
    export(Path("s"), pictures, NAMES)
    put(Path("scored.txt"), ["p7", "p8.jpg", "C:\\elsewhere\\p9.jpg"])
    init(line)
    names, found = read_back()
    assert names == NAMES
    assert_same(found, pictures)


def test_the_files_of_other_programs_are_passed_over(init, pictures):
    exports.cvat_voc(Path("s"), pictures, NAMES)
    put(Path("s/results.json"), '[{"image_id": 1, "bbox": [1, 2, 3, 4]}]')
    put(Path("s/model.yaml"), "nc: 80")
    put(Path("s/__MACOSX/Annotations/._p0.xml"), "<annotation>")
    put(Path("s/old.csv"), "JPEGImages/p0.jpg,1,2,30,40,zebra")
    assert "add -format csv" in init("s")
    assert_same(read_back()[1], pictures)
    assert "Found keras" in init("s -format csv -valid 0 -out other")
