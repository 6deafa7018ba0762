import json
import os
import shutil
from pathlib import Path

import cv2
import exports
import numpy as np
import pytest
from exports import EXPORTS, Picture, put
from PIL import Image
from support import TINY_CFG, graph_of, run_cli

from darknetpy import anchors
from darknetpy.dataset.project import Project
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import load_graph
from darknetpy.project.labelled import Example
from darknetpy.project.split import split
from darknetpy.training.memory import gpu_peak
from darknetpy.zoo.models import MODELS

NAMES = ["zebra", "no", "big ant"]  # out of the alphabet's order, and one that YAML reads as false
SIZE = 200, 120
each_export = pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export.__name__)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder, random, made = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0), []
    for number in range(10):
        path = folder / f"p{number}.{'png' if number == 1 else 'jpg'}"
        cv2.imwrite(str(path), random.integers(0, 255, (*SIZE[::-1], 3), np.uint8))
        corners = random.integers(0, 50, (3 * (number != 2), 4)) + np.array([0, 0, 70, 70])
        boxes = [(label, *box) for label, box in enumerate(corners.tolist())]
        made.append(Picture(path, SIZE, boxes, "valid" if number > 6 else "train"))
    return made


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(anchors, "STARTS", 2)

    def run(line, status=0):
        result = run_cli(capsys, f"init {line}")
        assert result.status == status, result.err
        return result.err if status else result.out

    return run


def read_back(folder="project"):
    """As training reads it: the names, and each part's corners in pixels by image name."""
    project = Project(DataFile(f"{folder}/obj.data"), load_graph(cfg_in(folder)).last_head.classes)
    parts = {"train": project.training(), "valid": project.validation().truths}
    project.settle(skip_bad=False)
    found = {}
    for part, dataset in parts.items():
        for index, image in enumerate(dataset.images):
            label, centre, size = np.split(dataset.boxes_of(index), [1, 3], axis=1)
            corners = np.hstack([centre - size / 2, centre + size / 2])
            found[Path(image).name] = (
                part,
                np.hstack([label, corners * np.tile(dataset.sizes[index], 2)]),
            )
    return project.names(), found


def cfg_in(folder):
    return str(next(Path(folder).glob("*.cfg")))


def assert_same(found, pictures, has_split=True):
    assert sorted(found) == sorted(picture.path.name for picture in pictures)
    for picture in pictures:
        part, boxes = found[picture.path.name]
        np.testing.assert_allclose(boxes, np.reshape(picture.boxes, (-1, 5)), atol=0.01)
        assert part == picture.part or not has_split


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
    assert all(Path("project/images", name).is_symlink() for name in found)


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
    net = load_graph("project/yolo-fastest.cfg").net
    assert 15000 <= net.batch * net.schedule.max_batches <= 25000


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


def test_names_reorder_named_classes_and_rename_numbered_ones(init, pictures):
    exports.coco(Path("coco"), pictures, ["a", "b", "c"])
    exports.label_img(Path("darknet"), pictures, ["a", "b", "c"])
    for source, labels in ("coco", [1, 2, 0]), ("darknet", [0, 1, 2]):
        init(f"{source} -names c,a,b -out {source}-project")
        names, found = read_back(f"{source}-project")
        assert names == ["c", "a", "b"] and found["p0.jpg"][1][:, 0].tolist() == labels
    assert "'c' is not among the 2 classes of -names" in init("coco -names a,b", status=1)


def test_without_a_list_of_classes_their_order_is_the_alphabets(init, pictures):
    exports.labelme(Path("s"), pictures, ["size10", "Size9", "a"])
    Path("s/labels.txt").unlink()
    assert "the alphabet" in init("s") and read_back()[0] == ["a", "Size9", "size10"]


def test_what_voc_leaves_out(init, pictures):
    exports.cvat_voc(Path("s"), pictures, NAMES)

    def thing(*sides, more=""):
        tags = zip(("xmin", "ymin", "xmax", "ymax"), sides, strict=True)
        box = "".join(f"<{tag}>{side}</{tag}>" for tag, side in tags)
        return f"<object><name> zebra </name>{more}<bndbox>{box}</bndbox></object>"

    hand = "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>"
    extra = thing(0, 0, 100, 60, more="<difficult>1</difficult>") + thing(5, 5, 5, 9)
    extra += thing(300, 5, 320, 9) + thing(150.5, 60, 220, 120, more=hand)
    picture = pictures[9]._replace(size=(0, 0))
    put(Path("s/Annotations/p9.xml"), exports.voc_xml(picture, NAMES, extra=extra))
    shutil.copy(picture.path, "s/JPEGImages/new.jpg")
    out = init("s")
    for kind in "difficult boxes", "zero-size boxes", "boxes outside their image":
        assert f"Left out {kind}: 1, the first in s/Annotations/p9.xml." in out
    assert "unlabelled images: 1" in out and "cross their image's edge: 1" in out
    boxes = [*picture.boxes, (0, 150.5, 60, 200, 120)]
    np.testing.assert_allclose(read_back()[1]["p9.jpg"][1], boxes, atol=0.01)
    difficult = Project(DataFile("project/obj.data"), 3).validation().difficult
    assert difficult.boxes_of(2).tolist() == [[0, 0.25, 0.25, 0.5, 0.5]]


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


def test_labelmes_shapes(init, pictures):
    exports.labelme(Path("s"), pictures, NAMES)
    shapes = [
        {"label": "no", "shape_type": "circle", "points": [[50, 50], [56, 58]]},
        {"label": "no", "points": [[1, 2], [9, 2], [5, 8]], "group_id": 0},
        {"label": "no", "points": [[21, 2], [29, 2], [25, 18]], "group_id": 0},
        {"label": "nose", "shape_type": "point", "points": [[5, 5]]},
        {"label": "__ignore__", "points": [[1, 2], [9, 2], [5, 8]]},
    ]
    put(Path("s/json/p2.json"), json.dumps({"shapes": shapes}))
    out = init("s")
    assert "points and lines: 1" in out and "marked to be ignored: 1" in out
    boxes = [(1, 40, 40, 60, 60), (1, 1, 2, 29, 18)]
    np.testing.assert_allclose(read_back()[1]["p2.jpg"][1], boxes, atol=0.01)


def test_a_spreadsheets_csv(init, pictures):
    rows = ["Boxes;;;;;;;", "filename;width;height;class;xmin;ymin;xmax;ymax"]
    for picture in pictures:
        name = exports.link(picture, Path("s/photos")).name
        rows += [
            f"{name};200;120;{NAMES[label]};" + ";".join(f"{side},0" for side in box)
            for label, *box in picture.boxes
        ] or [f"{name};200;120;;;;;"]
    Path("s/boxes.csv").write_text("\r\n".join([*rows, ";;;;;;;"]), encoding="utf-8-sig")
    put(Path("names.txt"), NAMES)
    init("s/boxes.csv -names names.txt")
    assert_same(read_back()[1], pictures, has_split=False)


def test_a_name_is_one_class_however_its_accents_are_stored(init, pictures):
    exports.retinanet(Path("s"), pictures, ["cafe\u0301", "Dog", "dog."])
    put(Path("s/classes.csv"), ["id,name", "1.0,Dog", "0.0,caf\u00e9", "2.0,dog."])
    assert "Dog, dog. are different classes" in init("s")
    assert read_back()[0] == ["caf\u00e9", "Dog", "dog."]
    put(Path("s/classes.csv"), ["cat,n/a", "dog,1"])
    assert "classes.csv:1: expected a class and its number" in init("s -out p", status=1)


def test_the_files_of_other_programs_are_passed_over(init, pictures):
    exports.cvat_voc(Path("s"), pictures, NAMES)
    put(Path("s/results.json"), '[{"image_id": 1, "bbox": [1, 2, 3, 4]}]')
    put(Path("s/model.yaml"), "nc: 80")
    put(Path("s/__MACOSX/Annotations/._p0.xml"), "<annotation>")
    put(Path("s/old.csv"), "JPEGImages/p0.jpg,1,2,30,40,zebra")
    assert "add -format csv" in init("s")
    assert_same(read_back()[1], pictures)
    assert "Found keras" in init("s -format csv -valid 0 -out other")


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_from_before_an_exif_rotation_follow_the_pixels(init, pictures, orientation):
    exports.cvat_voc(Path("s"), pictures, NAMES)
    pixels, exif = np.zeros((120, 200), np.uint8), Image.Exif()
    pixels[10:40, 20:80], exif[0x112] = 255, orientation
    Path("s/JPEGImages/p0.jpg").unlink()
    Image.fromarray(pixels).save("s/JPEGImages/p0.jpg", exif=exif)
    picture = pictures[0]._replace(boxes=[(0, 20, 10, 80, 40)])
    put(Path("s/Annotations/p0.xml"), exports.voc_xml(picture, NAMES))
    assert "before their EXIF rotation: 1" in init("s")
    x, y, w, h = cv2.boundingRect(cv2.imread("s/JPEGImages/p0.jpg", cv2.IMREAD_GRAYSCALE) // 128)
    np.testing.assert_allclose(read_back()[1]["p0.jpg"][1], [(0, x, y, x + w, y + h)], atol=0.01)


def test_images_that_share_a_name_keep_their_own_boxes(init, pictures):
    exports.coco(Path("s"), pictures, NAMES)
    Path("s/val2017/p9.jpg").rename("s/val2017/p0.jpg")
    path = Path("s/annotations/instances_val2017.json")
    path.write_text(path.read_text().replace("p9.jpg", "p0.jpg"))
    init("s")
    found = read_back()[1]
    assert Path("project/images/p0_2.jpg").samefile(pictures[9].path)
    found["p9.jpg"] = found.pop("p0_2.jpg")
    assert_same(found, pictures)


def test_problems_are_reported_together_and_nothing_is_written(init, pictures):
    exports.retinanet(Path("s"), pictures, NAMES)
    Path("s/img/p0.jpg").unlink()
    Path("s/img/p3.jpg").unlink()
    put(Path("s/img/p3.jpg"), "not an image")
    with Path("s/valid_annotations.csv").open("a") as file:
        file.write("/home/someone/data/img/p7.jpg,1,2,x,4,zebra\n")
    error = init("s", status=1)
    assert "3 problems" in error and "s/valid_annotations.csv:10: expected a coordinate" in error
    assert not Path("project").exists()
    init("s -skip_bad")
    assert_same(read_back()[1], [pictures[i] for i in (1, 2, 4, 5, 6, 8, 9)])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([f"p{i}.jpg,0.1,0.1,0.5,0.5,a" for i in (0, 2, 3)], "run from 0 to 1"),
        ([f"p{i}.jpg,50,50,20,20,a" for i in (0, 2, 3)], "order of the coordinates"),
        (["image,x,y,w,h,label", "p0.jpg,5,5,20,20,a"], "not known to be a box's corners"),
        (["p0.jpg,5,5,20,20,a", "p2.jpg,5,5,5,20,20,a"], "b.csv:2: expected image,x1"),
        (["p0.jpg,5,5,20,20,a", "lost/p0.jpg,1,1,9,9,a"], "labelled twice"),
        (["p0.jpg,,,,,", "p2.jpg,,,,,"], "no image to train on has a box"),
        (["p0.jpg,5,5,20,20,a"], "too few images"),
    ],
)
def test_a_csv_that_would_be_misread_is_refused(init, pictures, rows, message):
    for picture in pictures:
        exports.link(picture, Path("s"))
    put(Path("s/b.csv"), rows)
    assert message in init("s/b.csv", status=1)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("nowhere", 1, "no such file or folder"),
        ("s/train2017", 1, "7 images here, but no labels"),
        ("s -out s", 1, "overwrites nothing"),
        ("s -valid 20", 2, "a share such as 0.2"),
        ("s -model yolov4-tny", 2, "Did you mean yolov4-tiny?"),
        ("s -width 100", 2, "multiples of 32"),
        ("s -names missing.txt", 2, "there is no file missing.txt"),
        ("s -format voc", 1, "Those are: Pascal VOC XML."),
    ],
)
def test_mistakes(init, pictures, line, status, message):
    exports.coco(Path("s"), pictures, NAMES)
    assert message in init(line, status)


def test_a_disk_without_links_leaves_no_half_project(init, pictures, monkeypatch):
    exports.coco(Path("s"), pictures, NAMES)

    def refuse(*_):
        raise OSError(95, "Operation not supported")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    assert "symbolic links" in init("s", status=1) and not Path("project").exists()


def test_a_project_in_its_source_reads_its_own_files_from_anywhere(init, pictures):
    exports.label_img(Path(), pictures, NAMES)
    put(Path("train.txt"), [x.path.name for x in pictures])
    put(Path("obj.names"), NAMES)
    assert "10 images" in init(". -out first") and "10 images" in init(". -out second -valid 30%")
    os.rename("second", "moved")
    assert [part for part, _ in read_back("moved")[1].values()].count("train") == 7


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


@pytest.mark.parametrize("model", MODELS)
def test_each_models_cfg_is_sound_and_fits_a_small_gpu(init, pictures, model):
    exports.coco(Path("s"), pictures, NAMES)
    out = init(f"s -model {model}")
    graph = load_graph(f"project/{model}.cfg")
    assert graph.warnings(training=True) == [] and graph.last_head.classes == 3
    assert gpu_peak(graph, "fp32") < 3.3e9
    assert out.splitlines()[-1].startswith("  darknetpy detector train project/obj.data")


def test_inits_recipe_is_tuned_unless_told_and_sees_as_many_images(init, pictures):
    exports.coco(Path("s"), pictures, NAMES)
    init("s -out ours")
    init("s -out theirs -recipe darknet")
    ours, theirs = (load_graph(cfg_in(folder)) for folder in ("ours", "theirs"))
    assert (ours.net.adamw, ours.last_head.loss) == (True, "quality")
    assert (theirs.net.adam, theirs.last_head.loss) == (False, "darknet")
    assert len({x.net.batch * x.net.schedule.max_batches for x in (ours, theirs)}) == 1
    assert Path(cfg_in("ours")).read_text().count("#") == 1


def test_cfg_changes_the_recipe_only_when_told(project):
    def loss(line):
        return graph_of(project.run(f"cfg {line} -classes 3").out).last_head.loss

    said = project.run("cfg tiny.cfg -recipe tuned -out own.cfg").err
    assert "-recipe tuned changed adamw, " in said and "still need that cfg to detect" in said
    assert loss("yolov4-tiny") == loss("own.cfg -recipe darknet") == "darknet"
    assert loss("yolov4-tiny -recipe tuned") == loss("own.cfg") == "quality"
    result = project.run("cfg yolov2-tiny -classes 3 -recipe tuned")
    assert result.out.startswith("# darknetpy cfg yolov2-tiny -classes 3 -recipe tuned\n\n[net]")
    assert result.err.count("notice") == result.err.count("keeps its loss") == 1


def test_tiling_fits_the_anchors_to_the_windows(init, pictures):
    pictures = [x._replace(boxes=[(0, 10, 10, 40, 30)]) for x in pictures]
    exports.coco(Path("s"), pictures, ["one"])
    put(Path("own.cfg"), TINY_CFG)
    for flags, box in ("-tile", (30, 20)), ("", (30 * 96 / 200, 20 * 64 / 120)):
        init(f"s -model own.cfg -width 96 -out p{flags} {flags}")
        graph = load_graph(f"p{flags}/own.cfg")
        assert graph.net.tile == bool(flags)
        middle = np.sqrt(np.reshape(graph.last_head.anchors, (2, 2)).prod(axis=0))
        np.testing.assert_allclose(middle, box, rtol=0.08)
