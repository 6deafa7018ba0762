"""`label`: which photos and frames it takes, and what it writes for them."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pytest

import darknetpy
from darknetpy.curate.diversity import most_diverse


def blots(seed):
    colours = np.random.default_rng(seed).integers(0, 255, (6, 8, 3), np.uint8)
    return cv2.resize(colours, (128, 96))


def stems(folder):
    return sorted(path.stem for path in Path(folder).glob("*.txt") if path.stem != "classes")


def test_labels_are_model_labelled_until_they_are_corrected(made):
    Path("photos").mkdir()
    cv2.imwrite("photos/a.png", blots(10))
    shutil.copy("images/train_000.jpg", "photos/known.jpg")
    video = cv2.VideoWriter("photos/walk.avi", cv2.VideoWriter.fourcc(*"MJPG"), 25, (128, 96))
    for seed in 1, 1, 1, 2, 2, 3:
        video.write(blots(seed))
    video.release()
    result = made.run("label p photos -nogpu -thresh 0.2")
    assert "Read 8 images. Skipped as repeats: 4." in result.out, result.err
    folder = Path("to-correct/obj_train_data")
    assert stems(folder) == ["a", "walk_000001", "walk_000004", "walk_000006"]
    found = darknetpy.Detector("p/model.cfg", "p/model.weights")("photos/a.png", thresh=0.2)
    lines = (folder / "a.txt").read_text().splitlines()
    assert len(lines) == len(np.unique(found.boxes, axis=0)) > 0
    assert "Give -out a new folder" in made.run("label p photos").err
    assert len(stems(darknetpy.label("p", "photos", out="few", count=1))) == 1

    (folder / "a.txt").write_text("0 0.5 0.5 0.3 0.3\n")
    assert "3 are still model-labelled" in made.run("add p to-correct").out
    train = "detector train p/obj.data p/model.cfg -nogpu"
    assert "3 images of p/train.txt are model-labelled" in made.run(train).err
    with pytest.raises(darknetpy.UsageError, match="nothing new"):
        darknetpy.label("p", "photos", out="again")


def test_every_image_of_a_large_project_is_known_when_saved_again(made):
    Path("photos").mkdir()
    for number in range(1100):
        cv2.imwrite(f"p/images/{number}.jpg", blots(number))
    with open("p/train.txt", "a") as file:
        file.writelines(f"images/{number}.jpg\n" for number in range(1100))
    for number in range(1070, 1101):
        cv2.imwrite(f"photos/{number}.png", blots(number))
    assert stems(darknetpy.label("p", "photos")) == ["1100"]


def test_photos_that_differ_by_a_small_object_are_all_labelled(made):
    Path("photos").mkdir()
    for number in range(4):
        image = cv2.resize(blots(0), (1280, 960))
        image[400:408, 100 * number : 100 * number + 8] ^= 128
        cv2.imwrite(f"photos/{number}.jpg", image)
    assert stems(darknetpy.label("p", "photos")) == ["0", "1", "2", "3"]


def test_heic_becomes_jpeg_and_a_damaged_photo_is_not_passed_over(made):
    Path("photos").mkdir()
    pillow_heif.from_pillow(PIL.Image.fromarray(blots(0))).save("photos/a.HEIC", quality=90)
    Path("photos/b.jpg").write_text("not a photo")
    with pytest.raises(darknetpy.FileError, match=r"b\.jpg"):
        darknetpy.label("p", "photos")
    folder = darknetpy.label("p", "photos", skip_bad=True)
    assert cv2.absdiff(cv2.imread(str(folder / "a.jpg"))[..., ::-1], blots(0)).mean() < 8


def test_picks_cover_the_crowds_that_the_project_lacks():
    pool = np.float32([[0, 0]] * 5 + [[10, 0]] * 5 + [[0, 10]] * 4 + [[-12, 0]])
    assert most_diverse(pool, np.float32([[0, 0]]), 2) == [5, 10]
