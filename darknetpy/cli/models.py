"""darknetpy models"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.zoo import model_costs
from darknetpy.cli.compute import hardware
from darknetpy.dataset.coco_names import COCO_NAMES
from darknetpy.ops.devices import choose_backend, describe
from darknetpy.zoo.models import MODELS, RECORDS

ROW = "{:<20}{:>11}{:>8}{:>8}{:>9}  {}"


def run(values: Namespace) -> None:
    sides = {side: getattr(values, side) for side in ("width", "height") if getattr(values, side)}
    classes = values.classes or len(COCO_NAMES)
    backend = choose_backend(hardware(values), training=False)
    costs = model_costs(values.model or list(MODELS), classes, sides, backend)
    progress.say("\n".join(describe(backend)))
    progress.say(f"With {classes} classes. The time is Detector's for a 640 x 480 frame.\n")
    progress.say(ROW.format("model", "input", "MB", "BFLOPs", "ms", "pretrained on COCO"))
    for record, graph, latency_ms in costs:
        figures = (
            f"{graph.net.width} x {graph.net.height}",
            f"{4 * graph.stored_floats() / 1e6:.1f}",
            f"{sum(map(graph.flops, graph.layers)) / 1e9:.2f}",
            f"{latency_ms:.1f}",
            record.file + " (in the cache)" * record.path.is_file(),
        )
        progress.say(ROW.format(record.name, *figures))
    if not values.model:
        files = ", ".join(f"{x.name} ({x.file})" for x in RECORDS.values() if x.build is None)
        progress.say(f"\n`fit` also takes these, whose layers come from their files: {files}.")
