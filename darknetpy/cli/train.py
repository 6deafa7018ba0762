"""darknetpy detector train"""

import shlex
from argparse import Namespace

from darknetpy import progress
from darknetpy.cli.inputs import read_both


def run(values: Namespace) -> int:
    data, graph = read_both(values, training=True)

    from darknetpy.cli.compute import hardware
    from darknetpy.evaluation.precision import Scoring
    from darknetpy.ops.devices import choose_backend
    from darknetpy.training.setup import Options, prepare

    options = Options(
        weights=values.weights,
        seed=values.seed,
        clear=values.clear,
        resume=values.resume,
        backup=values.backup,
        keep=values.keep,
        skip_bad=values.skip_bad,
        map_epochs=values.mAP_epochs if values.map else None,
        scoring=Scoring(values.iou_thresh, values.thresh),
        threads=values.threads,
        cache_bytes=values.cache,
        quiet=values.quiet,
    )
    with prepare(data, graph, choose_backend(hardware(values), training=True), options) as training:
        signal = training.run() if training else None
    if signal is None:
        return 0
    command = ["darknetpy", *values.arguments, *["-resume"] * (not values.resume)]
    progress.say(f"To go on, run:\n  {shlex.join(command)}")
    return 128 + signal
