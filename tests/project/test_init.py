import os
from pathlib import Path

import exports
import numpy as np
import pytest
from exports import put
from imported import NAMES, assert_same, cfg_in, read_back
from support import TINY_CFG, graph_of, run_cli

import darknetpy
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import load_graph
from darknetpy.graph.vocabulary import NET, Support
from darknetpy.training.memory.estimate import gpu_peak
from darknetpy.zoo.models import model_cfg


def test_problems_are_reported_together_and_nothing_is_written(init, pictures):
    exports.retinanet(Path("s"), pictures, NAMES)
    Path("s/img/p0.jpg").unlink()
    Path("s/img/p3.jpg").unlink()
    put(Path("s/img/p3.jpg"), "not an image")
    with Path("s/valid_annotations.csv").open("a") as file:
        file.write("/home/someone/data/img/p7.jpg,1,2,x,4,zebra\n")
    error = init("s", status=1)
    assert "3 problems" in error and "s/valid_annotations.csv:10: expected a coordinate" in error
    assert not Path("project").exists()
    init("s -skip_bad")
    assert_same(read_back()[1], [pictures[i] for i in (1, 2, 4, 5, 6, 8, 9)])


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("nowhere", 1, "no such file or folder"),
        ("s/train2017", 1, "7 images here, but no labels"),
        ("s -out s", 1, "overwrites nothing"),
        ("s -valid 20", 2, "a share such as 0.2"),
        ("s -model yolov4-tny", 2, "Did you mean yolov4-tiny?"),
        ("s -width 100", 2, "multiples of 32"),
        ("s -names missing.txt", 2, "there is no file missing.txt"),
        ("s -format voc", 1, "Those are: Pascal VOC XML."),
    ],
)
def test_mistakes(init, pictures, line, status, message):
    exports.coco(Path("s"), pictures, NAMES)
    assert message in init(line, status)


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_a_disk_without_symbolic_links_gets_a_project(
    init, pictures, monkeypatch, capsys, has_hard_links
):
    exports.coco(Path("s"), pictures, NAMES)

    def refuse(*_):
        raise OSError(95, "Operation not supported")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    if not has_hard_links:
        monkeypatch.setattr(os, "link", refuse)
    result = run_cli(capsys, "init s -link")
    assert result.status == 0
    assert result.err.count("so they are copied") == (0 if has_hard_links else 1)
    images = [x for x in Path("project/images").iterdir() if x.suffix != ".txt"]
    assert len(images) == len(pictures)
    assert {x.lstat().st_nlink for x in images} == {2 if has_hard_links else 1}
    assert {x.read_bytes() for x in images} <= {x.read_bytes() for x in Path("s").rglob("*.*")}


@pytest.mark.parametrize("model", ["yolov2-tiny", "yolov3-5l", "yolov4-csp", "yolo-fastest"])
def test_a_models_cfg_is_sound_and_fits_a_small_gpu(init, pictures, model):
    exports.coco(Path("s"), pictures, NAMES)
    out = init(f"s -model {model} -width 608")
    graph = load_graph(f"project/{model}.cfg")
    assert graph.warnings(training=True) == [] and graph.last_head.classes == 3
    assert gpu_peak(graph, "fp32") < 3.3e9
    assert out.splitlines()[-1].startswith("  darknetpy detector train project/obj.data")


def test_init_and_cfg_mean_the_same_by_tuned_whatever_the_files_name(init, pictures, capsys):
    exports.coco(Path("s"), pictures, NAMES)
    Path("yolo-fastest-x.cfg").write_text(model_cfg("yolo-fastest", 1))
    models = "yolo-fastest", "yolo-fastest-x.cfg", "./yolo-fastest-x.cfg"
    made = [darknetpy.init("s", f"p{number}", model=x) for number, x in enumerate(models)]
    assert made[1].cfg.read_text() == made[2].cfg.read_text()
    for result in made:
        cfg = Cfg.read(str(result.cfg))
        assert cfg.net.get("muon") == "1" and result.backbone.name == "yolo-fastest.conv.109"
        assert run_cli(capsys, f"cfg {result.cfg} -recipe tuned").out == cfg.text


def test_inits_recipe_is_tuned_unless_told_and_darknets_has_none_of_our_keys(init, pictures):
    exports.coco(Path("s"), pictures, NAMES)
    init("s -out ours")
    init("s -out theirs -recipe darknet")
    ours, theirs = (load_graph(cfg_in(folder)) for folder in ("ours", "theirs"))
    assert (ours.net.adamw, ours.last_head.loss) == (True, "quality")
    assert (theirs.net.adam, theirs.last_head.loss) == (False, "darknet")
    own = {key for key, meaning in NET.items() if meaning.support is Support.OURS}
    assert own.isdisjoint(Cfg.read(str(cfg_in("theirs"))).net.entries)
    assert Path(cfg_in("ours")).read_text().count("#") == 1


def test_cfg_changes_the_recipe_only_when_told(project):
    def loss(line):
        return graph_of(project.run(f"cfg {line} -classes 3").out).last_head.loss

    said = project.run("cfg tiny.cfg -recipe tuned -out own.cfg").err
    assert "adamw=1" in said and "-clear" in said
    assert loss("yolov4-tiny") == loss("own.cfg -recipe darknet") == "darknet"
    assert loss("yolov4-tiny -recipe tuned") == loss("own.cfg") == "quality"
    result = project.run("cfg yolov2-tiny -classes 3 -recipe tuned")
    assert result.out.startswith("# darknetpy cfg yolov2-tiny -classes 3 -recipe tuned\n\n[net]")
    assert result.err.count("notice") == 1


def test_tiling_fits_the_anchors_to_the_windows(init, pictures):
    pictures = [x._replace(boxes=[(0, 10, 10, 40, 30)]) for x in pictures]
    exports.coco(Path("s"), pictures, ["one"])
    put(Path("own.cfg"), TINY_CFG)
    for flags, box in ("-tile", (30, 20)), ("", (30 * 96 / 200, 20 * 96 / 200)):
        init(f"s -model own.cfg -width 96 -out p{flags} {flags}")
        graph = load_graph(f"p{flags}/own.cfg")
        assert graph.net.tile == bool(flags)
        middle = np.sqrt(np.reshape(graph.last_head.anchors, (2, 2)).prod(axis=0))
        np.testing.assert_allclose(middle, box, rtol=0.1)
