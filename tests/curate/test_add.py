"""`add`, `label` and `standalone`: new images coming into a project."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np

import darknetpy
from darknetpy.curate.likeness import most_diverse
from darknetpy.formats.video import video_writer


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


def test_photos_of_background_alone_can_be_added(made):
    source(["circle"], 0, count=3)
    for path in Path("new").glob("train_*.txt"):
        path.write_text("")
    assert "New images to train on: 3, with 0 boxes." in made.run("add p new").out
    assert len(lines("train.txt")) == 11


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


def test_a_project_can_stand_alone(made):
    assert "stands alone" in made.run("init shapes.data -out q -model tiny.cfg -copy").out
    assert "12 links become copies" in made.run("standalone p").out
    shutil.rmtree("images")
    for folder in "p", "q":
        shutil.move(folder, f"moved_{folder}")
        assert (
            darknetpy.evaluate(f"moved_{folder}/obj.data", "tiny.cfg", "tiny.weights").images == 4
        )


def test_labels_are_model_labelled_until_they_are_corrected(made):
    Path("photos").mkdir()
    cv2.imwrite("photos/a.png", blots(10))
    shutil.copy("images/train_000.jpg", "photos/known.jpg")
    with video_writer("photos/walk.avi", 25) as write:
        for seed in 1, 1, 1, 2, 2, 3:
            write(blots(seed))
    result = made.run("label p photos -nogpu -thresh 0.2")
    assert "Read 8 images. Skipped as repeats: 4." in result.out, result.err
    folder = Path("to-correct/obj_train_data")
    stems = ["a", "classes", "walk_000001", "walk_000004", "walk_000006"]
    assert sorted(path.stem for path in folder.glob("*.txt")) == stems
    found = darknetpy.Detector("p/model.cfg", "p/model.weights")("photos/a.png", thresh=0.2)
    assert (
        len((folder / "a.txt").read_text().splitlines()) == len(np.unique(found.boxes, axis=0)) > 0
    )
    assert "Give -out a new folder" in made.run("label p photos").err

    (folder / "a.txt").write_text("0 0.5 0.5 0.3 0.3\n")
    assert "3 are still model-labelled" in made.run("add p to-correct").out
    train = "detector train p/obj.data p/model.cfg -nogpu"
    assert "3 images of p/train.txt are model-labelled" in made.run(train).err
    Path("p/images/walk_000001.txt").write_text("")
    assert "2 images of p/train.txt are model-labelled" in made.run(train).err
    assert "by diversity alone" in made.run("label p photos -out few -count 1 -nogpu").out


def test_picks_cover_the_crowds_that_the_project_lacks():
    pool = np.float32([[0, 0]] * 5 + [[10, 0]] * 5 + [[0, 10]] * 4 + [[-12, 0]])
    assert most_diverse(pool, np.float32([[0, 0]]), 2) == [5, 10]
