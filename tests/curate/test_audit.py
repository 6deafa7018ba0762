"""`audit`: the ranking, the files, the page in a browser, and -apply."""

import csv
import shutil
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from browser import AWKWARD_NAMES, AWKWARD_STEM, chromium
from selenium.webdriver import ActionChains

import darknetpy
from darknetpy.curate.audit.ranking import rank
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Predictor

# The same objects in every image.
OBJECTS = np.float32(
    [[label % 3, x, 0.3, 0.15, 0.2] for label, x in enumerate((0.1, 0.3, 0.6, 0.85))]
)
SEEN = Found(OBJECTS[:, 1:], np.full(4, 0.8, np.float32), OBJECTS[:, 0].astype(int), (64, 64))
RIGHT = [" ".join([f"{row[0]:.0f}", *(f"{x:f}" for x in row[1:])]) for row in OBJECTS]
WRONG = ["# a note", f"2{RIGHT[0][1:]}", RIGHT[1], "2 0.6 0.4 0.15 0.2", "1 0.5 0.8 0.1 0.1"]


@pytest.fixture
def flawed(made, monkeypatch):
    """One validation image has an error of each kind."""
    monkeypatch.setattr(Predictor, "detect", lambda *_: SEEN)
    Path("p/obj.names").write_text("\n".join(AWKWARD_NAMES))
    for path in Path("p/images").glob("*.txt"):
        path.write_text("\n".join(RIGHT))
    Path("p/images/valid_000.jpg").rename(f"p/images/{AWKWARD_STEM}.jpg")
    made.edit("p/valid.txt", "valid_000", AWKWARD_STEM)
    label = Path(f"p/images/{AWKWARD_STEM}.txt")
    label.write_text("\n".join(WRONG))
    return label


def test_each_kind_is_found_with_its_line_and_proposal(made, flawed):
    result = made.run("audit p/obj.data p/model.cfg p/model.weights -out a -nogpu")
    assert "1 wrong_class, 1 missing, 1 misplaced, 1 spurious" in result.out, result.err
    with open("a/findings.csv") as file:
        header, *rows = csv.reader(file)
    assert header == ["image", "line", "kind", "score", "class", "x", "y", "w", "h"]
    assert {row[2]: (row[1], " ".join(row[4:]).strip()) for row in rows} == {
        "wrong_class": ("2", RIGHT[0]),
        "missing": ("", RIGHT[3]),
        "misplaced": ("4", RIGHT[2]),
        "spurious": ("5", ""),
    }
    assert [row[3] for row in rows] == sorted((row[3] for row in rows), reverse=True)
    assert {row[0] for row in rows} == {str(flawed.with_suffix(".jpg").absolute())}

    time.sleep(0.02)
    assert made.run("audit -apply a/findings.csv").status == 0
    assert flawed.read_text().splitlines() == ["# a note", *RIGHT]
    assert "has changed since the audit" in made.run("audit -apply a/findings.csv").err
    assert darknetpy.audit("p", out="a") == []


def test_a_label_that_its_neighbour_explains_is_not_suspected():
    pair = np.float32([[0, 0.5, 0.5, 0.2, 0.2], [1, 0.52, 0.5, 0.2, 0.2]])
    assert rank([pair], [Found(pair[:, 1:], np.float32([0.9, 0.6]), np.arange(2))]) == []


def test_repeats_are_listed(made):
    Path("p/images/train_001.jpg").unlink()
    shutil.copy("images/train_000.jpg", "p/images/train_001.jpg")
    Path("p/images/valid_001.jpg").unlink()
    changed = cv2.resize(cv2.imread("images/train_005.jpg")[:, ::-1] // 4 * 3, (150, 110))
    cv2.imwrite("p/images/valid_001.jpg", changed)
    darknetpy.audit("p")
    with open("audit/duplicates.csv") as file:
        pairs = [
            (Path(x["image"]).stem, Path(x["other"]).stem, x["kind"]) for x in csv.DictReader(file)
        ]
    assert pairs == [("train_005", "valid_001", "near"), ("train_000", "train_001", "identical")]


def test_decisions_go_from_the_keyboard_to_the_labels(made, flawed, tmp_path):
    kinds = [finding.kind for finding in darknetpy.audit("p")]
    saved = tmp_path / "downloads/decisions.csv"
    with chromium(saved.parent) as window:
        window.get((tmp_path / "audit/index.html").as_uri())
        text = window.find_element("tag name", "main").text
        assert AWKWARD_NAMES[0] in text and AWKWARD_NAMES[2] in text
        assert not window.execute_script("return window.hacked")
        ActionChains(window).send_keys(*("r" if x == "spurious" else "a" for x in kinds)).perform()
        window.refresh()
        assert window.find_element("id", "count").text == "3 accepted, 1 rejected"
        ActionChains(window).send_keys("s").perform()
        deadline = time.monotonic() + 20
        while not saved.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
    darknetpy.apply_audit(saved)
    assert flawed.read_text().splitlines() == ["# a note", *RIGHT[:3], WRONG[4], RIGHT[3]]
    with pytest.raises(darknetpy.FileError, match="has changed since"):
        darknetpy.apply_audit(saved)
    darknetpy.undo("p")
    assert flawed.read_text().splitlines() == WRONG
