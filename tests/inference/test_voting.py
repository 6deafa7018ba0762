"""box_voting: where the boxes move to, how their confidences follow, and what stays as it was."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from untrained import ALL_FILES, write_weights

import darknetpy
from darknetpy.inference import voting
from darknetpy.inference.found import Found, ious

IMAGE = "images/valid_000.jpg"


def found_of(rows):
    table = np.array(rows, np.float32)
    return Found(table[:, :4], table[:, 4], table[:, 5].astype(np.int64))


def vote(rows, kept):
    candidates = found_of(rows)
    return voting.voted(candidates.only(np.array(kept)), candidates, 1).boxes


def confidence(rows, quorum):
    candidates = found_of(rows)
    return voting.voted(candidates.only(np.array([0])), candidates, quorum).scores[0]


@pytest.fixture
def detect(project):
    project.edit("tiny.cfg", "20,20", "40,40")
    write_weights()

    def run(thresh=0.25, **keys):
        return darknetpy.Detector("tiny.cfg", "tiny.weights", overrides=keys)(IMAGE, thresh=thresh)

    return run


def test_only_near_and_likely_boxes_of_the_class_vote():
    best, voter = (0.5, 0.5, 0.2, 0.2, 0.9, 0), (0.52, 0.5, 0.24, 0.2, 0.3, 0)
    far, faint = (0.56, 0.5, 0.2, 0.2, 0.8, 0), (0.49, 0.5, 0.2, 0.2, 0.2, 0)
    of_another_class = (0.5, 0.49, 0.2, 0.2, 0.8, 1)
    boxes = vote([best, voter, far, faint, of_another_class], [0])
    assert boxes[0] == pytest.approx([0.505, 0.5, 0.21, 0.2])


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.8], 0.2),
        ([0.8, 0.4, 0.19], 0.3),  # the last is too faint to vote
        ([0.8, 0.3, 0.7, 0.6, 0.5], 0.65),  # only the best four count
        ([0.4, 0.9, 0.9, 0.9], 0.4),  # no vote is worth more than its own
        ([0.02, 0.02], 0.005),  # too faint to get votes
    ],
)
def test_a_confidence_is_the_mean_of_the_quorums_votes(scores, expected):
    rows = [(0.5, 0.5, 0.2, 0.2, score, 0) for score in scores]
    assert confidence(rows, 4) == pytest.approx(expected)
    assert confidence(rows, 1) == np.float32(scores[0])


def test_a_vote_counts_by_the_square_of_its_iou_with_the_moved_box():
    rows = [(0.5, 0.5, width, 0.2, 0.6, 0) for width in (0.16, 0.24)]
    assert confidence(rows, 2) == pytest.approx(0.6 * (0.8**2 + (5 / 6) ** 2) / 2)


def test_empty_and_infinite_boxes_stay_and_spoil_no_other():
    rows = [(0.5, 0.5, w, 0.2, 0.9, 0) for w in (0, np.inf, 0.25)]
    assert vote(rows, [0, 1, 2]) == pytest.approx(found_of(rows).boxes)


def test_a_crowd_votes_as_each_box_would_alone():
    random = np.random.default_rng(0)
    rows = random.uniform((0, 0, 0.1, 0.1, 0, 0), (1, 1, 0.2, 0.2, 1, 3), (3000, 6))
    everyone = found_of(rows)
    expected = everyone.boxes[:1500].copy()
    for i in np.argsort(-everyone.scores[:1500])[: voting.MOST_VOTED]:
        is_voter = ious(everyone.boxes[i : i + 1], everyone.boxes)[0] > 0.6
        is_voter &= everyone.classes == everyone.classes[i]
        is_voter &= everyone.scores > everyone.scores[i] / 4
        expected[i] = np.average(everyone.boxes[is_voter], 0, everyone.scores[is_voter])
    assert np.abs(expected - everyone.boxes[:1500]).max() > 0.01
    assert vote(rows, range(1500)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("keys", [{}, {"letter_box": 1}, {"nms_agnostic": 1}])
def test_the_same_detections_move(detect, keys):
    plain, voted = detect(**keys), detect(box_voting=1, **keys)
    assert np.array_equal(voted.scores, plain.scores)
    assert np.array_equal(voted.classes, plain.classes)
    assert np.abs(voted.boxes - plain.boxes).max() > 1


@pytest.mark.parametrize("quorum", [1, 3])
def test_a_detection_does_not_depend_on_the_threshold(detect, quorum):
    many = detect(0.001, box_voting=quorum)
    few = detect(float(many.scores[3:5].mean()), box_voting=quorum)
    assert len(few) == 4 and few.boxes == pytest.approx(many.boxes[:4], abs=1e-4)
    assert few.scores == pytest.approx(many.scores[:4], abs=1e-6)


def test_an_image_whose_boxes_all_lack_votes_says_so(project, detect):
    assert len(detect()) and not len(detect(box_voting=100))
    result = project.run(f"detector test {ALL_FILES} {IMAGE} -dont_show -set box_voting=100")
    assert result.status == 0 and ", before box voting." in result.err


def test_map_stays_darknets_and_cocos_figures_follow(project, detect):
    def scores(flags=""):
        line = f"detector map {ALL_FILES} -coco -iou_thresh .1 -json a.json {flags}"
        result = project.run(line)
        assert result.status == 0 and "no effect" not in result.out + result.err
        return json.loads(Path("a.json").read_text())

    found = detect(box_voting=1)
    low, high = np.hsplit(found.boxes / np.tile(cv2.imread(IMAGE).shape[1::-1], 2), 2)
    rows = np.column_stack([found.classes, (low + high) / 2, high - low])
    is_inside = ((low > 0) & (high < 1)).all(axis=1)
    np.savetxt(Path(IMAGE).with_suffix(".txt"), rows[is_inside], "%d %f %f %f %f")
    plain, voted = scores(), scores("-set box_voting=1")
    assert voted["map"] == plain["map"] > 0 and voted["detections"] == plain["detections"]
    assert voted["coco"]["ap"] > plain["coco"]["ap"] and voted["mean_iou"] > plain["mean_iou"]
