"""`audit` judges no image only by a model that has memorised it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import darknetpy
from darknetpy.api import auditing
from darknetpy.curate.audit.judges import judged
from darknetpy.curate.audit.survey import Survey
from darknetpy.fitting import folds, run
from darknetpy.fitting.pace import Pacer
from darknetpy.formats.labels import label_lines
from darknetpy.formats.weights import read_weights
from darknetpy.inference.found import Found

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
    surveyed = []
    survey = auditing.survey

    def watched(*arguments):
        seen = survey(*arguments)
        surveyed.append({Path(image).name for image in seen.images})
        return seen

    monkeypatch.setattr(auditing, "survey", watched)
    findings = darknetpy.audit("p", threads=1, precision="fp32")
    (first, ours), (second, theirs) = trained
    assert (ours == start).all() and (theirs == start).all()
    assert len(first) == len(second) == 4 and not first & second
    assert ("train_000.jpg" in first) == ("train_005.jpg" in first)
    assert surveyed == [second, first, first | second | {f"valid_00{i}.jpg" for i in range(4)}]

    assert darknetpy.audit("p", threads=1, precision="fp32") == findings and len(trained) == 2
    darknetpy.classes("p", add=["hen"])
    darknetpy.audit("p", threads=1, precision="fp32")
    assert len(trained) == 4 and len(list(Path("audit").glob("*.weights"))) == 2


def test_what_both_models_suspect_leads_and_a_memorised_error_is_still_found(tmp_path):
    places = np.array([[0.05 + 0.1 * i, 0.5, 0.08, 0.08] for i in range(10)], np.float32)
    labels = np.column_stack([np.zeros(9), places[:9]]).astype(np.float32)  # the last is missing
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("\n".join(label_lines(labels)))

    def sees(names, of_class_1):
        classes = np.isin(np.arange(10), of_class_1).astype(int)
        found = Found(places, np.full(10, 0.9, np.float32), classes, (100, 100))
        images = [str(tmp_path / f"{name}.jpg") for name in names]
        return Survey(images, *([x] * len(names) for x in ("train", labels, found)))

    findings = judged(sees("ab", [2, 4]), [sees("a", [0, 2]), sees("b", [])])
    own = [x for x in findings if x.image.endswith("a.jpg")]
    assert [x.line for x in own] == [3, None, 1, 5]
    assert [x.kind for x in own] == ["wrong_class", "missing", "wrong_class", "wrong_class"]
    assert own[0].score == pytest.approx(own[2].score + own[3].score)
