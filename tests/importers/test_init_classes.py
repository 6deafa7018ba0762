from pathlib import Path

import exports
from exports import put
from imported import NAMES, read_back, write_image

from darknetpy.dataset.lists import ImageLists
from darknetpy.formats.datafile import DataFile
from darknetpy.recipe.advice import class_topic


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


def test_a_name_is_one_class_however_its_accents_are_stored(init, pictures):
    exports.retinanet(Path("s"), pictures, ["cafe\u0301", "Dog", "dog."])
    put(Path("s/classes.csv"), ["id,name", "1.0,Dog", "0.0,caf\u00e9", "2.0,dog."])
    assert "Dog, dog. are different classes" in init("s")
    assert read_back()[0] == ["caf\u00e9", "Dog", "dog."]
    put(Path("s/classes.csv"), ["cat,n/a", "dog,1"])
    assert "classes.csv:1: expected a class and its number" in init("s -out p", status=1)


def test_a_class_is_the_same_in_files_of_any_length(init):
    for part, count in ("train", 4), ("val", 1):
        write_image(f"s/{part}.jpg")
        put(Path(f"s/{part}.csv"), [f"{part}.jpg,{x},10,40,30,猫" for x in range(count)])
    init("s")
    assert read_back()[0] == ["猫"]


def test_a_class_with_one_stray_box_names_its_image(init, pictures):
    exports.retinanet(Path("s"), pictures, NAMES)
    Path("s/classes.csv").unlink()
    with Path("s/valid_annotations.csv").open("a") as file:
        file.write("/home/someone/data/img/p8.jpg,1,2,30,40,zerba\n")
    said = "zerba has only one box, in s/img/p8.jpg. If that is a slip, correct its class in s/val"
    assert said in init("s")
    project = ImageLists(DataFile("project/obj.data"), 4)
    advice = class_topic(project.names(), project.training(), project.validation().truths).advice
    assert "one box, in project/images/p8.jpg" in advice[0] and "images/p8.txt" in advice[0]


def test_a_data_yaml_that_was_typed_or_pasted(init, pictures):
    exports.ultralytics(Path("s"), pictures, NAMES)
    keys = ["train:\u00a0images/train", "names:", "\t0: cafe\u0301", "\t1: b", "\t2: c"]
    put(Path("s/data.yaml"), keys)
    init("s")
    assert read_back()[0] == ["caf\u00e9", "b", "c"]
