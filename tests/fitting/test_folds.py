"""`audit` judges no image by a model that has memorised it."""

import shutil
from pathlib import Path

import pytest

import darknetpy
from darknetpy.api import auditing
from darknetpy.fitting import folds, run
from darknetpy.fitting.pace import Pacer
from darknetpy.formats.weights import read_weights

QUICK = "-nogpu -threads 1 -seed 1 -minutes 0.01 -precision fp32"


@pytest.fixture
def trained(project, monkeypatch):
    """The images that each fold learnt, and its starting weights."""
    monkeypatch.setattr(Pacer, "length", lambda *_: 5)
    monkeypatch.setattr(run, "beats", lambda *_: True)
    shutil.copy("images/train_000.jpg", "images/train_005.jpg")
    project.run(f"fit shapes.data -out p {QUICK} -width 64 -height 64 -model tiny.cfg")
    runs = []
    train = folds._train

    def watched(data, plan, *rest):
        images = {Path(x).name for x in Path(data.file("train").value).read_text().splitlines()}
        runs.append((images, read_weights(str(plan.start)).values))
        return train(data, plan, *rest)

    monkeypatch.setattr(folds, "_train", watched)
    return runs


def test_a_model_that_has_hardly_seen_its_images_judges_them(trained):
    darknetpy.audit("p")
    assert trained == []


def test_folds_begin_before_any_fit_and_judge_what_they_did_not_learn(
    project, trained, monkeypatch
):
    start = read_weights("p/start.weights").values
    for _ in range(2):
        assert project.run(f"fit p {QUICK}").status == 0
    judged = []
    survey = auditing.survey

    def watched(*arguments):
        seen = survey(*arguments)
        judged.append({Path(image).name for image in seen.images})
        return seen

    monkeypatch.setattr(auditing, "survey", watched)
    findings = darknetpy.audit("p", threads=1, precision="fp32")
    (first, ours), (second, theirs) = trained
    assert (ours == start).all() and (theirs == start).all()
    assert len(first) == len(second) == 4 and not first & second
    assert ("train_000.jpg" in first) == ("train_005.jpg" in first)
    assert judged == [second, first, {f"valid_00{i}.jpg" for i in range(4)}]

    assert darknetpy.audit("p", threads=1, precision="fp32") == findings and len(trained) == 2
    darknetpy.classes("p", add=["hen"])
    darknetpy.audit("p", threads=1, precision="fp32")
    assert len(trained) == 4 and len(list(Path("audit").glob("*.weights"))) == 2
