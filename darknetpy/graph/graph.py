"""A whole cfg, checked from end to end before any memory is taken."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from darknetpy import limits
from darknetpy.errors import FileError, Place, UsageError, suggestion
from darknetpy.formats.cfg import Entry, Section, read_cfg
from darknetpy.graph import heads, layers
from darknetpy.graph.heads import Head
from darknetpy.graph.keys import Keys, Remark
from darknetpy.graph.layers import IMAGE, Convolutional, Layer, Shape
from darknetpy.graph.net import UNREAD, Net, read_net

SECTIONS: dict[str, type[Layer]] = {
    "convolutional": layers.Convolutional,
    "maxpool": layers.Maxpool,
    "route": layers.Route,
    "reorg": layers.Reorg,
    "shortcut": layers.Shortcut,
    "upsample": layers.Upsample,
    "dropout": layers.Dropout,
    "yolo": heads.Yolo,
    "region": heads.Region,
}
ALIASES = {"conv": "convolutional", "max": "maxpool", "network": "net"}


@dataclass(frozen=True)
class Graph:
    path: str
    net: Net
    layers: tuple[Layer, ...]
    remarks: tuple[Remark, ...]

    @cached_property
    def heads(self) -> tuple[Head, ...]:
        return tuple(layer for layer in self.layers if isinstance(layer, Head))

    @property
    def last_head(self) -> Head:
        if not self.heads:
            raise FileError(
                self.path, "there is no [yolo] or [region] layer. Use a detector's cfg."
            )
        return self.heads[-1]

    @cached_property
    def shapes(self) -> dict[int, Shape]:
        return self.shapes_at(self.net.width, self.net.height)

    def shapes_at(self, width: int, height: int) -> dict[int, Shape]:
        """The output of each layer, and the image, by index."""
        shapes = {IMAGE: Shape(self.net.channels, height, width)}
        for layer in self.layers:
            shape = shapes[layer.index] = layer.shape([shapes[link] for link in layer.inputs])
            too_long = shape.channels > limits.CHANNELS or max(shape[1:]) > limits.SIDE
            if too_long or math.prod(shape) > limits.LAYER_VALUES:
                raise layer.error(
                    f"would give {shape}. The limits are {limits.SIDE} per side, {limits.CHANNELS} "
                    f"channels and {limits.LAYER_VALUES:,} values. Check its keys."
                )
        return shapes

    def input_channels(self, layer: Layer) -> int:
        return self.shapes[layer.inputs[0]].channels

    def flops(self, layer: Layer) -> int:
        """A convolution's multiplications and additions for one image, forward."""
        if not isinstance(layer, Convolutional):
            return 0
        _, height, width = self.shapes[layer.index]
        return 2 * layer.weight_count(self.input_channels(layer)) * height * width

    def warnings(self, training: bool) -> list[str]:
        """What to warn of for this use of the cfg. Raises if it cannot be used so."""
        remarks = [remark for remark in self.remarks if training or remark.severity == "warning"]
        for remark in remarks:
            if remark.severity == "training error":
                raise FileError(remark.place, remark.text)
        if self.net.channels not in (1, 3):
            problem = f"channels={self.net.channels} is not supported. Use 3, or 1 for grey."
            raise FileError(self.net.place, problem)
        return [f"{remark.place}: {remark.text}" for remark in remarks]


def load_graph(path: str, overrides: Mapping[str, str] | None = None) -> Graph:
    """`overrides` replaces keys of the [net] section."""
    return build_graph(read_cfg(path), path, overrides or {})


def build_graph(sections: list[Section], path: str, overrides: Mapping[str, str]) -> Graph:
    if len(sections) < 2 or _name(sections[0]) != "net":
        place = sections[0].place if sections else path
        raise FileError(place, "a cfg must have [net] first, and then its layers.")
    if len(sections) > limits.LAYERS + 1:
        raise FileError(sections[-1].place, f"a cfg may have {limits.LAYERS} layers at most.")
    remarks: list[Remark] = []
    net = _read_net(sections[0], overrides, remarks)
    specs = []
    for index, section in enumerate(sections[1:]):
        if _name(section) not in SECTIONS:
            raise FileError(
                section.place,
                f"[{section.name}] is not a supported layer. Those are: {', '.join(SECTIONS)}.",
            )
        specs.append(SECTIONS[_name(section)].read(Keys(section, remarks), index))
    graph = Graph(path, net, tuple(specs), tuple(remarks))
    _check_heads(graph, graph.shapes)
    _check_parameters(graph)
    return graph


def _name(section: Section) -> str:
    return ALIASES.get(section.name, section.name)


def _read_net(section: Section, overrides: Mapping[str, str], remarks: list[Remark]) -> Net:
    entries = {
        key: Entry(key, value, Place(f"-set {key}={value}")) for key, value in overrides.items()
    }
    overruled = [entry for entry in section.overruled if entry.key not in overrides]
    keys = Keys(Section("net", section.place, section.entries | entries, overruled), remarks)
    net = read_net(keys)
    for key in overrides.keys() - keys.known - UNREAD.names():
        hint = suggestion(key, keys.known, closeness=0.7)
        if key in ("random", "jitter", "resize", "max", "classes", "anchors"):
            hint = " It belongs to the heads: change it in the cfg's [yolo] or [region] sections."
        raise UsageError(f"-set takes a key of [net], and {key} is not one.{hint}")
    return net


def _check_parameters(graph: Graph) -> None:
    total = 0
    for layer in graph.layers:
        if isinstance(layer, Convolutional):
            total += layer.stored_floats(graph.input_channels(layer))
        if total > limits.PARAMETERS:
            raise layer.error(
                f"brings the net to {total:,} parameters, past the limit of "
                f"{limits.PARAMETERS:,}. Check its filters and size."
            )


def _check_heads(graph: Graph, shapes: dict[int, Shape]) -> None:
    for head in graph.heads:
        if head.classes != graph.heads[0].classes:
            raise FileError(
                head.classes_place,
                f"classes={head.classes}, but {graph.heads[0].classes_place} has "
                f"classes={graph.heads[0].classes}. Set the same number in every head.",
            )
        channels = shapes[head.index - 1].channels
        if channels != head.channels:
            feeder = graph.layers[max(head.index - 1, 0)]
            raise FileError(
                feeder.filters_place if isinstance(feeder, Convolutional) else head.place,
                f"the head at line {head.place.line} gets {channels} channels, but needs "
                f"(classes + 5) x anchors = ({head.classes} + 5) x {len(head.mask)}. "
                f"Set filters={head.channels} in the convolution before it.",
            )
        for layer in graph.layers:
            if head.index in layer.inputs:
                raise layer.error(
                    f"reads the output of the head at line {head.place.line}. "
                    "Use a [route] to a layer before that head."
                )
