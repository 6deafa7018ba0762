"""The layer table that a run opens with, and its summary."""

from collections.abc import Callable

from darknetpy.graph import layers as specs
from darknetpy.graph.graph import SECTIONS, Graph
from darknetpy.graph.heads import AnchorFree, Head


def table_rows(graph: Graph, runs_on: Callable[[specs.Layer], str]) -> list[str]:
    row = "{:>5} {:<15}{:<36}{:>18}    {:>18} {:>7}  {}".format
    lines = [row("layer", "", "", "input", "output", "BFLOPs", "runs on")]
    names = {spec: name for name, spec in SECTIONS.items()} | {specs.Convolutional: "conv"}
    for layer in graph.layers:
        name = names[type(layer)]
        shapes = (str(graph.shapes[index]) for index in (layer.inputs[0], layer.index))
        flops = f"{graph.flops(layer) / 1e9:.3f}" if graph.flops(layer) else ""
        lines.append(row(layer.index, name, _details(layer), *shapes, flops, runs_on(layer)))
    return [*lines, _total(graph)]


def layer_summary(graph: Graph) -> list[str]:
    """What stands for the table on a terminal. Each line fits 80 columns."""
    net = graph.net
    size = f"{4 * graph.stored_floats() / 1e6:,.1f} MB of weights"
    return [
        f"network: {len(graph.layers)} layers at {net.width} x {net.height}, with {size}",
        f"{_total(graph)} (-layers lists each layer)",
    ]


def _total(graph: Graph) -> str:
    return f"Total BFLOPS {sum(map(graph.flops, graph.layers)) / 1e9:.3f}"


def _window(layer: specs.Convolutional | specs.Pool) -> str:
    strides = dict.fromkeys(map(str, (layer.stride_x, layer.stride_y)))
    return f"{layer.size}x{layer.size}/{','.join(strides)}"


def _details(layer: specs.Layer) -> str:
    links = ",".join(map(str, layer.inputs))
    match layer:
        case specs.Convolutional():
            words = (
                f"{layer.filters} {_window(layer)}",
                f"groups {layer.groups}" * (layer.groups > 1),
                f"dilation {layer.dilation}" * (layer.dilation > 1),
                "bn" * layer.batch_normalize,
                layer.activation,
                f"shares {layer.share_index}" * (layer.share_index is not None),
            )
            return " ".join(filter(None, words))
        case specs.Pool():
            return _window(layer)
        case specs.Route():
            return links + f" group {layer.group_id}/{layer.groups}" * (layer.groups > 1)
        case specs.Shortcut() if layer.weights_type != "none":
            return f"{links} {layer.weights_type} {layer.activation}"
        case specs.Shortcut() | specs.Product():
            return f"{links} {layer.activation}"
        case specs.Upsample() | specs.Reorganising():
            return f"stride {layer.stride}"
        case specs.Dropout():
            return f"probability {layer.probability:g}"
        case AnchorFree():
            bins = f", {layer.bins} bins" * (layer.bins > 0)
            return f"{layer.classes} classes{bins}" + ", objectness" * layer.objectness
        case Head():
            return f"{layer.classes} classes, anchors {','.join(map(str, layer.mask))}"
    return ""
