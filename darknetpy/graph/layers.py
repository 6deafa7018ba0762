"""The spec of each layer that is not a head: its keys, its inputs and its shape rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from darknetpy import limits
from darknetpy.errors import FileError, Place
from darknetpy.graph.keys import Keys
from darknetpy.limits import WINDOW

IMAGE = -1  # the first layer's input


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.width} x {self.height} x {self.channels}"


@dataclass(frozen=True, kw_only=True)
class Layer:
    index: int = field(compare=False, repr=False)
    place: Place = field(compare=False, repr=False)
    inputs: tuple[int, ...] = field(compare=False, repr=False)
    stopbackward: int = field(compare=False, repr=False)
    learning_rate: float = 1  # a factor of the net's
    dont_update: int = 0
    burnin_update: int = 0
    train_only_bn: bool = False  # as the cfg has it: it holds for the earlier layers too
    onlyforward: bool = False
    frozen: bool = False  # no key: see Graph.frozen_before

    @classmethod
    def read(cls, keys: Keys, index: int) -> Self:
        common: dict[str, Any] = {
            "index": index,
            "place": keys.section.place,
            "inputs": (index - 1,),
            "stopbackward": keys.integer("stopbackward", least=0),
            "learning_rate": keys.real("learning_rate", 0, 1e30),
            "dont_update": keys.integer("dont_update", least=0),
            "burnin_update": keys.integer("burnin_update", least=0),
            "train_only_bn": keys.flag("train_only_bn"),
            "onlyforward": keys.flag("onlyforward"),
        }
        layer = cls(**(common | cls.settings(keys, index)))
        keys.finish()
        return layer

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        return {}

    def shape(self, inputs: Sequence[Shape]) -> Shape:
        return inputs[0]

    def stored_floats(self, channels: int) -> int:
        """In a .weights file, given its first input's channels."""
        return 0

    def error(self, problem: str) -> FileError:
        return FileError(self.place, f"layer {self.index} {problem}")


def _links(keys: Keys, key: str, index: int) -> tuple[int, ...]:
    keys.require(key, "-1")
    links = tuple(link + index if link < 0 else link for link in keys.integers(key))
    if not all(0 <= link < index for link in links):
        raise keys.error(
            key,
            f"{key}= must name earlier layers, and this is layer {index}. "
            f"Use 0 to {index - 1}, or count back with -1 to -{index}.",
        )
    return links


def _link(keys: Keys, key: str, index: int) -> int:
    first, *others = _links(keys, key, index)
    if others:
        raise keys.error(key, f"{key}= takes one layer here. Remove the others.")
    return first


def _strides(keys: Keys) -> dict[str, int]:
    stride = keys.integer("stride", most=WINDOW)
    return {
        axis: keys.integer(axis, most=WINDOW, derived=stride) for axis in ("stride_x", "stride_y")
    }


def _slide(layer: "Convolutional | Pool", shape: Shape, channels: int, spare: int) -> Shape:
    if min(shape.height, shape.width) + spare < 0:
        raise layer.error(f"has a window larger than its {shape} input. Raise width and height.")
    height, width = shape.height + spare, shape.width + spare
    return Shape(channels, height // layer.stride_y + 1, width // layer.stride_x + 1)


@dataclass(frozen=True, kw_only=True)
class Convolutional(Layer):
    filters: int
    size: int
    stride_x: int
    stride_y: int
    padding: int  # per side, before dilation
    dilation: int
    groups: int
    batch_normalize: bool
    activation: str
    filters_place: Place = field(compare=False, repr=False)
    share_index: int | None = None  # the layer whose parameters and statistics it uses

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        size, dilation = (
            keys.integer("size", most=WINDOW),
            keys.integer("dilation", most=WINDOW),
        )
        padding = keys.integer("padding", least=0, most=WINDOW)
        if not keys.has("activation"):
            keys.remark(
                "activation", "there is no activation, so it is Darknet's default: logistic."
            )
        return {
            "filters": keys.integer("filters", most=limits.CHANNELS),
            "size": size,
            **_strides(keys),
            "padding": size // 2 if keys.flag("pad") else padding,
            "dilation": dilation if size > 1 else 1,
            "groups": keys.integer("groups"),
            "batch_normalize": keys.flag("batch_normalize"),
            "activation": keys.choice("activation"),
            "filters_place": keys.place("filters"),
            "share_index": _link(keys, "share_index", index) if keys.has("share_index") else None,
        }

    def shape(self, inputs: Sequence[Shape]) -> Shape:
        channels = inputs[0].channels
        if channels % self.groups or self.filters % self.groups:
            raise self.error(
                f"has groups={self.groups}, which must divide both its {channels} input channels "
                f"and filters={self.filters}."
            )
        spare = 2 * self.padding - self.size
        if self.dilation > 1 and spare != -1:
            raise self.error("has dilation, which needs pad=1 and an odd size.")
        return _slide(self, inputs[0], self.filters, spare)

    def weight_count(self, channels: int) -> int:
        return self.filters * self.size**2 * channels // self.groups

    def stored_floats(self, channels: int) -> int:
        if self.share_index is not None:
            return 0
        return self.filters * (4 if self.batch_normalize else 1) + self.weight_count(channels)


@dataclass(frozen=True, kw_only=True)
class Pool(Layer):
    size: int
    stride_x: int
    stride_y: int
    padding: int  # over both sides

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        size = keys.integer("size", most=WINDOW, derived=keys.integer("stride", most=WINDOW))
        padding = keys.integer("padding", least=0, most=2 * (size - 1), derived=size - 1)
        return {"size": size, **_strides(keys), "padding": padding}

    def shape(self, inputs: Sequence[Shape]) -> Shape:
        return _slide(self, inputs[0], inputs[0].channels, self.padding - self.size)


class Maxpool(Pool):
    pass


class LocalAvgpool(Pool):
    pass


class Avgpool(Layer):
    def shape(self, inputs: Sequence[Shape]) -> Shape:
        return Shape(inputs[0].channels, 1, 1)


def _require_one_grid(layer: Layer, inputs: Sequence[Shape]) -> None:
    if len({shape[1:] for shape in inputs}) > 1:
        sizes = " and ".join(
            f"layer {link} ({shape})" for link, shape in zip(layer.inputs, inputs, strict=True)
        )
        raise layer.error(
            f"joins {sizes}, which differ in size. "
            "Make width and height multiples of 32 (64 for deeper nets), or correct its links."
        )


@dataclass(frozen=True, kw_only=True)
class Route(Layer):
    groups: int
    group_id: int

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        groups = keys.integer("groups")
        return {
            "inputs": _links(keys, "layers", index),
            "groups": groups,
            "group_id": keys.integer("group_id", least=0, most=groups - 1),
        }

    def shape(self, inputs: Sequence[Shape]) -> Shape:
        _require_one_grid(self, inputs)
        if any(shape.channels % self.groups for shape in inputs):
            raise self.error(f"has groups={self.groups}, which must divide each input's channels.")
        return inputs[0]._replace(channels=sum(shape.channels for shape in inputs) // self.groups)


@dataclass(frozen=True, kw_only=True)
class Shortcut(Layer):
    activation: str
    weights_type: str = "none"  # or per_feature, or per_channel
    weights_normalization: str = "none"  # or relu, or softmax

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        kind = keys.choice("weights_type").replace("per_layer", "per_feature")
        normalization = keys.choice("weights_normalization").removeprefix("avg_")
        return {
            "inputs": (index - 1, *_links(keys, "from", index)),
            "activation": keys.choice("activation"),
            "weights_type": kind,
            "weights_normalization": "none" if kind == "none" else normalization,
        }

    def shape(self, inputs: Sequence[Shape]) -> Shape:
        _require_one_grid(self, inputs)
        return inputs[0]

    def stored_floats(self, channels: int) -> int:
        per_input = {"none": 0, "per_feature": 1, "per_channel": channels}[self.weights_type]
        return len(self.inputs) * per_input


@dataclass(frozen=True, kw_only=True)
class Product(Layer):
    """Its second input times its first, the gate."""

    activation: str

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        return {
            "inputs": (index - 1, _link(keys, "from", index)),
            "activation": keys.choice("activation"),
        }

    def gate_for(self, shape: Shape) -> Shape:
        return shape

    def shape(self, inputs: Sequence[Shape]) -> Shape:
        gate, shape = inputs
        if gate != self.gate_for(shape):
            raise self.error(
                f"multiplies layer {self.inputs[1]} ({shape}) by the layer before it, which must "
                f"be {self.gate_for(shape)} and is {gate}. Correct from=, or that layer."
            )
        return shape


class Sam(Product):
    pass


@dataclass(frozen=True, kw_only=True)
class ScaleChannels(Product):
    scale_wh: bool

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        return super().settings(keys, index) | {"scale_wh": keys.flag("scale_wh")}

    def gate_for(self, shape: Shape) -> Shape:
        return shape._replace(channels=1) if self.scale_wh else Shape(shape.channels, 1, 1)


@dataclass(frozen=True, kw_only=True)
class Reorganising(Layer):
    stride: int

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        return {"stride": keys.integer("stride")}

    def shape(self, inputs: Sequence[Shape]) -> Shape:
        (channels, height, width), stride = inputs[0], self.stride
        if height % stride or width % stride:
            raise self.error(
                f"cannot reorganise {inputs[0]} by stride={stride}, which must divide the sides. "
                "Make width and height multiples of 32."
            )
        return Shape(channels * stride**2, height // stride, width // stride)


class Reorg(Reorganising):
    def shape(self, inputs: Sequence[Shape]) -> Shape:
        if inputs[0].channels % self.stride**2:
            raise self.error(
                f"cannot reorganise {inputs[0]} by stride={self.stride}, whose square must divide "
                "the channels. Change the filters before it, or use [reorg3d]."
            )
        return super().shape(inputs)


class Reorg3d(Reorganising):
    pass


@dataclass(frozen=True, kw_only=True)
class Upsample(Layer):
    stride: int
    scale: float

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        return {"stride": keys.integer("stride"), "scale": keys.real("scale")}

    def shape(self, inputs: Sequence[Shape]) -> Shape:
        channels, height, width = inputs[0]
        return Shape(channels, height * self.stride, width * self.stride)


@dataclass(frozen=True, kw_only=True)
class Dropout(Layer):
    probability: float

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        return {"probability": keys.real("probability", 0, 0.999)}
