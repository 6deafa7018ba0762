"""darknetpy compare"""

from argparse import Namespace

from darknetpy.api.comparing import compare
from darknetpy.cli.compute import options


def run(values: Namespace) -> None:
    # With one more operand than the first model's, it is the weights, and the cfg is shared.
    second = (values.cfg2, values.weights2) if values.weights2 else (values.cfg, values.cfg2)
    settings = {
        "split": values.split or "valid",
        "iou_thresh": values.iou_thresh,
        "skip_bad": values.skip_bad,
    }
    compare(values.data, (values.cfg, values.weights), second, **settings, **options(values))
