"""What the proof of a model with NMS and box voting lets pass."""

import numpy as np
import pytest

from darknetpy.export import proof

X, SCORE = 0, 4


@pytest.mark.parametrize(
    ("column", "wrong", "passes"), [(X, 0, True), (X, 2, True), (X, 3, False), (SCORE, 1, False)]
)
def test_a_tenth_of_the_voted_boxes_may_move_but_no_score(column, wrong, passes):
    boxes = np.tile(np.float32([0, 0.5, 0.02, 0.02]), (20, 1))
    boxes[:, X] = np.linspace(0.1, 0.9, 20)
    scores = np.linspace(0.9, 0.2, 20, dtype=np.float32)[:, None]
    rows = np.column_stack([boxes, scores, 0 * scores])
    rows[5 : 5 + wrong, column] += 0.01
    errors = proof._of_detections(boxes, scores, rows, voting=True)
    assert (errors.max() <= proof.FP32.most) == passes
