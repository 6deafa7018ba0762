from dataclasses import astuple, replace

import numpy as np
import pytest

from darknetpy.dataset.index import Dataset
from darknetpy.evaluation import matching
from darknetpy.evaluation.precision import (
    Scoring,
    average_precision,
    match_all,
    summarise,
)
from darknetpy.evaluation.thresholds import overall, sweep
from darknetpy.inference.found import Found


@pytest.mark.parametrize(
    ("points", "expected"),
    [(0, (1 + 0.75 + 0.75) / 4), (11, (3 + 5 * 0.75) / 11), (101, (26 + 50 * 0.75) / 101)],
)
def test_average_precision(points, expected):
    hits = np.array([True, False, True, True, False])
    assert average_precision(hits, 4, points) == pytest.approx(expected)


def labelled(*rows):
    return Dataset("list", ["a"], np.float32(rows).reshape(-1, 5), np.array([0, len(rows)]))


def found(*rows):
    table = np.float32(rows).reshape(-1, 6)
    return [(0, Found(table[:, 2:], table[:, 1], table[:, 0].astype(int)))]


def score(detections, truths, difficult, classes, scoring):
    tally = match_all(detections, truths, difficult, classes, scoring)
    return summarise([tally], scoring)


def test_a_detection_has_only_its_best_box():
    truths = labelled((0, 0.5, 0.5, 0.4, 0.4), (0, 0.55, 0.5, 0.4, 0.4))
    detections = found(
        (0, 0.9, 0.5, 0.5, 0.4, 0.4), (0, 0.8, 0.51, 0.5, 0.4, 0.4), (1, 0.1, 0.55, 0.5, 0.4, 0.4)
    )
    scores = score(detections, truths, None, 2, Scoring())
    assert (scores.true_positives, scores.false_positives, scores.detections) == (1, 1, 3)
    assert (scores.precision, scores.recall, scores.f1) == (0.5, 0.5, 0.5)
    assert scores.mean_iou == pytest.approx(0.5)
    assert scores.mean_average_precision == 0.25  # the class without a box counts as 0


def test_difficult_boxes_count_neither_way():
    truths, difficult = labelled((0, 0.2, 0.2, 0.2, 0.2)), labelled((0, 0.7, 0.7, 0.2, 0.2))
    detections = found((0, 0.9, 0.7, 0.7, 0.2, 0.2), (0, 0.8, 0.2, 0.2, 0.2, 0.2))
    assert score(detections, truths, None, 1, Scoring()).mean_average_precision == 0.5
    assert score(detections, truths, difficult, 1, Scoring()).mean_average_precision == 1


def test_nothing_found_and_nothing_labelled():
    scores = score(found(), labelled(), None, 2, Scoring(points=11))
    assert (scores.mean_average_precision, scores.f1, scores.mean_iou) == (0, 0, 0)


def guesses(images, each, classes=4):
    """A labelled list, and detections of which a tenth lie on its boxes, with better scores."""
    random = np.random.default_rng(0)
    boxes = random.uniform((0, 0, 0, 0.02, 0.02), (classes, 1, 1, 0.05, 0.05), (images, each, 5))
    boxes[..., 0] //= 1
    count = each // 10
    rows = np.float32(boxes[:, :count]).reshape(-1, 5)
    truths = Dataset("list", ["a"] * images, rows, np.arange(images + 1) * count)
    scores = random.uniform(0.005, 0.6, (images, each))
    scores[:, :count] += random.uniform(0, 0.4, (images, count))
    tables = np.insert(boxes, 1, scores, axis=2)
    ordered = (table[np.lexsort((-table[:, 1], table[:, 0]))] for table in tables)
    return truths, [(image, found(*table)[0][1]) for image, table in enumerate(ordered)]


def test_a_flood_of_detections_is_scored_in_bounded_memory(monkeypatch):
    truths, detections = guesses(40, 1000)
    scoring = Scoring(thresh=0.2505)
    whole = match_all(detections, truths, None, 4, scoring)
    exact = summarise([whole], scoring)

    monkeypatch.setattr(matching, "EXACT_DETECTIONS", 4000)
    tally = match_all(detections, truths, None, 4, scoring)
    assert len(whole.matches) == 40000 and len(tally.matches) < 2000 + 4 * 600 + 4000
    bounded = summarise([tally], scoring)
    assert replace(bounded, classes=[]) == replace(exact, classes=[])
    for ours, theirs in zip(bounded.classes, exact.classes, strict=True):
        assert astuple(ours)[1:] == astuple(theirs)[1:]
        assert 0 < theirs.average_precision - ours.average_precision < 0.002
    curves = (overall(sweep(each.matches, truths, each.images)).f1 for each in (tally, whole))
    assert np.array_equal(*curves)
    parts = detections[:1], detections[1:29], detections[29:]
    shards = [match_all(part, truths, None, 4, scoring) for part in parts]
    assert summarise(shards, scoring) == bounded
