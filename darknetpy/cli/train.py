"""darknetpy detector train"""

import shlex
from argparse import Namespace

from darknetpy import progress
from darknetpy.api.training import train
from darknetpy.cli.compute import options
from darknetpy.training.interrupts import Interrupted, owning_the_process

SAME_NAMES = (
    *("epochs", "map", "patience", "iou_thresh", "thresh", "transfer", "transfer_cfg", "resume"),
    *("clear", "seed", "backup", "keep", "tensorboard", "show_imgs", "skip_bad", "at_once"),
    "cuda_graphs",
)


def run(values: Namespace) -> int:
    keywords = options(values) | {name: getattr(values, name) for name in SAME_NAMES}
    keywords |= {"map_epochs": values.mAP_epochs, "cache_gb": values.cache}
    keywords |= {"freeze": values.freeze or 0, "verbose": "brief" if values.quiet else True}
    try:
        with owning_the_process():
            train(values.data, values.cfg, values.weights, **keywords)
    except Interrupted as stop:
        command = ["darknetpy", *values.arguments, *["-resume"] * (not values.resume)]
        progress.say(f"To go on, run:\n  {shlex.join(command)}")
        return 128 + stop.signal
    return 0
