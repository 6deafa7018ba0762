"""darknetpy export"""

import importlib.util
from argparse import Namespace
from pathlib import Path

from darknetpy import progress
from darknetpy.api.inputs import read_names
from darknetpy.cli.inputs import output_file, read_graph
from darknetpy.errors import DarknetError, UsageError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import ONNX

CANDIDATES = 512


def run(values: Namespace) -> None:
    out = Path(values.out or f"{Path(values.weights).stem}.onnx")
    if out.suffix.lower() != ".onnx":
        raise UsageError(f"-out must end in .onnx, as in -out model.onnx, and {out} does not.")
    if values.candidates and not values.nms:
        raise UsageError("-candidates is a setting of NMS. Add -nms, or leave it out.")
    if importlib.util.find_spec("onnx") is None:
        raise DarknetError(
            "export needs the onnx package, which is the extra darknetpy[onnx]. "
            "Install it with: pip install onnx"
        )
    graph = read_graph(values, training=False)
    names = read_names(values.names, graph)
    output_file(values, out, ONNX)

    from darknetpy.export.model import Options, build_model

    options = Options(
        values.fp16, values.dynamic, (values.candidates or CANDIDATES) if values.nms else None
    )
    model = build_model(graph, values.weights, names, options)
    content = model.SerializeToString()
    write_atomically(out, content)
    progress.say(f"Wrote {out} ({len(content) / 1e6:.1f} MB).")
    for kind, tensors in ("input", model.graph.input), ("output", model.graph.output):
        for tensor in tensors:
            sides = (side.dim_param or side.dim_value for side in tensor.type.tensor_type.shape.dim)
            progress.say(f" {kind:<7}{tensor.name}: {' x '.join(map(str, sides))}")
    if graph.net.tile:
        progress.say(
            "It takes one window of an image at a time. docs/export.md shows how to slide it."
        )
    if graph.net.pixel_range:
        low, high = graph.net.pixel_range
        progress.say(
            f"For images of more than 8 bits, its inputs 0 and 1 stand for {low:.12g} and "
            f"{high:.12g}. The metadata has these as pixel_range."
        )
    if values.names is None:
        progress.notice("the classes are named by their numbers. Add -names FILE for your own.")
