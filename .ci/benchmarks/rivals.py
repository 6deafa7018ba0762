"""Other ways to rank label errors, on the very detections that audit used."""

import importlib.util
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.planting import are_planted
from darknetpy.api import auditing
from darknetpy.curate.audit.survey import Survey
from darknetpy.inference.found import corners, ious


@contextmanager
def watching_audit():
    """Gives a Survey, to which an audit adds what the first model to see each image sees."""
    whole = Survey()
    survey = auditing.survey

    def watched(*arguments):
        seen = survey(*arguments)
        is_new = [image not in whole.images for image in seen.images]
        for name, rows in vars(seen).items():
            getattr(whole, name).extend(compress(rows, is_new))
        return seen

    with mock.patch.object(auditing, "survey", watched):
        yield whole


def precisions(survey, planted):
    """cleanlab's is its best over a grid of its thresholds, if it is installed."""

    def precision(suspects):
        first = sorted(suspects, key=lambda suspect: -suspect[0])[: len(planted)]
        found = [(Path(survey.images[image]).stem, line, box) for _, image, line, box in first]
        return sum(are_planted(found, planted)) / len(planted)

    figures = {"simple score": precision(_simple(survey))}
    if importlib.util.find_spec("cleanlab"):
        rankings = (ranking for low in (0.1, 0.3) for ranking in _cleanlab(survey, low))
        figures["cleanlab"] = max(map(precision, rankings))
    return figures


def _simple(survey):
    """One minus a label's best confidence x IoU, and the confidence of unmatched detections."""
    for image, (labels, found) in enumerate(zip(survey.labels, survey.found, strict=True)):
        overlaps = ious(labels[:, 1:], found.boxes)
        support = (overlaps * (labels[:, :1] == found.classes) * found.scores).max(1, initial=0)
        yield from ((1 - x, image, row + 1, None) for row, x in enumerate(support))
        for row in np.flatnonzero(overlaps.max(axis=0, initial=0) < 0.5):
            yield found.scores[row], image, None, found.boxes[row]


def _cleanlab(survey, low):
    """A ranking for each of its high thresholds."""
    from cleanlab.object_detection import rank

    classes = 1 + max(int(labels[:, 0].max(initial=0)) for labels in survey.labels)
    labels = []
    predictions = []
    kept = [found.only(found.scores > low) for found in survey.found]
    for boxes, found in zip(survey.labels, kept, strict=True):
        edges = corners(boxes[:, 1:], found.size)
        labels.append({"bboxes": edges, "labels": boxes[:, 0].astype(int)})
        rows = np.column_stack([corners(found.boxes, found.size), found.scores])
        predictions.append([rows[found.classes == label] for label in range(classes)])
    inputs = rank._get_valid_inputs_for_compute_scores(rank.ALPHA, labels, predictions)
    given = {"auxiliary_inputs": inputs}  # which take most of its time
    misplaced = rank.compute_badloc_box_scores(**given, low_probability_threshold=low)
    for high in 0.2, 0.35, 0.5:
        overlooked = rank.compute_overlooked_box_scores(**given, high_probability_threshold=high)
        swapped = rank.compute_swap_box_scores(**given, high_probability_threshold=high)
        yield _suspects(kept, map(np.fmin, swapped, misplaced), overlooked)


def _suspects(kept, qualities, overlooked):
    for image, (found, quality) in enumerate(zip(kept, qualities, strict=True)):
        yield from ((1 - x, image, row + 1, None) for row, x in enumerate(quality) if x == x)
        boxes = found.boxes[np.argsort(found.classes, kind="stable")]
        pairs = zip(overlooked[image], boxes, strict=False)
        yield from ((1 - x, image, None, box) for x, box in pairs if x == x)
