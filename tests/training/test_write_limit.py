"""-write_limit, on a disk where nothing that was written ever goes away."""

import os
from pathlib import Path

import pytest
from support import graph_of

from darknetpy.training.checkpoint import fallback
from darknetpy.training.checkpoint.write_limit import Intervals, bytes_written, within_limit
from darknetpy.zoo.models import MODELS, model_cfg


def test_all_that_a_run_writes_fits_the_limit(project, monkeypatch):
    project.edit("tiny.cfg", "filters=8", "filters=2048")
    project.edit("tiny.cfg", "stride=2", "stride=8")
    project.edit("shapes.data", "backup = backup", "savelast = 1\nsaveweights = 2")
    written = []
    replace = Path.replace

    def counting(path, target):
        if path.suffix == ".tmp":
            written.append(path.stat().st_size)
        return replace(path, target)

    def copying(source, target):
        written.append(Path(target).write_bytes(Path(source).read_bytes()))

    monkeypatch.setattr(Path, "replace", counting)
    monkeypatch.setattr(os, "link", copying)
    monkeypatch.setattr(fallback, "PROBATION", 0)
    result = project.train("-map -keep 1 -set max_batches=12 -set adam=1 -write_limit 0.015")
    assert 1e7 < sum(written) <= 1.5e7 and "iterations apart" in result.err
    result = project.run("detector train shapes.data tiny.cfg -nogpu -write_limit 0.001")
    assert result.status == 2 and "is too little" in result.err


@pytest.mark.parametrize("model", MODELS)
def test_every_model_has_backups_in_mid_run_within_the_notebooks_limit(model):
    graph = graph_of(model_cfg(model, 80), adamw=1, max_batches=9000)
    allowed = within_limit(graph, Intervals(100, 1000, 100), 10)
    assert bytes_written(graph, allowed) <= 1e10 and allowed.last < 9000 / 3
