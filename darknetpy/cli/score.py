"""darknetpy detector map"""

import time
from argparse import Namespace

from darknetpy import progress
from darknetpy.cli.inputs import read_both
from darknetpy.dataset.project import Project


def run(values: Namespace) -> None:
    data, graph = read_both(values, training=False)

    project = Project(data, graph.last_head.classes, graph.last_head.classes_place)
    validation = project.validation()
    project.settle(values.skip_bad)

    from darknetpy.cli.compute import load_detector
    from darknetpy.evaluation.precision import Scoring
    from darknetpy.evaluation.validation import report, validate

    detector = load_detector(values, graph)
    start = time.perf_counter()
    scores = validate(
        detector, validation, Scoring(values.iou_thresh, values.thresh, values.points)
    )
    seconds, images = time.perf_counter() - start, len(validation.truths)
    progress.say("\n".join(["", *report(scores, validation.names)]))
    progress.say(
        f"Scored {images} images in {seconds:.2f} seconds, at {images / seconds:.1f} img/s."
    )
