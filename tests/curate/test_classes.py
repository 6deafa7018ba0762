"""`classes`: the labels, names, cfg and weights change together."""

import json
from pathlib import Path

import numpy as np
import pytest
from kills import Killed, killed_at

import darknetpy
from darknetpy.formats.labels import renumbered


def labelled():
    """Each box's class by name, with its place."""
    names = Path("p/obj.names").read_text().splitlines()
    rows = (
        x.split() for path in Path("p/images").glob("*.txt") for x in path.read_text().splitlines()
    )
    return {tuple(row[1:]): names[int(row[0])] for row in rows}


def detected():
    detector = darknetpy.Detector("p/model.cfg", "p/model.weights", "p/obj.data", device="cpu")
    found = detector("images/valid_000.jpg", thresh=0.01, nms_thresh=1)
    return {
        (name, *box.round(2)): s
        for name, box, s in zip(found.names, found.boxes, found.scores, strict=True)
    }


def test_the_classes_that_stay_keep_their_boxes_and_detections(made, files):
    first, second, third = Path("p/obj.names").read_text().split()
    made.edit("p/train.txt", "images/train_001.jpg\n", "")  # whose boxes may be listed again
    before, boxes, found, source = files(), labelled(), detected(), files("images")
    line = f"classes p -drop {first} -rename {third}==x,y -add hen"
    assert "-dry_run" in made.run(f"{line} -dry_run").out and files() == before
    assert made.run(line).status == 0

    new = {second: second, third: "=x,y"}
    assert Path("p/obj.names").read_text().split() == [second, "=x,y", "hen"]
    assert labelled() == {box: new[name] for box, name in boxes.items() if name in new}
    now = {key: score for key, score in detected().items() if key[0] != "hen"}
    expected = {(new[name], *box): score for (name, *box), score in found.items() if name in new}
    assert len(now) > 10 and now == pytest.approx(expected, abs=1e-6)
    assert len(json.loads(Path("p/unlabelled.json").read_text())["classes"]["hen"]) == 11
    assert made.run("undo p").status == 0
    assert files() == before and files("images") == source


def test_merged_classes_train_on(made):
    first, second, third = Path("p/obj.names").read_text().split()
    boxes = labelled()
    darknetpy.train("p/obj.data", "p/model.cfg", device="cpu")
    assert "3 .weights files" not in made.run(f"classes p -merge {first},{third}=both").err
    assert labelled() == {box: name if name == second else "both" for box, name in boxes.items()}
    assert made.run("classes p").out.split() == ["0", "both", "1", second]
    result = darknetpy.train(
        "p/obj.data", "p/model.cfg", "p/backup/model_final.weights", finetune=True
    )
    assert np.isfinite(result.average_loss)


@pytest.mark.parametrize(
    "command",
    [
        "detector map p/obj.data p/model.cfg p/model.weights -nogpu",
        "detector train p/obj.data p/model.cfg -nogpu -backup elsewhere",
        "detect p/model.cfg p/model.weights images/valid_000.jpg -nogpu",
        "init p -out q -model tiny.cfg",
    ],
)
def test_the_next_command_takes_back_a_change_that_was_killed(made, files, command):
    before = files()
    with pytest.raises(Killed), killed_at(21):
        darknetpy.classes("p", drop=["circle"])
    assert files() != before
    result = made.run(command)
    assert result.status == 0 and "cut short" in result.err and files() == before


def test_a_box_drawn_after_a_change_keeps_its_name_when_that_is_undone(made):
    first, second, _ = Path("p/obj.names").read_text().split()
    label = Path("p/images/train_000.txt")
    label.write_text("")
    darknetpy.classes("p", drop=[first])
    label.write_text("0 0.5 0.5 0.1 0.1\n")
    darknetpy.undo("p")
    assert labelled()["0.5", "0.5", "0.1", "0.1"] == second


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-drop circel", "Did you mean circle"),
        ("-add circle", "already"),
        ("-rename circle", "OLD=NEW"),
        ("-drop circle,square,triangle", "leave no class"),
    ],
)
def test_a_mistake_changes_nothing(made, files, flags, message):
    before = files()
    assert message in made.run(f"classes p {flags}").err and files() == before


def test_only_the_class_of_each_line_changes():
    text = "# 2 boxes\n1.0e+00 .5 .5 .1 .1  # a note\r\n0,0.1,0.1,0.2,0.1,0.2,0.2\n2 .1 .1 .1 .1"
    assert renumbered(text, [11, 0, None]) == (
        "# 2 boxes\n0 .5 .5 .1 .1  # a note\r\n11,0.1,0.1,0.2,0.1,0.2,0.2\n"
    )
