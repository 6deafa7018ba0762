"""darknetpy detector map"""

from argparse import Namespace

from darknetpy.api.scoring import evaluate
from darknetpy.cli.compute import options

SAME_NAMES = (
    *("valid", "split", "iou_thresh", "thresh", "points", "coco"),
    *("plots", "report", "json", "skip_bad"),
)


def run(values: Namespace) -> None:
    keywords = {name: getattr(values, name) for name in SAME_NAMES}
    evaluate(values.data, values.cfg, values.weights, **keywords, **options(values))
