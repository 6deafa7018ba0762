"""darknetpy detector train"""

import secrets
from argparse import Namespace

from darknetpy.cli.inputs import read_data, read_graph


def run(values: Namespace) -> None:
    data, graph = read_data(values), read_graph(values, training=True)

    from darknetpy.cli.compute import hardware
    from darknetpy.evaluation.precision import Scoring
    from darknetpy.ops.devices import choose_backend
    from darknetpy.training.loop import Options, Training

    options = Options(
        seed=secrets.randbelow(2**31) if values.seed is None else values.seed,
        weights=values.weights,
        clear=values.clear,
        map_epochs=values.mAP_epochs if values.map else None,
        scoring=Scoring(values.iou_thresh, values.thresh),
        threads=values.threads,
        cache_bytes=values.cache,
        quiet=values.quiet,
    )
    Training(data, graph, choose_backend(hardware(values), training=True), options).run()
