"""darknetpy models"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.cli.compute import hardware
from darknetpy.errors import UsageError, suggestion
from darknetpy.formats.cfg import parse_cfg
from darknetpy.graph.graph import build_graph
from darknetpy.zoo.backbones import COCO_CLASSES
from darknetpy.zoo.detectors import detector_for
from darknetpy.zoo.models import MODELS, model_cfg
from darknetpy.zoo.starting import check_model

ROW = "{:<20}{:>11}{:>8}{:>8}{:>9}  {}"


def run(values: Namespace) -> None:
    sides = {side: getattr(values, side) for side in ("width", "height") if getattr(values, side)}
    names = values.model or list(MODELS)
    for name in names:
        if name not in MODELS:
            raise UsageError(f"{name} is not a model.{suggestion(name, MODELS)}")
        check_model(name, sides)

    from darknetpy.evaluation.untrained import cfg_latency_ms
    from darknetpy.ops.devices import choose_backend, describe

    backend = choose_backend(hardware(values), training=False)
    classes = values.classes or COCO_CLASSES
    progress.say("\n".join(describe(backend)))
    progress.say(f"With {classes} classes. The time is Detector's for a 640 x 480 frame.\n")
    progress.say(ROW.format("model", "input", "MB", "BFLOPs", "ms", "pretrained on COCO"))
    for name in names:
        graph = build_graph(parse_cfg(model_cfg(name, classes, **sides), name), name, {})
        detector = detector_for(name, graph)
        assert detector is not None
        figures = (
            f"{graph.net.width} x {graph.net.height}",
            f"{4 * graph.stored_floats() / 1e6:.1f}",
            f"{sum(map(graph.flops, graph.layers)) / 1e9:.2f}",
            f"{cfg_latency_ms(graph, backend):.1f}",
            f"{detector.name} (in the cache)" if detector.path.is_file() else detector.name,
        )
        progress.say(ROW.format(name, *figures))
