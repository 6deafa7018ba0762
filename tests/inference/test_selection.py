"""The cfg's detect_thresh, nms_thresh and nms_agnostic, and what overrules them."""

import json
from pathlib import Path

import numpy as np
import pytest
from untrained import ALL_FILES, write_weights

import darknetpy
from darknetpy.inference.found import ious

IMAGE = "images/valid_000.jpg"
KEYS = "[net]\ndetect_thresh=.3\nnms_thresh=.1\nnms_agnostic=1"
DARKNETS = "-thresh .25 -nms_thresh .45 -set nms_agnostic=0"


@pytest.fixture(autouse=True)
def _weights(project):
    write_weights()


def detector(**overrides):
    return darknetpy.Detector("tiny.cfg", "tiny.weights", overrides=overrides)


def largest_overlap(found):
    low, high = found.boxes[:, :2], found.boxes[:, 2:]
    boxes = np.hstack([(low + high) / 2, high - low])
    return np.triu(ious(boxes, boxes), 1).max()


def test_the_detector_follows_the_keys_unless_it_is_overruled(project):
    plain = detector()(IMAGE)
    asked = detector()(IMAGE, thresh=0.3, nms_thresh=0.1, nms_agnostic=True)
    project.edit("tiny.cfg", "[net]", KEYS)
    own = detector()(IMAGE)
    assert np.array_equal(own.boxes, asked.boxes) and len(set(own.classes)) > 1
    assert own.scores.min() > 0.3 > plain.scores.min()
    assert largest_overlap(own) <= 0.1 and largest_overlap(plain) > 0.99
    overruled = detector()(IMAGE, thresh=0.25, nms_thresh=0.45, nms_agnostic=False)
    assert np.array_equal(overruled.boxes, plain.boxes)


def test_agnostic_nms_leaves_a_box_its_best_class():
    every = detector()(IMAGE, nms_thresh=1)
    best = detector()(IMAGE, nms_thresh=1, nms_agnostic=True)
    firsts = np.sort(np.unique(every.boxes, axis=0, return_index=True)[1])
    assert len(best) < len(every) and np.array_equal(best.scores, every.scores[firsts])


def test_agnostic_nms_reaches_across_windows():
    tiled = detector(tile=1, tile_overlap=0.5)
    assert largest_overlap(tiled(IMAGE, nms_agnostic=True)) < 0.9 < largest_overlap(tiled(IMAGE))


def test_the_commands_follow_the_keys_and_their_flags(project):
    def boxes(flags=""):
        assert project.run(f"detector test {ALL_FILES} {IMAGE} -out a.json {flags}").status == 0
        return json.loads(Path("a.json").read_text())[0]["objects"]

    plain = boxes()
    asked = boxes("-thresh .3 -nms_thresh .1 -nms_agnostic")
    project.edit("tiny.cfg", "[net]", KEYS)
    assert boxes() == asked != plain == boxes(DARKNETS)


def test_map_is_darknets_and_its_counts_are_the_models(project):
    def evaluate():
        return darknetpy.evaluate("shapes.data", "tiny.cfg", "tiny.weights", iou_thresh=0.1)

    plain = evaluate()
    project.edit("tiny.cfg", "[net]", KEYS)
    own = evaluate()
    assert (own.map, own.detections, own.thresh) == (plain.map, plain.detections, 0.3)
    shown = sum(map(len, detector()([str(path) for path in Path("images").glob("valid*.jpg")])))
    assert own.true_positives + own.false_positives == shown < plain.false_positives
    assert own.map > 0 and own.best_f1 >= own.f1 > 0


def test_a_run_resumes_across_the_keys_without_a_word(project):
    project.train("-map")
    project.edit("tiny.cfg", "[net]", KEYS + "\nbox_voting=1")
    result = project.train("-map -resume -set max_batches=8")
    said = result.out + result.err
    assert "max_batches has changed" in said and "conf_thresh = 0.30" in said
    assert said.count("has changed") == 1 and "again" not in said
