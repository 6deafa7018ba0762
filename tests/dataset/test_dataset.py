"""Ordinary files give the clean file's result, and wrong ones are reported up front."""

import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from darknetpy.dataset import index, memo
from darknetpy.dataset.lists import ImageLists
from darknetpy.dataset.problems import DatasetError
from darknetpy.formats import paths
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.image import read_image

BOX = "1 0.5 0.5 0.2 0.4\n"
ROW = [1, 0.5, 0.5, 0.2, 0.4]
PICTURE = object()


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if content is PICTURE:
            Image.new("RGB", (8, 8)).save(name, "PNG")
        else:
            Path(name).write_text(content)


def load(files, data="obj.data"):
    write({data: "train = list", **files})
    project = ImageLists(DataFile(data), 2)
    dataset = project.training()
    project.settle(skip_bad=False)
    return dataset


@pytest.mark.parametrize(
    ("line", "image", "label"),
    [
        ("obj/a.b.JPG", "obj/a.b.JPG", "obj/a.b.txt"),
        ("obj/a.jpg", "obj/a.JPG", "obj/a.TXT"),
        ("images/a.png  # a comment", "images/a.png", "labels/a.txt"),
        ('"voc\\JPEGImages\\a b.jpg"', "voc/JPEGImages/a b.jpg", "voc/labels/a b.txt"),
        (
            "images/set/images/val/é #1.jpg",
            "images/set/images/val/é #1.jpg",
            "images/set/labels/val/é #1.txt",
        ),
        ("C:\\Users\\me\\a.jpg", "mnt/c/Users/me/a.jpg", "mnt/c/Users/me/a.txt"),
    ],
)
def test_paths_in_lists(line, image, label, monkeypatch):
    monkeypatch.setattr(paths, "WSL_DRIVES", os.path.abspath("mnt"))
    dataset = load({"list": f"# my images\n\n {line} ", image: PICTURE, label: BOX})
    assert dataset.boxes == pytest.approx(np.array([ROW])) and Path(dataset.images[0]).samefile(
        image
    )


@pytest.mark.parametrize(
    ("data", "named", "listed", "line", "image"),
    [
        ("obj.data", "train.txt", "train.txt", "./img/a.jpg", "img/a.jpg"),
        ("data/obj.data", "data/train.txt", "data/train.txt", "data/obj/a.jpg", "data/obj/a.jpg"),
        (
            "data/obj.data",
            "data/train.txt",
            "data/train.txt",
            "x64/Release/data/img/a.jpg",
            "data/img/a.jpg",
        ),
        (
            "obj.data",
            "data/train.txt",
            "train.txt",
            "data/obj_train_data/a.jpg",
            "obj_train_data/a.jpg",
        ),
        ("obj.data", "train/list.txt", "train/list.txt", "a.rf.12.jpg", "train/a.rf.12.jpg"),
    ],
    ids=["plain", "Darknet", "Yolo_mark", "CVAT", "Roboflow"],
)
@pytest.mark.parametrize("project", ["", "some/where/"], ids=["inside", "elsewhere"])
def test_each_tools_layout(project, data, named, listed, line, image, capsys):
    files = {data: f"train = {named}", listed: line, image: PICTURE, image[:-3] + "txt": BOX}
    dataset = load({project + name: content for name, content in files.items()}, project + data)
    assert Path(dataset.images[0]).samefile(project + image)
    assert ("start from" in capsys.readouterr().err) == (not Path(line).exists())


def test_a_label_beside_the_image_comes_first():
    files = {
        "list": "images/a.jpg",
        "images/a.jpg": PICTURE,
        "images/a.txt": "",
        "labels/a.txt": BOX,
    }
    write(files | {"images/a.txt": "0 .1 .1 .1 .1"})
    assert load({}).boxes[0, 0] == 0


def test_repeated_lines_and_backgrounds():
    dataset = load(
        {
            "list": "a.jpg\nb.jpg\na.jpg",
            "a.jpg": PICTURE,
            "b.jpg": PICTURE,
            "a.txt": BOX,
            "b.txt": "\n",
        }
    )
    assert [len(dataset.boxes_of(image)) for image in range(3)] == [1, 0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "1\t0.5\t0.5\t0.2\t0.4",
        "1,0.5,0.5,0.2,0.4",
        "1, 0.5, 0.5, 0.2, 0.4,",
        "1;0,5;0,5;0,2;0,4",
        "1 0,5 0,5 0,2 0,4",
        '"1","0,5","0,5","0,2","0,4"',
        "1.0 5e-1 .5 2E-01 0.40",
        "class x_center y_center width height\n1 0.5 0.5 0.2 0.4",
        "# by hand\n\n  1  0.5 0.5 0.2 0.4  # a cat\r\n",
        "1 0.4 0.3 0.6 0.3 0.5 0.7",
    ],
)
def test_label_forms(text):
    assert load({"list": "a.jpg", "a.jpg": PICTURE, "a.txt": text}).boxes == pytest.approx(
        np.array([ROW])
    )


def test_a_box_slightly_over_the_edge():
    assert (
        len(load({"list": "a.jpg", "a.jpg": PICTURE, "a.txt": "0 0.5 0.99 1.002 0.1"}).boxes) == 1
    )


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("2 0.5 0.5 0.1 0.1", "classes out of range"),
        ("0.5 0.5 0.1 0.1 1", "classes out of range"),
        ("0 320 240 50 60", "pixel coordinates"),
        ("0 0.5 0.5 0 0.1", "empty boxes"),
        ("0 nan 0.5 0.1 0.1", "non-finite"),
        ("0 0.5 0.5 0.1", "not boxes"),
        ("0 0.5 0.5 0.1 0.1 0.93", "not boxes"),
        ("0,0,5,0,5,0,1,0,1", "not boxes"),
        ("cat 0.5 0.5 0.1 0.1", "not boxes"),
        ("class xmin ymin xmax ymax", "not boxes"),
    ],
)
def test_a_bad_label_names_its_kind_and_line(line, kind):
    with pytest.raises(DatasetError, match=f"{kind}.*\n    a.txt:2: "):
        load({"list": "a.jpg", "a.jpg": PICTURE, "a.txt": f"\n{line}\n{BOX}"})


def test_one_report_and_skip_bad(project):
    os.remove("images/train_000.jpg")
    os.remove("images/train_001.txt")
    write({"images/train_002.jpg": "<html>", "images/train_003.txt": "0 9 9 5 5\n" * 7})
    write({"images/train_004.txt": f"{BOX}0 .5 .5 0 0", "images/valid_000.txt": "3 .5 .5 .1 .1"})
    project.edit("shapes.names", "triangle\n", "")
    result = project.run("detector train shapes.data tiny.cfg -nogpu -map")
    assert result.status == 1 and result.err.count("error:") == 1 and not Path("backup").exists()
    for part in (
        "missing images: 1.",
        "train.txt:1: images/train_000.jpg",
        "missing label files: 1. Label each image, or mark it as background",
        "unreadable images: 1.",
        "boxes outside 0 to 1: 7.",
        "and 2 more",
        "images/train_004.txt:2",
        "images/valid_000.txt:1",
        "2 names, but tiny.cfg:36 has classes=3",
        "-skip_bad",
    ):
        assert part in result.err
    assert "Training on 4 images" in project.train("-map -skip_bad").out


def test_warnings(project):
    write({"images/train_005.txt": BOX * 3, "valid.txt": "./images/train_001.jpg"})
    project.edit("shapes.data", "classes = 3", "classes = 80")
    err = project.train().err
    assert "2 duplicate boxes in train.txt, the first in the labels of images/train_005.jpg" in err
    assert "1 images of valid.txt are in both" in err and "shapes.data:1: classes is 80" in err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_project_from_windows_run_from_elsewhere_trains_the_same(project, monkeypatch, encoding):
    project.edit("shapes.names", "circle", "Größe")
    project.train("-seed 1")
    clean = project.weights()
    for path in [*Path().glob("*.*"), *Path().glob("images/*.txt")]:
        text = path.read_text().replace("/", "\\").replace("\n", " \n\n")
        text = text.upper() if path.suffix == ".cfg" else text.replace("train =", "Train =")
        path.write_text(f"# café\n{text.strip()}", encoding, newline="\r\n")
    monkeypatch.chdir(project.folder.parent)
    name = project.folder.name
    result = project.run(f"detector train {name}/shapes.data {name}/tiny.cfg -nogpu -seed 1 -map")
    assert f"start from {project.folder}" in result.err and "name = Größe" in result.out
    assert project.weights() == clean and "Moved" in result.out


@pytest.mark.parametrize(
    ("mode", "form"),
    [
        ("L", "JPEG"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("P", "PNG"),
        ("I;16", "PNG"),
        ("I;16", "TIFF"),
        ("CMYK", "JPEG"),
        ("RGB", "BMP"),
        ("RGB", "WEBP"),
        ("RGB", "TIFF"),
    ],
)
def test_image_forms(mode, form):
    colour = (102, 102, 102) if mode[0] in "LI" else (204, 102, 51)
    image = (
        Image.new(mode, (24, 16), 102 * 257)
        if mode == "I;16"
        else Image.new("RGB", (24, 16), colour).convert(mode)
    )
    image.save("image", form)
    pixels = read_image("image", 3)
    assert pixels.shape == (16, 24, 3) and pixels[5, 5] == pytest.approx(np.array(colour), abs=3)
    assert read_image("image", 1).shape == (16, 24, 1)


def test_exif_rotation_is_applied_and_counted(capsys):
    for name, orientation in (("a.jpg", 6), ("b.jpg", 1)):
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.new("RGB", (128, 64)).save(name, exif=exif)
    load({"list": "a.jpg\nb.jpg", "a.txt": BOX, "b.txt": BOX})
    assert "1 of the images in list have an EXIF rotation" in capsys.readouterr().err
    assert read_image("a.jpg", 3).shape == (128, 64, 3)


def test_a_huge_image_is_refused_from_its_header():
    write(
        {
            "obj.data": "valid=list\nnames=names",
            "names": "a\nb\nc",
            "list": "a.png",
            "a.png": PICTURE,
            "a.txt": BOX,
        }
    )
    content = bytearray(Path("a.png").read_bytes())
    content[16:24] = struct.pack(">II", 20000, 20000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("a.png").write_bytes(content)
    cfg = Path(__file__).parents[2] / "cfg/shapes.cfg"
    command = [sys.executable, "-m", "darknetpy", "detector", "map", "obj.data", cfg, "none"]
    assert b"268,435,456 pixels at most" in subprocess.run(command, capture_output=True).stderr


def test_names_stay_text_on_the_terminal(project):
    project.edit("shapes.names", "circle", "$(touch x)\x1b[2J")
    out = project.train("-map").out
    assert "name = $(touch x)\\x1b[2J," in out and not Path("x").exists()


def test_a_large_index_is_kept_until_a_file_changes(monkeypatch):
    monkeypatch.setattr(memo, "LEAST_IMAGES", 2)
    load({"list": "a.jpg\na.jpg", "a.jpg": PICTURE, "a.txt": BOX})
    with monkeypatch.context() as patch:
        patch.setattr(index, "_scan_labels", None)
        assert load({}).boxes == pytest.approx(np.array([ROW, ROW]))
    assert len(load({"a.txt": f"{BOX}0 .1 .1 .1 .1"}).boxes) == 4
