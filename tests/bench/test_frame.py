"""darknetpy bench -frame"""

import re

import pytest
from untrained import write_weights

from darknetpy.bench import frame
from darknetpy.bench.rivals import RIVALS, Rival

COMMAND = "bench tiny.cfg -frame -nogpu -threads 1 -seconds 0.05"


def test_each_installed_runtime_is_timed(project):
    project.edit("tiny.cfg", "size=4\nstride=4", "size=2\nstride=2")  # pnnx misplaces its padding
    write_weights()
    result = project.run(f"{COMMAND} -weights tiny.weights -image images/valid_000.jpg")
    assert result.status == 0, result.err
    assert result.number(r"darknetpy +([\d.]+)") > 0
    for rival in RIVALS:
        timed = re.search(rf"{rival.title} \S+ +[\d.]+ +[\d.]+x", result.out)
        assert bool(timed) == rival.is_installed


def test_a_runtime_that_is_absent_or_wrong_is_named(project, monkeypatch):
    def doubling(*arguments):
        infer = RIVALS[0].load(*arguments)
        return lambda image: [2 * x for x in infer(image)]

    rivals = Rival("Wrong", ("onnxruntime",), doubling), Rival("Absent", ("absent",), doubling)
    monkeypatch.setattr(frame, "RIVALS", rivals)
    out = project.run(COMMAND).out
    assert "Wrong is left out: its results differ" in out and "pip install onnx absent" in out


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("bench tiny.cfg shapes.data -frame", "not for -frame"),
        ("bench tiny.cfg -weights tiny.weights", "go with -frame"),
        (f"{COMMAND} -precision fp16 -kernels torch", "-precision fp32"),
        (f"{COMMAND} -tile", "tile=0"),
    ],
)
def test_flags_that_do_not_go_together(project, line, advice):
    result = project.run(line)
    assert result.status != 0 and advice in result.err
