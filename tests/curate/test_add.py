"""`add` and `standalone`: new images coming into a project."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import darknetpy
from darknetpy.formats.model_labelled import NAME, model_labelled_text
from darknetpy.importers.importing import Import
from darknetpy.project.project import Project


def blots(seed):
    return cv2.resize(
        np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8), (64, 64)
    )


def source(names, label, count=10):
    """Its files have the names of the project's own."""
    Path("new").mkdir()
    Path("new/classes.txt").write_text("\n".join(names))
    for number in range(count):
        cv2.imwrite(f"new/train_{number:03}.jpg", blots(number))
        Path(f"new/train_{number:03}.txt").write_text(f"{label} 0.5 0.5 0.2 0.2\n")


def lines(name):
    return Path("p", name).read_text().splitlines()


@pytest.mark.parametrize("has_names", [False, True])
def test_an_empty_label_file_is_a_background(made, has_names):
    source(lines("obj.names"), 0, count=3)
    if not has_names:
        Path("new/classes.txt").unlink()
    for path in Path("new").glob("train_*.txt"):
        path.write_text("")
    assert "New images to train on: 3, with 0 boxes." in made.run("add p new").out
    assert len(lines("train.txt")) == 11 and not Project("p").unlabelled


def test_classes_match_by_name_and_validation_stays_as_it_was(made, files):
    source(["triangle", "Circle", "square"], 1)
    before, train, valid = files(), lines("train.txt"), lines("valid.txt")
    result = made.run("add p new")
    assert "Circle is taken as circle" in result.out, result.err
    assert lines("valid.txt") == valid and lines("train.txt")[:8] == train
    circle = lines("obj.names").index("circle")
    added = lines("train.txt")[8:]
    assert len(added) == 10 and not set(added) & set(train)
    assert {lines(x.replace(".jpg", ".txt"))[0][0] for x in added} == {str(circle)}
    assert "nothing to change" in made.run("add p new").out
    made.run("undo p")
    assert files() == before


def test_only_label_s_folder_follows_a_class_that_was_renamed_since(made):
    made.run("classes p -add star")
    made.run("classes p -rename star=asterisk -rename circle=round")
    made.run("classes p -rename round=disc")
    names = lines("obj.names")
    source(["star", "circle"], 1, count=1)
    assert "circle is a new class" in made.run("add p new -dry_run").out
    Path("round1").mkdir()
    Path("new").rename("round1/obj_train_data")
    Path("round1", NAME).write_text(model_labelled_text({"train_000.jpg": ""}))
    assert made.run("add p round1").status == 0
    assert lines("obj.names") == names
    assert lines(lines("train.txt")[-1].replace(".jpg", ".txt"))[0][0] == str(names.index("disc"))


def test_a_new_class_counts_only_where_it_is_labelled(made):
    source(["circle", "hen"], 1)
    valid = lines("valid.txt")
    darknetpy.add("p", "new")
    assert lines("obj.names")[3:] == ["hen"] and lines("valid.txt")[:4] == valid
    assert len(lines("valid.txt")) == 6
    gaps = json.loads(Path("p/unlabelled.json").read_text())["classes"]
    assert {name: len(x) for name, x in gaps.items()} == {
        "circle": 10,
        "square": 10,
        "triangle": 10,
        "hen": 12,
    }
    assert len(darknetpy.evaluate("p/obj.data", "p/model.cfg", "p/model.weights").classes) == 4


def test_partial_labels_travel_into_other_projects(made):
    def gaps(project):
        return {x: {Path(y).name for y in z} for x, z in Project(project).unlabelled.items()}

    source(["hen"], 0, count=4)
    made.run("init new -out r -model tiny.cfg -valid 0")
    darknetpy.add("p", "new")
    made.run("init p -out q -model tiny.cfg")
    assert gaps("q") == gaps("p") and len(gaps("q")["hen"]) == 12
    darknetpy.add("r", "p")
    assert {name: len(x) for name, x in gaps("r").items()} == {
        name: len(x) for name, x in gaps("p").items()
    }


def test_an_image_that_comes_again_stays_on_its_side_with_its_new_boxes(made):
    source(lines("obj.names"), 2, count=1)
    shutil.copy("images/valid_000.jpg", "new/train_000.jpg")
    lists = lines("train.txt"), lines("valid.txt")
    assert "1 of them take the source's boxes" in made.run("add p new").out
    assert (lines("train.txt"), lines("valid.txt")) == lists
    assert lines("images/valid_000.txt") == ["2 0.500000 0.500000 0.200000 0.200000"]


def test_a_zip_s_images_are_copied(made):
    source(lines("obj.names"), 0)
    shutil.make_archive("more", "zip", "new")
    assert made.run("add p more.zip").status == 0
    assert all(Path("p", line).is_file() for line in lines("train.txt"))


def test_the_project_holds_its_images_whatever_becomes_of_the_source(made):
    for day in 0, 1:
        source(lines("obj.names"), day, count=1)
        cv2.imwrite("new/train_000.jpg", blots(day))
        photo = Path("new/train_000.jpg").read_bytes()
        darknetpy.add("p", "new")
        shutil.rmtree("new")
        assert Path("p", lines("train.txt")[-1]).read_bytes() == photo
    shutil.rmtree("images")
    assert len({Path("p", line).read_bytes() for line in lines("train.txt")}) == 10


def test_a_project_of_links_can_stand_alone_and_undo_leaves_its_only_copies(made):
    assert made.run("init shapes.data -out q -model tiny.cfg -link").status == 0
    images = sorted(Path("q/images").glob("*.jpg"))
    assert len(images) == 12 and all(map(Path.is_symlink, images))
    darknetpy.standalone("q")
    photos = [image.read_bytes() for image in images]
    assert not any(map(Path.is_symlink, images))
    Path("images", images[0].name).unlink()
    cv2.imwrite(f"images/{images[1].name}", blots(0))
    darknetpy.undo("q")
    assert [image.read_bytes() for image in images] == photos
    assert list(map(Path.is_symlink, images)) == [False] * 2 + [True] * 10


def test_a_validation_image_that_is_saved_again_is_not_trained_on(made):
    source(lines("obj.names"), 0, count=2)
    for number, change in enumerate([np.asarray, np.fliplr]):
        pixels = change(cv2.imread(f"images/valid_00{number}.jpg"))
        cv2.imwrite(f"new/train_00{number}.jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 70])
    before = lines("train.txt"), lines("valid.txt")
    darknetpy.add("p", "new")
    assert (lines("train.txt"), lines("valid.txt")) == before


def mark_as_a_model_s(*numbers):
    labels = {f"train_{x:03}.jpg": Path(f"new/train_{x:03}.txt").read_text() for x in numbers}
    Path("new/model-labelled.json").write_text(json.dumps({"version": 1, "labels": labels}))


def test_a_model_s_labels_never_replace_a_person_s(made, files):
    source(lines("obj.names"), 2, count=1)
    shutil.copy("images/valid_000.jpg", "new/train_000.jpg")
    mark_as_a_model_s(0)
    before = files()
    darknetpy.add("p", "new")
    assert files() == before


def test_marks_travel_with_the_images_until_they_are_corrected(made):
    source(lines("obj.names")[::-1], 0, count=4)
    mark_as_a_model_s(0, 1, 2)
    Path("new/train_002.txt").write_text("0 0.5 0.5 0.3 0.3\n")
    darknetpy.add("p", "new", valid=0.9)
    darknetpy.classes("p", drop=lines("obj.names")[0])
    assert made.run("init p -out q -model tiny.cfg").status == 0
    for project in map(Project, "pq"):
        trained = {Path(x.image).name: Path(x.label).read_text() for x in project.images("train")}
        assert len(project.model_labelled) == 2
        assert project.model_labelled.items() <= trained.items()


def test_it_is_refused_if_the_classes_change_while_it_reads(made, monkeypatch):
    source(lines("obj.names"), 0, count=2)
    gather = Import.gather

    def slowly(*arguments, **keywords):
        darknetpy.classes("p", drop=["circle"])
        return gather(*arguments, **keywords)

    monkeypatch.setattr(Import, "gather", slowly)
    assert "Run it again" in made.run("add p new").err
    assert len(lines("obj.names")) == 2 and len(lines("train.txt")) == 8
