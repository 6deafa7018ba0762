"""A whole cfg, checked from end to end before any memory is taken."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from darknetpy import limits
from darknetpy.errors import FileError, Place, UsageError, suggestion
from darknetpy.formats.cfg import Entry, Section, read_cfg
from darknetpy.graph import heads, layers
from darknetpy.graph.heads import Head
from darknetpy.graph.keys import Keys, Remark, kind_of
from darknetpy.graph.layers import IMAGE, Convolutional, Layer, Shape
from darknetpy.graph.net import Net, read_net
from darknetpy.graph.vocabulary import REFUSED_SECTIONS

STRIDES = (32, 64, 128, 256)  # of the coarsest grid, in the nets that there are
SECTIONS: dict[str, type[Layer]] = {
    "convolutional": layers.Convolutional,
    "maxpool": layers.Maxpool,
    "local_avgpool": layers.LocalAvgpool,
    "avgpool": layers.Avgpool,
    "route": layers.Route,
    "shortcut": layers.Shortcut,
    "sam": layers.Sam,
    "scale_channels": layers.ScaleChannels,
    "reorg": layers.Reorg,
    "reorg3d": layers.Reorg3d,
    "upsample": layers.Upsample,
    "dropout": layers.Dropout,
    "yolo": heads.Yolo,
    "gaussian_yolo": heads.GaussianYolo,
    "region": heads.Region,
    "anchor_free": heads.AnchorFree,
}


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
            raise FileError(self.path, "there is no head, such as [yolo]. Use a detector's cfg.")
        return self.heads[-1]

    def feeders_of(self, head: Head) -> tuple[Convolutional, ...]:
        """The convolutions whose filters, in this order, are the head's channels. Maybe none."""
        return _feeders(self.layers, head)

    @cached_property
    def feeders(self) -> frozenset[int]:
        """The indices of all heads' feeders."""
        return frozenset(x.index for head in self.heads for x in self.feeders_of(head))

    @cached_property
    def in_fp32(self) -> frozenset[int]:
        """At any precision: the heads, their feeders, and the routes that join those."""
        joints = (head.index - 1 for head in self.heads if self.feeders_of(head))
        return self.feeders.union(joints, (head.index for head in self.heads))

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

    def stored_floats(self, count: int | None = None) -> int:
        """In a .weights file of the whole net, or of its first `count` layers."""
        return sum(layer.stored_floats(self.input_channels(layer)) for layer in self.layers[:count])

    @cached_property
    def frozen(self) -> int:
        """How many layers at the start keep their parameters and batch-norm statistics."""
        stops = (layer.index for layer in self.layers if layer.stopbackward == 1)
        return max([*stops, sum(layer.frozen for layer in self.layers)])

    def frozen_before(self, index: int) -> "Graph":
        specs = (replace(layer, frozen=layer.index < index) for layer in self.layers)
        return replace(self, layers=tuple(specs))

    def backbone_end(self) -> int:
        """The first layer that upsamples, pools a pyramid, feeds a head or misses some head."""
        behind = {IMAGE: set[int]()}  # the layers that each depends on
        for layer in self.layers:
            behind[layer.index] = set(layer.inputs).union(*map(behind.__getitem__, layer.inputs))
        for layer in self.layers:
            is_pyramid = (
                isinstance(layer, layers.Maxpool) and layer.stride_x == 1 and layer.size > 2
            )
            is_trunk = all(layer.index in behind[head.index - 1] for head in self.heads)
            if is_pyramid or isinstance(layer, layers.Upsample) or not is_trunk:
                return layer.index
        return len(self.layers)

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
    if len(sections) < 2 or kind_of(sections[0]) != "net":
        place = sections[0].place if sections else path
        raise FileError(place, "a cfg must have [net] first, and then its layers.")
    if len(sections) > limits.LAYERS + 1:
        raise FileError(sections[-1].place, f"a cfg may have {limits.LAYERS} layers at most.")
    remarks: list[Remark] = []
    net = _read_net(sections[0], overrides, remarks)
    specs = _read_layers(sections, remarks)
    graph = Graph(path, net, specs, tuple(remarks))
    _check_size(graph, sections[0], overrides)
    _check_heads(graph, graph.shapes)
    _check_class_thresh(graph, sections[0], overrides)
    _check_sharing(graph)
    _check_parameters(graph)
    return graph


def needed_filters(sections: Sequence[Section]) -> dict[int, int]:
    """By layer index, the filters of each convolution that gives a head its classes.

    It is for a cfg whose heads' classes or masks have just been edited, and so does not build yet.
    """
    specs = _read_layers(sections, [])
    filters = {}
    for head in (spec for spec in specs if isinstance(spec, Head)):
        if not (feeders := _feeders(specs, head)):
            raise FileError(head.place, "a head needs a convolution before it.")
        filters[feeders[-1].index] = _last_filters(feeders, head)
    return filters


def _read_layers(sections: Sequence[Section], remarks: list[Remark]) -> tuple[Layer, ...]:
    return tuple(
        _spec_class(section).read(Keys(section, remarks), index)
        for index, section in enumerate(sections[1:])
    )


def _feeders(specs: Sequence[Layer], head: Head) -> tuple[Convolutional, ...]:
    before = specs[max(head.index - 1, 0)]
    is_joined = isinstance(before, layers.Route) and before.groups == 1
    links = before.inputs if is_joined and isinstance(head, heads.AnchorFree) else (before.index,)
    found = tuple(x for link in links if isinstance(x := specs[link], Convolutional))
    return found if len(found) == len(links) else ()


def _last_filters(feeders: Sequence[Convolutional], head: Head) -> int:
    return head.channels - sum(feeder.filters for feeder in feeders[:-1])


def nearest_multiples(side: int, step: int) -> str:
    """As in "384 or 416"."""
    below = side // step * step
    return f"{below} or {below + step}" if below else str(step)


def _check_size(graph: Graph, section: Section, overrides: Mapping[str, str]) -> None:
    """Where the layers would join at a rounder size, the size is to blame and not they."""
    sides = {"width": graph.net.width, "height": graph.net.height}
    if _takes(graph, *sides.values()):
        return
    for step in STRIDES:
        odd = {key: side for key, side in sides.items() if side % step}
        larger = [-(-side // step) * step for side in sides.values()]
        # The next size too, since one may fit by chance.
        if odd and _takes(graph, *larger) and _takes(graph, *(side + step for side in larger)):
            key = next(iter(odd))
            cures = (f"{name}={nearest_multiples(side, step)}" for name, side in odd.items())
            raise FileError(
                f"-set {key}={odd[key]}" if key in overrides else section.entries[key].place,
                f"this net's width and height must be multiples of {step}, or it joins layers "
                f"which differ in size. Use {', and '.join(cures)}.",
            )


def _takes(graph: Graph, width: int, height: int) -> bool:
    try:
        graph.shapes_at(width, height)
    except FileError:
        return False
    return True


def _spec_class(section: Section) -> type[Layer]:
    kind = kind_of(section)
    if kind in REFUSED_SECTIONS:
        problem = f"({REFUSED_SECTIONS[kind]}) is not supported. Use a cfg without it."
        raise FileError(section.place, f"[{section.name}] {problem}")
    if kind not in SECTIONS:
        hint = suggestion(kind, SECTIONS) or f" Those are: {', '.join(SECTIONS)}."
        raise FileError(section.place, f"[{section.name}] is not a supported layer.{hint}")
    return SECTIONS[kind]


def _read_net(section: Section, overrides: Mapping[str, str], remarks: list[Remark]) -> Net:
    entries = {
        key: Entry(key, value, Place(f"-set {key}={value}")) for key, value in overrides.items()
    }
    overruled = [entry for entry in section.overruled if entry.key not in overrides]
    keys = Keys(Section("net", section.place, section.entries | entries, overruled), remarks)
    net = read_net(keys)
    for key in overrides.keys() - keys.table.keys():
        hint = suggestion(key, keys.known, closeness=0.7)
        if key in ("random", "jitter", "resize", "max", "classes", "anchors"):
            hint = " It belongs to the heads: change it in each of the cfg's heads."
        raise UsageError(f"-set takes a key of [net], and {key} is not one.{hint}")
    if "detect_thresh" in overrides and "class_thresh" not in overrides:
        return replace(net, class_thresh=())
    return net


def _check_class_thresh(graph: Graph, section: Section, overrides: Mapping[str, str]) -> None:
    if (count := len(graph.net.class_thresh)) and count != graph.last_head.classes:
        is_set = "class_thresh" in overrides
        raise FileError(
            "-set class_thresh" if is_set else section.entries["class_thresh"].place,
            f"class_thresh has {count} numbers, for {graph.last_head.classes} classes. "
            "Give one for each, or remove it.",
        )


def _check_sharing(graph: Graph) -> None:
    def parameters(layer: Layer) -> tuple[int, ...] | None:
        if not isinstance(layer, Convolutional):
            return None
        channels = graph.input_channels(layer)
        return channels, layer.filters, layer.size, layer.groups, layer.batch_normalize

    for layer in graph.layers:
        link = layer.share_index if isinstance(layer, Convolutional) else None
        if link is not None and parameters(graph.layers[link]) != parameters(layer):
            raise layer.error(
                f"cannot share the weights of layer {link}. share_index must name a convolution "
                "with the same input channels, filters, size, groups and batch_normalize."
            )


def _check_parameters(graph: Graph) -> None:
    total = 0
    for layer in graph.layers:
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
        if any(isinstance(x, heads.AnchorFree) for x in (head, graph.heads[0])):
            _check_anchor_free(graph, head)
        channels = shapes[head.index - 1].channels
        feeder = graph.layers[max(head.index - 1, 0)]
        has_biases = isinstance(feeder, Convolutional) and feeder.share_index is None
        if isinstance(head, heads.Yolo) and head.objectness_prior and not has_biases:
            raise head.error(
                "has objectness_prior, which needs a convolution with biases of its own just "
                "before the head. Remove that key."
            )
        if channels != head.channels:
            values = head.layout.first_class
            raise FileError(
                feeder.filters_place if isinstance(feeder, Convolutional) else head.place,
                f"the head at line {head.place.line} gets {channels} channels, but needs "
                f"(classes + {values}) x anchors = "
                f"({head.classes} + {values}) x {len(head.mask)}. "
                f"Set filters={head.channels} in the convolution before it.",
            )
        for layer in graph.layers:
            if head.index in layer.inputs:
                raise layer.error(
                    f"reads the output of the head at line {head.place.line}. "
                    "Use a [route] to a layer before that head."
                )


def _check_anchor_free(graph: Graph, head: Head) -> None:
    first, feeders, layout = graph.heads[0], graph.feeders_of(head), head.layout
    if type(head) is not type(first):
        raise head.error(
            f"is another kind of head than the one at line {first.place.line}. "
            "Make all of them [anchor_free], or none."
        )
    if len(graph.heads) > heads.MOST_SCALES:
        raise graph.heads[heads.MOST_SCALES].error(
            f"is a head too many: a net may have {heads.MOST_SCALES} that are [anchor_free]."
        )
    for key in heads.ALIGNED_LOSS_KEYS:
        if (own := getattr(head, key)) != (other := getattr(first, key)):
            raise head.error(
                f"has {key}={own:g}, but the head at line {first.place.line} has {other:g}. "
                "They share one loss, so set the same in every head."
            )
    if not feeders or any(x.activation != "linear" for x in feeders):
        raise head.error(
            "must come after a convolution with activation=linear, or after a [route] of several."
        )
    needed = _last_filters(feeders, head)
    parts = f"{layout.box} for the box, {'1 for objectness, ' * layout.has_objectness}"
    parts += f"and {layout.classes} for the classes"
    if needed < layout.classes:
        raise head.error(
            f"needs {layout.channels} channels: {parts}. Its convolutions have "
            f"{' + '.join(str(x.filters) for x in feeders)} filters, and the last must give all "
            "the classes. Correct them, or bins and objectness."
        )
    if needed != feeders[-1].filters:
        raise FileError(
            feeders[-1].filters_place,
            f"the head at line {head.place.line} needs {layout.channels} channels: {parts}. "
            f"Set filters={needed} in this convolution.",
        )
