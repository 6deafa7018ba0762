"""Flags that a command would not act on."""

import json
import re
from pathlib import Path

import pytest
from untrained import ALL_FILES, write_weights

from darknetpy.cli import unused_flags
from darknetpy.cli.commands import COMMANDS
from darknetpy.cli.parsing import parse
from darknetpy.errors import UsageError


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("detector train a b -valid test.txt", "valid = test.txt"),
        ("detector train a b -out runs", "-backup DIR"),
        ("detector train a b -map -points 11", "`detector map` takes -points"),
        ("detector train a b -width 608", "-set width="),
        ("detector train a b -batch 8", "-set batch="),
        ("detector train a b -weights w", "WEIGHTS without a flag"),
        ("detector train a b -time_limit_sec 60", "-epochs"),
        ("detector train a b -i 1 -gpus 0", "different devices"),
        ("detector test a b c -out_filename a.jpg", "-pictures DIR"),
        ("detector test a b c -names a.names", "from the .data file"),
        ("detector test a b c -iou_thresh .3", "For NMS, use -nms_thresh"),
        ("detector test a b c -conf .3", "Did you mean -thresh?"),
        ("detector test a b c -fp16", "Did you mean -precision?"),
        ("detector demo a b c -save_labels", "-prefix"),
        ("detector map a b c -out result.txt", "-json FILE"),
        ("detector map a b c -iou .7", "Did you mean -iou_thresh?"),
        ("detector valid a b c -thresh .5", "every score above 0.001"),
        ("detector valid a b c -coco", "eval = coco"),
        ("detector recall a b c -iou_thresh .75", "detector map"),
        ("calc_anchors a -letter_box", "-cfg"),
        ("export a b -dynamc", "Did you mean -dynamic?"),
        ("export a b -set batch=8", "-dynamic"),
        ("export a b -patience 5", "It is a flag of detector train"),
    ],
)
def test_one_that_would_change_the_meaning_is_refused_with_the_cure(line, advice):
    with pytest.raises(UsageError, match=re.escape(advice)):
        parse(line.split())


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_only_the_commands_own_close_flags_are_suggested(command):
    every = {name for other in COMMANDS for name in other.flags}
    for name in every:
        for flag in re.findall(r"Did you mean -(\w+)", unused_flags.hint(command, f"{name}s")):
            assert flag in command.flags
    far = {"int8", "verbose", "xyz"} - command.flags.keys()
    assert {unused_flags.hint(command, name) for name in far} == {""}


@pytest.mark.parametrize(
    ("line", "name", "value", "notice"),
    [
        ("detector test a b c -json r.json", "out", "r.json", "-json is taken as -out"),
        ("detector map a b c -out r.json", "json", "r.json", "-out is taken as -json"),
        ("detector train a b -mAP_epochs 2", "map", True, "implies -map"),
        ("detector train a b -iou_thresh .7", "map", False, "nothing is scored without -map"),
        ("detector map a b c -thresh .1 -thresh .2", "thresh", 0.2, "given twice"),
        ("detect a b -set flip=1", "set", [("flip", "1")], "-set flip is for training"),
        ("detector demo a b c d.mp4 -c 1", "video", "d.mp4", "-c has no effect"),
    ],
)
def test_what_is_done_instead_is_said(capsys, line, name, value, notice):
    assert getattr(parse(line.split())[1], name) == value and notice in capsys.readouterr().err


def test_valid_names_the_list_to_score(project):
    write_weights()
    Path("test.txt").write_text("images/train_000.jpg\n")
    project.edit("shapes.data", "backup = backup", "difficult = valid.txt")
    project.run(f"detector map {ALL_FILES} -valid test.txt -json scores.json")
    assert json.loads(Path("scores.json").read_text())["images"] == 1
    assert len(project.run(f"detector recall {ALL_FILES} -valid test.txt").out.splitlines()) == 1
    assert "in 1 images" in project.run(f"detector valid {ALL_FILES} -valid test.txt").err
    assert "none.txt" in project.run(f"detector map {ALL_FILES} -valid none.txt").err
