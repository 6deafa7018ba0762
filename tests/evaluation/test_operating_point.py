"""The threshold and NMS settings with the best F1, and the kinds of mistake that they leave."""

import re
from pathlib import Path

import numpy as np
import pytest
from scripted import scripted
from untrained import write_weights

import darknetpy
from darknetpy.api import scoring
from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.assessment import assess_predictor
from darknetpy.evaluation.diagnosis import Cause
from darknetpy.evaluation.matching import THRESHOLDS
from darknetpy.evaluation.operating_point import middle_of_plateau
from darknetpy.evaluation.precision import Curve, Scoring

LEFT, RIGHT, LOW = [0.2, 0.2, 0.2, 0.2], [0.7, 0.2, 0.2, 0.2], [0.2, 0.7, 0.2, 0.2]


def assessed(folder, truths, rows):
    predictor, dataset = scripted(folder, truths, rows)
    result = assess_predictor(predictor, ValidationSet(dataset, None, ["a", "b"]), None, Scoring())
    assert predictor.runtime.calls == len(truths)
    return result


def shifted(box, by):
    return [box[0] + by, *box[1:]]


def test_twins_and_second_classes_go(tmp_path):
    truths = [[0, *LEFT], [1, *RIGHT]]
    right = [[0, *LEFT, 0.9], [1, *RIGHT, 0.7]]
    false = [[0, *shifted(LEFT, 0.09), 0.8], [1, *LEFT, 0.85], [0, *LOW, 0.3]]
    result = assessed(tmp_path, [truths], [right + false])
    assert result.point.cfg_lines() == ["detect_thresh=0.5", "nms_thresh=0.3", "nms_agnostic=1"]
    assert result.at_point.f1 == 1 and result.at_darknets.false_positives == 3


def test_darknet_gets_a_threshold_for_scores_without_voting(tmp_path):
    predictor, dataset = scripted(tmp_path, [[[0, *LEFT]]], [[[0, *LEFT, 0.8], [0, *LOW, 0.4]]])
    predictor.selection = predictor.selection._replace(box_voting=4)
    result = assess_predictor(predictor, ValidationSet(dataset, None, ["a"]), None, Scoring())
    assert (result.point.thresh, result.darknet_thresh) == (0.15, 0.6)


def test_cocos_scores_keep_a_detection_that_the_quorum_takes_under_maps_threshold(tmp_path):
    predictor, dataset = scripted(tmp_path, [[[0, *LEFT]]], [[[0, *LEFT, 0.01]]])
    predictor.selection = predictor.selection._replace(box_voting=8)
    result = assess_predictor(predictor, ValidationSet(dataset, None, ["a"]), None, Scoring())
    assert result.coco.ap == pytest.approx(1)


def test_classes_that_share_a_place_both_stay(tmp_path):
    """Even if they are too few to move F1."""
    truths = [[[0, *LEFT], [0, *RIGHT], [0, *LOW]] for _ in range(140)]
    for image in truths[:2]:
        image.append([1, *LEFT])
    result = assessed(tmp_path, truths, [[[*box, 0.9] for box in image] for image in truths])
    assert not result.point.nms_agnostic and result.at_point.recall == 1


def test_crowded_objects_get_a_looser_nms(tmp_path):
    truths = [[0, *LEFT], [0, *shifted(LEFT, 0.06)]]
    result = assessed(tmp_path, [truths], [[[*box, 0.9] for box in truths]])
    assert result.point.nms_thresh == 0.6 and result.at_point.recall == 1


def test_a_narrow_peak_does_not_draw_the_threshold():
    f1 = np.where((THRESHOLDS > 0.4) & (THRESHOLDS < 0.8), 0.9, 0.5)
    f1[(THRESHOLDS > 0.405) & (THRESHOLDS < 0.41)] = 0.92
    assert middle_of_plateau(Curve(THRESHOLDS, f1, f1, f1)) == pytest.approx(0.6, abs=0.01)


def test_a_net_that_finds_nothing_keeps_darknets_settings(tmp_path):
    result = assessed(tmp_path, [[[0, *LEFT]], []], [[], []])
    assert (result.point.thresh, result.point.nms_thresh, result.point.f1) == (0.25, 0.45, 0)


def test_each_mistake_has_its_cause(tmp_path):
    good = [[0, *LEFT], [0, *shifted(LEFT, 0.1)], [1, *LOW]]
    cases = {
        Cause.MISSED: [],
        Cause.WRONG_CLASS: [[1, *LEFT, 0.9]],
        Cause.MISPLACED: [[0, *shifted(LEFT, 0.1), 0.9]],
        Cause.TWIN: [[0, *LEFT, 0.95], [0, 0.2, 0.2, 0.08, 0.08, 0.9]],
        Cause.BACKGROUND: [[0, *LEFT, 0.9], [0, *LOW, 0.9]],
    }
    truths = [[[0, *LEFT]]] * len(cases) + [good]
    result = assessed(tmp_path, truths, [*cases.values(), [[*box, 0.8] for box in good]])
    assert [(each.image, each.cause) for each in result.mistakes] == list(enumerate(cases))
    assert result.objects["is_found"].tolist() == [False] * 3 + [True] * 5


@pytest.mark.parametrize("tile", [0, 1])
def test_the_cfg_lines_give_the_boxes_that_were_counted(project, monkeypatch, tile):
    write_weights()
    project.edit("tiny.cfg", "[net]", f"[net]\ntile={tile}")
    # The net's own surest boxes become the labels, so that it has something to get right.
    images = Path("valid.txt").read_text().split()
    scores = darknetpy.Detector("tiny.cfg", "tiny.weights")(images[0], thresh=0.01).scores
    project.run(
        "detector test shapes.data tiny.cfg tiny.weights valid.txt -nogpu -save_labels -overwrite "
        f"-thresh {scores[20]}"
    )
    results = []
    monkeypatch.setattr(scoring, "_write_page", lambda _, assessed, *__: results.append(assessed))
    darknetpy.evaluate("shapes.data", "tiny.cfg", "tiny.weights", report="r.html", device="cpu")
    (result,) = results
    plain = darknetpy.evaluate("shapes.data", "tiny.cfg", "tiny.weights", coco=True, device="cpu")
    assert (result.coco, result.scores.mean_average_precision) == (plain.coco, plain.map)

    project.edit("tiny.cfg", "[net]", "\n".join(["[net]", *result.point.cfg_lines()]))
    detector = darknetpy.Detector("tiny.cfg", "tiny.weights")
    counted = result.at_point.true_positives + result.at_point.false_positives
    assert sum(len(detector(image)) for image in images) == counted > 0


def test_train_ends_with_the_lines(project):
    out = project.train("-map -iou_thresh 0.05 -seed 1").out
    lines = r"in tiny.cfg:\ndetect_thresh=0\.\d+\nnms_thresh=0\.\d+\nnms_agnostic=[01]\n"
    assert re.search(rf"{lines}The weights to use.*\n$", out)
