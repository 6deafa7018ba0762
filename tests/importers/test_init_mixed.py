"""Sources that several people or tools have worked in."""

import json
import shutil
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from exports import put
from imported import write_image
from PIL import Image

from darknetpy.errors import DarknetError
from darknetpy.importers.importing import Import
from darknetpy.importers.source import Names, Store

BOX = "0.2 0.5 0.2 0.5"  # 10, 15 to 30, 45 in an image of 100 x 60


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gathered(source="s", is_whole=False, **flags):
    return Import(source, **flags).gather(Store(Path("store")), is_whole)


def classes(source="s", **flags):
    found = gathered(source, **flags)
    names = found.names.names
    return {Path(x.image).stem: [names[int(n)] for n in x.boxes[:, 0]] for x in found.examples}


def photo(path, *numbers):
    write_image(f"{path}.jpg")
    put(Path(f"{path}.txt"), [f"{number} {BOX}" for number in numbers])


def save_json(path, *names):
    shapes = [
        {"label": x, "shape_type": "rectangle", "points": [[10, 15], [30, 45]]} for x in names
    ]
    content = {"shapes": shapes, "imageWidth": 100, "imageHeight": 60}
    put(Path(f"{path}.json"), [json.dumps(content)])


def save_xml(path, name):
    sides = "<xmin>10</xmin><ymin>15</ymin><xmax>30</xmax><ymax>45</ymax>"
    box = f"<object><name>{name}</name><bndbox>{sides}</bndbox></object>"
    put(Path(f"{path}.xml"), [f"<annotation>{box}</annotation>"])


def to_correct(*stems):
    """As `label` writes it, with a bolt in each image."""
    for stem in stems:
        photo(f"s/obj_train_data/{stem}", 0)
    put(Path("s/obj.names"), ["bolt", "nut"])
    put(Path("s/obj_train_data/classes.txt"), ["bolt", "nut"])
    put(Path("s/train.txt"), [f"data/obj_train_data/{stem}.jpg" for stem in stems])
    put(Path("s/obj.data"), ["train = data/train.txt", "names = data/obj.names"])
    marks = {"version": 1, "labels": {f"{stem}.jpg": f"0 {BOX}\n" for stem in stems}}
    put(Path("s/model-labelled.json"), [json.dumps(marks)])


def unchecked(source="s"):
    return sorted(Path(x.image).stem for x in gathered(source).examples if x.is_model_labelled)


@pytest.mark.parametrize("folders", [("batch1", "batch2"), ("train", "valid")])
@pytest.mark.parametrize("given", [None, Names(["nut", "pin", "bolt"], "-names")])
def test_each_folder_has_its_own_names(folders, given):
    for folder, names in zip(folders, (["bolt", "nut"], ["nut", "pin", "bolt"]), strict=True):
        photo(f"s/{folder}/{names[0]}", 0, 1)
        put(Path(f"s/{folder}/classes.txt"), names)
    assert classes(names=given) == {"bolt": ["bolt", "nut"], "nut": ["nut", "pin"]}
    photo("s/later/c", 0)
    with pytest.raises(DarknetError, match=r"c\.txt: this folder has no classes\.txt"):
        gathered()


def test_a_folders_names_beat_the_yaml_and_a_strangers_do_not():
    photo("s/data/train/a", 0)
    photo("s/data/val/b", 0)
    put(Path("s/data.yaml"), ["train: data/train", "val: data/val", "names: [bolt, nut]"])
    put(Path("s/data/val/classes.txt"), ["nut", "bolt"])
    put(Path("s/data/coco.names"), ["person", "bicycle"])
    assert classes() == {"a": ["bolt"], "b": ["nut"]}


@pytest.mark.parametrize("source", ["s", "s/obj_train_data"])
def test_labelimg_rewrites_classes_txt_for_the_files_that_it_saves(source):
    to_correct("untouched", "resaved", "corrected")
    put(Path("s/obj_train_data/classes.txt"), ["nut", "bolt"])
    photo("s/obj_train_data/resaved", 1)
    photo("s/obj_train_data/corrected", 1, 0)
    expected = {"untouched": ["bolt"], "resaved": ["bolt"], "corrected": ["bolt", "nut"]}
    assert classes(source) == expected
    assert unchecked(source) == ["resaved", "untouched"]


@pytest.mark.parametrize("source", ["s", "s/obj_train_data"])
def test_corrections_in_other_formats_win(source):
    to_correct("untouched", "resaved", "json", "emptied", "xml")
    save_json("s/obj_train_data/resaved", "bolt")
    save_json("s/obj_train_data/json", "nut", "washer")
    save_json("s/obj_train_data/emptied")
    save_xml("s/obj_train_data/xml", "nut")
    assert classes(source) == {
        **{"untouched": ["bolt"], "resaved": ["bolt"], "json": ["nut", "washer"]},
        **{"emptied": [], "xml": ["nut"]},
    }
    assert unchecked(source) == ["resaved", "untouched"]
    put(Path("s/obj_train_data/json.json"), ['{"shapes": [{"lab'])
    assert "json" not in classes(source, skip_bad=True)


def test_model_labelled_images_are_never_scored():
    to_correct("a", "b", "c", "d")
    with pytest.raises(DarknetError, match="4 of its images are still model-labelled"):
        gathered(is_whole=True)
    photo("s/obj_train_data/a", 1)
    photo("s/obj_train_data/b", 1, 1)
    examples = gathered(valid=0.9).examples
    assert [x.part for x in examples if x.is_model_labelled] == ["train"] * 2


def test_xml_json_and_txt_in_one_folder():
    photo("s/txt", 0)
    photo("s/empty")
    photo("s/both", 0)
    for name in "xml", "json", "captioned":
        write_image(f"s/{name}.jpg")
    put(Path("s/captioned.txt"), ["a nut on a table"])
    save_xml("s/xml", "nut")
    save_xml("s/both", "nut")
    save_json("s/json", "nut")
    with pytest.raises(DarknetError, match=r"txt\.txt: 0 is not among"):
        gathered()
    put(Path("s/classes.txt"), ["bolt", "nut"])
    nuts = {name: ["nut"] for name in ("xml", "json", "both")}
    assert classes() == {"txt": ["bolt"], "empty": [], **nuts}


def test_a_projects_partial_labels_travel():
    to_correct("a", "b")
    gaps = {"version": 1, "classes": {"nut": ["obj_train_data/a.jpg"]}}
    put(Path("s/unlabelled.json"), [json.dumps(gaps)])
    put(Path("s/obj.data"), ["train=train.txt", "names=obj.names", "unlabelled=unlabelled.json"])
    assert [example.unlabelled for example in gathered().examples] == [{"nut"}, set()]


def test_a_folder_of_backgrounds():
    photo("s/a")
    assert classes() == {"a": []}


def test_label_studios_prefixes():
    put(Path("s/classes.txt"), ["bolt", "nut"])
    put(Path("s/labels/1a2b3c40-shelf_1.txt"), [f"0 {BOX}"])
    put(Path("s/labels/1a2b3c41__shelf2.txt"), [f"1 {BOX}"])
    with pytest.raises(DarknetError, match=r"2 label files .* no images"):
        gathered()
    write_image("s/images/other.jpg")
    with pytest.raises(DarknetError, match=r"1a2b3c40-shelf_1\.txt.*other\.jpg"):
        gathered()
    write_image("s/images/shelf (1).jpg")
    write_image("s/images/shelf2.jpg")
    put(Path("s/labels/other.txt"), [])
    assert classes() == {"shelf (1)": ["bolt"], "shelf2": ["nut"], "other": []}


@pytest.mark.parametrize(
    ("images", "labels", "rows", "name"),
    [
        ("images", "annotations", ["10,15,20,30,1,4,0,0", "40,30,10,10,0,0,0,0"], "car"),
        ("images", "labelTxt", ["gsd:0.1", "10 15 30 20 30 45 12 40 small-ship 0"], "small-ship"),
        ("Tin can", "Tin can/Label", ["Tin can 10.0 15.0 30.0 45.0"], "Tin can"),
        (
            "image_2",
            "label_2",
            ["DontCare -1 -1 -10 1 1 9 9" + " -1" * 7, "Car 0.0 0 -1.5 10 15 30 45" + " 1.5" * 7],
            "Car",
        ),
    ],
)
def test_the_benchmarks_text_files(images, labels, rows, name):
    for stem, text in ("a", []), ("b", rows):
        write_image(f"s/{images}/{stem}.png")
        put(Path(f"s/{labels}/{stem}.txt"), text)
    assert classes() == {"a": [], "b": [name]}
    boxes = np.concatenate([example.boxes for example in gathered().examples])
    np.testing.assert_allclose(boxes[:, 1:], [list(map(float, BOX.split()))], atol=1e-6)
    put(Path(f"s/{labels}/b.txt"), [*rows, "1 2 3"])
    with pytest.raises(DarknetError, match=rf"b\.txt:{len(rows) + 1}: '1 2 3' is not a row"):
        gathered()


def test_heic_photos_become_upright_jpegs():
    stored = np.zeros((60, 100, 3), np.uint8)
    stored[:, :50] = 200, 30, 30
    exif = Image.Exif()
    exif[0x112] = 6  # its left half is the top one when upright
    Path("s").mkdir()
    pillow_heif.from_pillow(Image.fromarray(stored)).save("s/a.HEIC", exif=exif.tobytes())
    shutil.copy("s/a.HEIC", "s/renamed.jpg")
    for name in "a", "renamed":
        put(Path(f"s/{name}.txt"), [f"0 {BOX}"])
    examples = gathered().examples
    assert sorted(Path(x.image).name for x in examples) == ["a.jpg", "renamed.jpg"]
    for example in examples:
        picture = Image.open(example.image)
        assert picture.format == "JPEG" and picture.size == example.size == (60, 100)
        np.testing.assert_allclose(picture.getpixel((30, 10)), (200, 30, 30), atol=8)
