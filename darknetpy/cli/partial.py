"""darknetpy partial"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.backbones import cut_backbone
from darknetpy.errors import UsageError


def run(values: Namespace) -> None:
    if not values.layers.isdecimal():
        raise UsageError(f"LAYERS is how many layers to keep, such as 29, not {values.layers!r}.")
    count = cut_backbone(values.cfg, values.weights, values.output, int(values.layers))
    progress.say(f"Wrote layers 0 to {count - 1} to {values.output}.")
