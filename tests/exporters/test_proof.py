"""What the proof of a model with NMS and box voting lets pass."""

import numpy as np
import pytest

from darknetpy.exporters import proof

X, SCORE = 0, 4


def _row_of_boxes():
    boxes = np.tile(np.float32([0, 0.5, 0.02, 0.02]), (20, 1))
    boxes[:, X] = np.linspace(0.1, 0.9, 20)
    return boxes, np.linspace(0.9, 0.2, 20, dtype=np.float32)[:, None]


@pytest.mark.parametrize(
    ("column", "wrong", "passes"), [(X, 0, True), (X, 2, True), (X, 3, False), (SCORE, 1, False)]
)
def test_a_tenth_of_the_voted_boxes_may_move_but_no_score(column, wrong, passes):
    boxes, scores = _row_of_boxes()
    rows = np.column_stack([boxes, scores, 0 * scores])
    rows[5 : 5 + wrong, column] += 0.01
    errors = proof._of_detections(boxes, scores, rows, quorum=1)
    assert (errors.max() <= proof.FP32.most) == passes


def test_an_excused_box_cannot_borrow_the_score_of_one_elsewhere():
    boxes, scores = _row_of_boxes()
    rows = np.column_stack([boxes, scores / 4, 0 * scores])
    rows[15, SCORE] = rows[3, SCORE]
    assert proof._of_detections(boxes, scores, rows, quorum=4).max() > proof.FP32.most


def test_with_a_quorum_the_best_box_may_not_be_missing():
    boxes, scores = _row_of_boxes()
    scores[1] = scores[0] / 2
    rows = np.column_stack([boxes, scores / 4, 0 * scores])
    rows[0, SCORE] = 0
    assert proof._of_detections(boxes, scores, rows, quorum=4).max() > proof.FP32.most


@pytest.mark.parametrize(
    ("wrong", "by", "passes"),
    [(0, 0, True), (2, 0.003, True), (3, 0.003, False), (1, 0.5, False)],
)
def test_with_a_quorum_a_tenth_of_the_scores_may_be_one_vote_out(wrong, by, passes):
    boxes, scores = _row_of_boxes()
    rows = np.column_stack([boxes, scores / 4, 0 * scores])
    rows[5 : 5 + wrong, SCORE] += by
    errors = proof._of_detections(boxes, scores, rows, quorum=4)
    assert (errors.max() <= proof.FP32.most) == passes
