import pytest
from support import ROOT, TINY_CFG, graph_of

from darknetpy.zoo.models import MODELS, model_cfg


@pytest.mark.parametrize("name", MODELS)
def test_cfg_holds_the_builders_output(name):
    assert (ROOT / f"cfg/{name}.cfg").read_text() == model_cfg(name, 80), "run `make cfgs`"


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_ready_to_train(project, name):
    result = project.run(f"cfg {name} -classes 7 -width 320 -height 256 -channels 1")
    graph = graph_of(result.out)
    assert graph.warnings(training=True) == [] and result.err == ""
    assert graph.shapes[-1] == (1, 256, 320) and graph.last_head.classes == 7
    assert (graph.net.schedule.max_batches, graph.net.schedule.steps) == (14000, (11200, 12600))


def test_a_users_cfg_changes_only_where_it_must(project):
    own = (
        TINY_CFG.replace("filters=16", "# the head\nfilters = 16  # mine")
        + "counters_per_class=1,2,3"
    )
    (project.folder / "own.cfg").write_bytes(own.replace("\n", "\r\n").encode())
    assert project.run("cfg own.cfg -classes 5 -width 96 -out new.cfg").status == 0
    for old, new in [
        ("= 16", "= 20"),
        ("classes=3", "classes=5"),
        ("width=64", "width=96"),
        ("cou", "#cou"),
    ]:
        own = own.replace(old, new)
    assert (project.folder / "new.cfg").read_bytes() == own.replace("\n", "\r\n").encode()


def test_a_cfg_for_testing_gets_a_batch(project):
    project.edit("tiny.cfg", "batch=4\nsubdivisions=2\n", "batch=1\n")
    net = graph_of(project.run("cfg tiny.cfg -classes 3").out).net
    assert (net.batch, net.subdivisions) == (64, 16)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cfg yolov4-tny -classes 3", "Did you mean yolov4-tiny?"),
        ("cfg yolov4", "-classes 3"),
        ("cfg yolov4 -classes 3 -width 400", "multiples of 32"),
        ("cfg yolov4 -classes 3 -out tiny.cfg", "the file exists"),
    ],
)
def test_mistakes(project, line, message):
    result = project.run(line)
    assert result.status != 0 and message in result.err and result.out == ""
