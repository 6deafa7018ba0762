"""`audit`: the ranking, the files, and -apply."""

import csv
import shutil
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from browser import AWKWARD_NAMES, AWKWARD_STEM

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
    monkeypatch.setattr(Predictor, "detect_many", lambda _, images, __: [SEEN] * len(images))
    Path("p/obj.names").write_text("\n".join(AWKWARD_NAMES))
    for path in Path("p/images").glob("*.txt"):
        path.write_text("\n".join(RIGHT))
    Path("p/images/valid_000.jpg").rename(f"p/images/{AWKWARD_STEM}.jpg")
    made.edit("p/valid.txt", "valid_000", AWKWARD_STEM)
    label = Path(f"p/images/{AWKWARD_STEM}.txt")
    label.write_text("\n".join(WRONG))
    return label


def findings(folder="audit"):
    with open(f"{folder}/findings.csv", encoding="utf-8-sig") as file:
        return {row["kind"]: row for row in csv.DictReader(file)}


def save(rows, path="decisions.csv", encoding="utf-8", **dialect):
    with open(path, "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def found(flawed):
    darknetpy.audit("p")
    return findings()


def accepted(found):
    return [{**row, "decision": "accept"} for row in found.values()]


def test_each_kind_is_found_with_its_box_and_proposal(made, flawed):
    result = made.run("audit p/obj.data p/model.cfg p/model.weights -out a -nogpu")
    assert "1 wrong_class, 1 missing, 1 misplaced, 1 spurious" in result.out, result.err
    with open("a/findings.csv", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert header[:9] == ["image", "line", "kind", "score", "class", "x", "y", "w", "h"]
    assert {row[2]: (row[1], " ".join(row[4:9]).strip()) for row in rows} == {
        "wrong_class": ("2", RIGHT[0]),
        "missing": ("", RIGHT[3]),
        "misplaced": ("4", RIGHT[2]),
        "spurious": ("5", ""),
    }
    assert [row[3] for row in rows] == sorted((row[3] for row in rows), reverse=True)
    assert {row[0] for row in rows} == {str(flawed.with_suffix(".jpg").absolute())}
    row = findings("a")["misplaced"]
    assert (row["label_name"].lstrip("'"), row["label_y"]) == (AWKWARD_NAMES[2], "0.400000")

    assert made.run(f"audit -apply {save(accepted(findings('a')))}").status == 0
    assert flawed.read_text().splitlines() == ["# a note", *RIGHT]
    assert darknetpy.audit("p", out="a") == []


def test_batches_find_their_boxes_by_value(flawed, found):
    flawed.write_text("\n".join([RIGHT[1], *WRONG[::-1][:2], WRONG[1]]))
    darknetpy.apply_audit(save([found["spurious"]]))
    assert flawed.read_text().splitlines() == [RIGHT[1], WRONG[3], WRONG[1]]
    darknetpy.apply_audit(save([found["wrong_class"], found["missing"]]))
    lines = darknetpy.apply_audit(save(accepted(found)))
    assert lines[0] == "Boxes that move: 1." and ": 3," in lines[1]
    assert flawed.read_text().splitlines() == [RIGHT[1], RIGHT[2], RIGHT[0], RIGHT[3]]


def test_classes_go_by_name_after_they_are_renumbered(flawed, found):
    darknetpy.classes("p", drop=[AWKWARD_NAMES[1]])
    darknetpy.apply_audit(save([found["misplaced"], found["wrong_class"]]))
    assert flawed.read_text().splitlines() == ["# a note", RIGHT[0], f"1{RIGHT[2][1:]}"]


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ";"), ("utf-16", "\t")])
def test_decisions_are_read_as_a_spreadsheet_saves_them(flawed, found, encoding, delimiter):
    def cell(text):
        return f"{float(text):g}".replace(".", ",") if text[:2] == "0." else text

    words = {"wrong_class": "Accept ", "missing": "REJECT", "misplaced": "yes", "spurious": ""}
    rows = [
        {" Decision": words[kind], **{key.upper(): cell(text) for key, text in row.items()}}
        for kind, row in found.items()
    ]
    darknetpy.apply_audit(save(rows, encoding=encoding, delimiter=delimiter))
    assert flawed.read_text().splitlines() == ["# a note", *RIGHT[:3], WRONG[4]]


def test_what_is_not_clearly_decided_changes_nothing(flawed, found):
    row = found["wrong_class"]
    for rows, reason in (
        (list(found.values()), "unreviewed"),
        ([{**row, "verdict": "reject"}], "verdict"),
        ([{**row, "decision": "maybe"}], "maybe"),
        ([{**row, "class": "1"}], "agree"),
        ([{**row, "name": "hen"}], "no class `hen`"),
    ):
        with pytest.raises(darknetpy.FileError, match=reason):
            darknetpy.apply_audit(save(rows))
    flawed.with_suffix(".jpg").unlink()
    shutil.copy("images/train_000.jpg", flawed.with_suffix(".jpg"))
    with pytest.raises(darknetpy.FileError, match="does not have the image"):
        darknetpy.apply_audit(save([row]))
    assert flawed.read_text().splitlines() == WRONG


@pytest.mark.parametrize(
    ("copy", "file", "folder", "named"),
    [
        ("q", "decisions.csv", ".", "q"),
        ("q", "q/decisions.csv", ".", None),
        ("q", "decisions.csv", "q", None),
        ("sent/p", "sent/decisions.csv", ".", None),
    ],
)
def test_a_copys_decisions_change_the_copy(flawed, found, monkeypatch, copy, file, folder, named):
    shutil.copytree("p", copy, symlinks=True)
    labels = flawed.absolute(), Path(copy, "images", flawed.name).absolute()
    file = Path(save(accepted(found), file)).absolute()
    monkeypatch.chdir(folder)
    darknetpy.apply_audit(file, named)
    assert [x.read_text().splitlines() for x in labels] == [WRONG, ["# a note", *RIGHT]]


def test_names_stay_text_in_a_spreadsheet(flawed):
    Path("p/obj.names").write_text("=1+1\n007\nMar-1\n")
    darknetpy.audit("p")
    rows = findings()
    assert {row["label_name"] for row in rows.values()} == {"", "'007", "'Mar-1"}
    assert rows["missing"]["name"].lstrip("'") == "=1+1" != rows["missing"]["name"]
    darknetpy.apply_audit(save(accepted(rows)))
    assert flawed.read_text().splitlines() == ["# a note", *RIGHT]


def test_a_crowded_image_is_ranked_in_little_memory():
    places = np.stack(np.meshgrid(*[np.linspace(0.01, 0.99, 70)] * 2), -1).reshape(-1, 2)
    labels = np.float32(np.hstack([places[:, :1] * 0, places, places * 0 + 0.01]))
    seen = Found(labels[1:, 1:], np.full(4899, 0.8, np.float32), np.zeros(4899, int))
    tracemalloc.start()
    suspects = rank([labels[:-1]], [seen])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {(x.kind, x.row) for x in suspects} == {("spurious", 0), ("missing", None)}
    assert peak < 10e6  # one table of labels by detections would be 96 MB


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
