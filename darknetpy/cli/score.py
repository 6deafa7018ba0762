"""darknetpy detector map"""

import time
from argparse import Namespace

from darknetpy import progress
from darknetpy.cli.inputs import read_data, read_graph


def run(values: Namespace) -> None:
    data, graph = read_data(values), read_graph(values, training=False)

    from darknetpy.cli.compute import load_detector
    from darknetpy.evaluation.precision import Scoring
    from darknetpy.evaluation.validation import Validation

    validation = Validation(data, graph)
    detector = load_detector(values, graph)
    start = time.perf_counter()
    scores = validation.score(detector, Scoring(values.iou_thresh, values.thresh, values.points))
    seconds, images = time.perf_counter() - start, len(validation.truths)
    progress.say("\n".join(["", *validation.report(scores)]))
    progress.say(
        f"Scored {images} images in {seconds:.2f} seconds, at {images / seconds:.1f} img/s."
    )
