"""The threshold and NMS settings with the best F1, and the kinds of mistake that they leave."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scripted import holdout, scripted
from untrained import write_weights

import darknetpy
from darknetpy.api import scoring
from darknetpy.evaluation.assessment import assess
from darknetpy.evaluation.diagnosis import Cause
from darknetpy.evaluation.matching import THRESHOLDS
from darknetpy.evaluation.operating_point import choose_operating_point
from darknetpy.evaluation.shortlist import Shortlist
from darknetpy.evaluation.thresholds import Curve

LEFT, RIGHT, LOW = [0.2, 0.2, 0.2, 0.2], [0.7, 0.2, 0.2, 0.2], [0.2, 0.7, 0.2, 0.2]
FAR = [0.7, 0.7, 0.2, 0.2]


def assessed(folder, truths, rows, **keywords):
    predictor, dataset = scripted(folder, truths, rows)
    result = assess(predictor, holdout(dataset, ["a", "b"]), tune=True, **keywords)
    assert predictor.runtime.calls == len(truths)
    return result


def shifted(box, by):
    return [box[0] + by, *box[1:]]


def test_twins_and_second_classes_go(tmp_path):
    truths = [[0, *LEFT], [1, *RIGHT]]
    right = [[0, *LEFT, 0.9], [1, *RIGHT, 0.7]]
    false = [[0, *shifted(LEFT, 0.09), 0.8], [1, *LEFT, 0.85], [0, *LOW, 0.3]]
    result = assessed(tmp_path, [truths] * 20, [right + false] * 20)
    assert result.selection.cfg_lines() == ["detect_thresh=0.5", "nms_thresh=0.3", "nms_agnostic=1"]
    assert result.at_thresh.f1 == 1


def test_darknet_gets_a_threshold_for_scores_without_voting(tmp_path):
    predictor, dataset = scripted(tmp_path, [[[0, *LEFT]]], [[[0, *LEFT, 0.8], [0, *LOW, 0.4]]])
    predictor.selection = predictor.selection._replace(box_voting=4)
    result = assess(predictor, holdout(dataset, ["a"]), tune=True)
    assert (result.selection.thresh, result.darknet_thresh) == (0.15, 0.6)


def test_cocos_scores_keep_a_detection_that_the_quorum_takes_under_maps_threshold(tmp_path):
    predictor, dataset = scripted(tmp_path, [[[0, *LEFT]]], [[[0, *LEFT, 0.01]]])
    predictor.selection = predictor.selection._replace(box_voting=8)
    result = assess(predictor, holdout(dataset, ["a"]), tune=True)
    assert result.standard.coco.ap == result.headline.score == pytest.approx(1)


def test_classes_that_share_a_place_both_stay(tmp_path):
    """Even if they are too few to move F1."""
    truths = [[[0, *LEFT], [0, *RIGHT], [0, *LOW]] for _ in range(140)]
    for image in truths[:2]:
        image.append([1, *LEFT])
    result = assessed(tmp_path, truths, [[[*box, 0.9] for box in image] for image in truths])
    assert not result.selection.nms_agnostic and result.at_thresh.recall == 1


def test_nms_across_classes_does_not_silence_a_rare_one(tmp_path):
    rows = [[0, *LEFT, 0.9], [1, *LEFT, 0.1]]
    result = assessed(
        tmp_path, [[[0, *LEFT]]] * 19 + [[[1, *LEFT]]], [rows] * 19 + [[rows[0], [1, *LEFT, 0.8]]]
    )
    assert not result.selection.nms_agnostic and result.headline.classes[1] == 1


def test_crowded_objects_get_a_looser_nms(tmp_path):
    truths = [[0, *LEFT], [0, *shifted(LEFT, 0.06)]]
    result = assessed(tmp_path, [truths] * 20, [[[*box, 0.9] for box in truths]] * 20)
    assert result.selection.nms_thresh == 0.6 and result.at_thresh.recall == 1
    rows = [[*box, 0.9] for box in truths]
    once = assessed(tmp_path, [truths] + [truths[:1]] * 19, [rows] + [rows[:1]] * 19)
    assert once.selection.nms_thresh == 0.45  # one box is no evidence


def test_an_image_does_not_choose_the_nms_that_it_is_scored_at(tmp_path):
    crowd = [[0, x + by, y, 0.2, 0.2] for x in (0.2, 0.7) for y in (0.2, 0.7) for by in (0, 0.06)]
    truths = [crowd] + [[[0, *LEFT]]] * 9
    result = assessed(tmp_path, truths, [[[*box, 0.9] for box in image] for image in truths])
    assert result.selection.nms_thresh == 0.45
    assert result.headline.score == pytest.approx(13 / 17)


def test_a_narrow_peak_does_not_draw_the_threshold():
    f1 = np.where((THRESHOLDS > 0.4) & (THRESHOLDS < 0.8), 0.9, 0.5)
    f1[(THRESHOLDS > 0.405) & (THRESHOLDS < 0.41)] = 0.92
    assert Curve(np.ones_like(f1), f1, np.ones_like(f1)).middle_of_plateau() == pytest.approx(
        0.6, abs=0.01
    )


def test_a_net_that_finds_nothing_keeps_darknets_settings(tmp_path):
    result = assessed(tmp_path, [[[0, *LEFT]], []], [[], []])
    assert (result.selection.thresh, result.selection.nms_thresh, result.point.f1) == (
        0.25,
        0.45,
        0,
    )


def test_a_threshold_that_suits_only_the_images_that_chose_it_gets_no_credit(tmp_path):
    """The last image has a false box that only its own threshold would stop."""
    rows = [[[0, *LEFT, 0.9], [0, *LOW, 0.1]]] * 4 + [[[0, *LEFT, 0.9], [0, *LOW, 0.7]]]
    result = assessed(tmp_path, [[[0, *LEFT]]] * 5, rows)
    assert 0.7 < result.selection.thresh < 0.9
    assert result.point.f1 == pytest.approx(10 / 11) == result.at_thresh.f1


def two_classes(right, false, images=40):
    """Each class has a right box and a false one in each image, at its own scores."""
    rows = [[0, *LEFT, right[0]], [1, *RIGHT, right[1]], [0, *LOW, false[0]], [1, *FAR, false[1]]]
    return [[[0, *LEFT], [1, *RIGHT]]] * images, [rows] * images


def test_each_class_gets_a_threshold_only_if_that_wins(tmp_path):
    apart = (0.9, 0.4), (0.6, 0.1)
    result = assessed(tmp_path, *two_classes(*apart))
    assert result.selection.class_thresh == (0.75, 0.25) and result.at_thresh.f1 == 1
    assert (result.counts.exact, result.point.f1) == (40, 1)
    assert not assessed(tmp_path, *two_classes((0.9, 0.7), (0.4, 0.1))).selection.class_thresh
    assert not assessed(tmp_path, *two_classes(*apart, images=20)).selection.class_thresh
    kept = assessed(tmp_path, *two_classes(*apart), fixed={"detect_thresh"})
    assert (kept.selection.thresh, kept.selection.class_thresh) == (0.25, ())
    assert [(x.name, x.labelled, x.counted) for x in kept.counts.miscounts] == [("a", 1, 2)] * 40


def test_the_cfg_sets_each_class_its_threshold_and_a_flag_overrules_them(project):
    write_weights()
    image = Path("valid.txt").read_text().split()[0]
    every = darknetpy.Detector("tiny.cfg", "tiny.weights")(image, thresh=0.01)
    project.edit("tiny.cfg", "[net]", "[net]\nclass_thresh=1,0.01,1")
    detector = darknetpy.Detector("tiny.cfg", "tiny.weights")
    assert detector(image).scores.tolist() == every.scores[every.classes == 1].tolist() != []
    assert len(detector(image, thresh=0.01)) == len(every) > len(detector(image))
    overruled = darknetpy.Detector("tiny.cfg", "tiny.weights", overrides={"detect_thresh": 0.01})
    assert len(overruled(image)) == len(every)
    project.edit("tiny.cfg", "1,0.01,1", "1,0.01")
    assert "class_thresh" in project.run("detector map shapes.data tiny.cfg tiny.weights").err


def test_training_chooses_no_threshold_by_a_class_that_an_image_was_not_labelled_for(tmp_path):
    rows = [[0, *LEFT, 0.5], [1, *RIGHT, 0.9]]
    predictor, dataset = scripted(tmp_path, [[[0, *LEFT]]] * 5, [rows] * 5)
    dataset = replace(dataset, labelled=np.array([[True, False]] * 5))
    shortlist = Shortlist.of(predictor, holdout(dataset, ["a", "b"]).valid, range(5))
    assert choose_operating_point(shortlist, range(5), None, 0.5).f1 == 1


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
    predictor, dataset = scripted(tmp_path, truths, [*cases.values(), [[*x, 0.8] for x in good]])
    result = assess(predictor, holdout(dataset, ["a", "b"]))
    assert [(each.image, each.cause) for each in result.mistakes] == list(enumerate(cases))
    assert result.objects["is_found"].tolist() == [False] * 3 + [True] * 5


@pytest.mark.parametrize("tile", [0, 1])
def test_the_report_counts_the_boxes_that_detection_gives(project, monkeypatch, tile):
    write_weights()
    project.edit("tiny.cfg", "[net]", f"[net]\ntile={tile}")
    # The net's own surest boxes become the labels, so that it has something to get right.
    images = Path("valid.txt").read_text().split()
    scores = darknetpy.Detector("tiny.cfg", "tiny.weights")(images[0], thresh=0.01).scores
    project.run(
        "detector test shapes.data tiny.cfg tiny.weights valid.txt -nogpu -save_labels -overwrite "
        f"-thresh {scores[20]}"
    )
    Path("train.txt").write_text("")  # so that every image counts
    results = []
    monkeypatch.setattr(scoring, "_write_page", lambda _, assessed, *__: results.append(assessed))
    darknetpy.evaluate("shapes.data", "tiny.cfg", "tiny.weights", report="r.html", device="cpu")
    (result,) = results
    plain = darknetpy.evaluate("shapes.data", "tiny.cfg", "tiny.weights", coco=True, device="cpu")
    assert (result.standard.coco, result.figures()["map"]) == (plain.coco, plain.map)
    assert result.at_thresh.true_positives == plain.true_positives
    detector = darknetpy.Detector("tiny.cfg", "tiny.weights")
    counted = result.at_thresh.true_positives + result.at_thresh.false_positives
    assert sum(len(detector(image)) for image in images) == counted > 0


def test_train_ends_with_the_lines(project):
    out = project.train("-map -iou_thresh 0.05 -seed 1").out
    lines = r"\ndetect_thresh=0\.\d+\nnms_thresh=0\.\d+\nnms_agnostic=[01]\n"
    assert re.search(lines, out)
