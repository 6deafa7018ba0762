"""Arguments, messages and the commands that do not train."""

import io
import json
import re
import subprocess
import sys
from importlib import import_module
from inspect import signature

import cv2
import pytest
from untrained import ALL_FILES, write_weights

from darknetpy.cli.commands import COMMANDS
from darknetpy.cli.flags import SELECTION
from darknetpy.cli.parsing import parse

TRAINED = "shapes.data tiny.cfg backup/tiny_final.weights -nogpu"
HARMLESS_FLAGS = (
    "-dont_show -benchmark -benchmark_layers -show -map -points 0 -show_imgs -i 0 "
    "-mjpeg_port 8090 -avgframes 3 -dontdraw_bbox -json_port 8070 -http_post_host a -gpus 0 "
    "-clear -iou_thresh .5 -hier .5 -c 0 -s 0 -num_of_clusters 9 -ext_output "
    "-chart a -mAP_epochs 4 -cuda_debug_sync"
)


@pytest.mark.parametrize(
    "line",
    [
        "detector map a b c -iou_thresh .75 -i -1",
        "-i -1 detector --iou-thresh 0.75 map a b c",
        "detector map a --iou_thresh=.75 b --i=-1 c",
    ],
)
def test_flags_go_anywhere_in_any_spelling(line):
    _, values = parse(line.split())
    assert (values.data, values.cfg, values.weights, values.iou_thresh, values.i) == (
        "a",
        "b",
        "c",
        0.75,
        -1,
    )


@pytest.mark.parametrize(
    "command", [c for c in COMMANDS if "detect" in c.name], ids=lambda c: c.name
)
def test_darknets_harmless_flags_are_accepted_with_a_notice(command, capsys):
    assert parse(f"{command.name} {command.example} {HARMLESS_FLAGS}".split())[0] == command
    assert f"notice: -mjpeg_port has no effect on {command.name}." in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.module)
def test_help_has_every_flag_and_an_example_that_parses(command, project):
    result = project.run(f"{command.name} -help")
    assert result.status == 0 and all(f"-{flag}" in result.out for flag in command.flags)
    assert parse(result.out.split("example:")[1].split()[1:])[0] == command


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("detector train a b -dontshow", "unknown flag -dontshow. Did you mean -dont_show?"),
        ("detector trian a b", "Did you mean detector train?"),
        ("detector valid a b", "required: WEIGHTS"),
        ("detector map a b c -thresh", "-thresh needs a value"),
        ("detector map a b c -thresh 25", "from 0 to 1"),
        ("detector map a b c -precision fp8", "auto or fp32 or bf16"),
        ("detector map a b c -set batch", "key=value"),
        ("calc_anchors shapes.data", "-width 416"),
        ("calc_anchors shapes.data -width 64 -height 64 -write", "-write needs the cfg"),
        ("calc_anchors shapes.data -cfg tiny.cfg -width 416", "tiny.cfg is 64x64"),
        ("", "name a command"),
        ("export projcet", "projcet: there is no such project"),
        ("detector train none.data tiny.cfg", "none.data: cannot read the .data file"),
        ("detector train tiny.cfg shapes.data", "tiny.cfg:1: this looks like a cfg"),
        ("detector train shapes.data tiny.cfg -set batch=1", "-set batch=64"),
        ("detector train shapes.data tiny.cfg -set channels=4", "channels=4 is not supported"),
        ("detector map shapes.data tiny.cfg none.weights -nogpu", "none.weights: cannot read"),
        ("calc_anchors shapes.data -width 64 -height 64 -num_of_clusters 99", "too few for 99"),
    ],
)
def test_a_mistake_gets_one_message(project, line, message):
    result = project.run(line)
    assert result.status != 0 and result.err.count("error: ") == 1 and message in result.err


def test_help_leads_with_fit_and_lists_each_command_once(project):
    listed = re.findall(r"^  (\S+(?: \S+)?)  ", project.run("-help").out, re.M)
    assert listed[0] == "fit" and sorted(listed) == sorted(command.name for command in COMMANDS)


@pytest.mark.parametrize(
    ("module", "function"),
    [
        ("fit", "fit"),
        ("init", "init"),
        ("train", "train"),
        ("check", "check"),
        ("score", "evaluate"),
        ("compare", "compare"),
        ("valid", "write_results"),
        ("recall", "print_recall"),
        ("calc_anchors", "calc_anchors"),
        ("export", "export"),
        ("convert", "convert"),
        ("label", "label"),
        ("add", "add"),
        ("review", "review"),
        ("download", "download"),
        ("make_cfg", "make_cfg"),
    ],
)
def test_each_flag_has_a_keyword_to_go_to(module, function):
    (command,) = (command for command in COMMANDS if command.module == module)
    taken = signature(getattr(import_module(f"darknetpy.cli.{module}"), function)).parameters
    left = {flag.keyword or name for name, flag in command.flags.items()} - set(taken)
    if "overrides" in taken:
        left -= {"set", "letter_box", "tile", *SELECTION}
    if "device" in taken:
        left -= {"i", "gpus", "nogpu", "layers", "dont_show"}
    read_by_the_command = {
        "init": {"copy"},
        "train": {"quiet", "no_cuda_graphs"},
        "calc_anchors": {"show"},
        "review": {"manual"},
    }
    assert left == read_by_the_command.get(module, set())


def test_names_must_match_the_cfg(project):
    project.edit("shapes.names", "triangle\n", "")
    assert "2 names, but tiny.cfg:36 has classes=3" in project.run(f"detector map {TRAINED}").err


def test_calc_anchors_writes_darknets_files_without_torch(project):
    script = "import sys; from darknetpy.cli import main; main(); assert 'torch' not in sys.modules"
    line = "calc_anchors shapes.data -num_of_clusters 3 -width 416 -height 416"
    out = subprocess.check_output([sys.executable, "-c", script, *line.split()], text=True)
    anchors = (project.folder / "anchors.txt").read_text()
    assert (
        re.fullmatch(r"([ \d]{3},[ \d]{3}(, |$)){3}", anchors) and f"anchors = {anchors}\n" in out
    )
    assert re.search(r"\n avg IoU = \d\d\.\d\d % \n", out)
    assert (project.folder / "counters_per_class.txt").read_text() in out
    assert re.search(r"= \d\.\d{4},", project.run(f"detector {line} -width 13 -height 13").out)


def test_map_keeps_darknets_lines(project):
    project.train()
    result = project.run(f"detector map {TRAINED} -iou_thresh .75 -points 11")
    assert re.search(
        r"^class_id = 1, name = square, ap = \d+\.\d\d%   \t \(TP = ", result.out, re.M
    )
    assert re.search(
        r" mean average precision \(mAP@0.75\) = \d\.\d{6}, or [\d.]+ % \n", result.out
    )
    for opening in ("device: CPU", "precision: fp32", "kernels: native", "Total BFLOPS"):
        assert opening in result.err


@pytest.mark.parametrize(("flag", "has_table"), [("", False), ("-layers", True)])
def test_the_layers_are_listed_only_on_request(project, flag, has_table):
    write_weights()
    assert ("maxpool" in project.train(flag).out) == has_table
    assert "maxpool" in next(project.folder.glob("backup/*.log")).read_text()
    err = project.run(f"detector map {ALL_FILES} {flag}").err
    assert ("maxpool" in err) == has_table and "Total BFLOPS 0.000" in err
    assert ("network: 5 layers at 64 x 64" in err) != has_table


def test_test_prints_draws_and_writes_json(project, monkeypatch):
    project.train()
    project.edit("shapes.names", "circle\nsquare", 'a "round" one\ndont_show_square')
    monkeypatch.setattr(sys, "stdin", io.StringIO("images/valid_000.jpg\nimages/valid_001.jpg\n"))
    result = project.run(f"detector test {TRAINED} -thresh 0.001 -ext_output -out result.json")
    frames = json.loads((project.folder / "result.json").read_text())
    assert [(frame["frame_id"], frame["filename"][-7:]) for frame in frames] == [
        (1, "000.jpg"),
        (2, "001.jpg"),
    ]
    objects = [item for frame in frames for item in frame["objects"]]
    assert {item["name"] for item in objects} == {'a "round" one', "triangle"}
    assert len(re.findall(r": \d+%\t\(left_x: +-?\d+   top_y:", result.out)) == len(objects)
    assert cv2.imread("predictions.jpg").shape == (256, 256, 3)


def test_a_bad_image_keeps_the_results_before_it(project):
    project.train()
    result = project.run(f"detector test {TRAINED} images/valid_000.jpg none.jpg -out result.json")
    assert result.status == 1 and "none.jpg: cannot read the image" in result.err
    assert len(json.loads((project.folder / "result.json").read_text())) == 1
