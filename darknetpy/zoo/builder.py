"""Writes a cfg layer by layer. Each method returns its layer's index, for later links."""

from collections.abc import Iterable
from typing import Any


def section(name: str, keys: dict[str, Any]) -> str:
    lines = (f"{key}={value}" for key, value in keys.items() if value is not None)
    return "\n".join([f"[{name}]", *lines, ""])


def listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))


class Builder:
    def __init__(self, classes: int) -> None:
        self.classes = classes
        self.activation = "leaky"
        self.sections: list[str] = []

    @property
    def last(self) -> int:
        return len(self.sections) - 1

    def add(self, name: str, **keys: Any) -> int:
        self.sections.append(section(name, keys))
        return self.last

    def conv(
        self,
        filters: int,
        size: int = 1,
        stride: int = 1,
        *,
        linear: bool = False,
        depthwise: bool = False,
    ) -> int:
        return self.add(
            "convolutional",
            batch_normalize=1,
            filters=filters,
            groups=filters if depthwise else None,
            size=size,
            stride=stride,
            pad=1,
            activation="linear" if linear else self.activation,
        )

    def alternate(self, narrow: int, count: int) -> int:
        """`count` convolutions that squeeze by 1x1 and expand by 3x3 in turn."""
        for number in range(count):
            self.conv(narrow * (1 + number % 2), 1 + 2 * (number % 2))
        return self.last

    def maxpool(self, size: int = 2, stride: int = 2) -> int:
        return self.add("maxpool", size=size, stride=stride)

    def route(self, *layers: int, **keys: int) -> int:
        return self.add("route", layers=listed(layer - self.last - 1 for layer in layers), **keys)

    def shortcut(self, layer: int) -> int:
        return self.add("shortcut", **{"from": layer - self.last - 1}, activation="linear")

    def upsample(self) -> int:
        return self.add("upsample", stride=2)

    def pyramid(self, *sizes: int) -> int:
        """Spatial pyramid pooling."""
        branches = [self.last]
        for size in sizes:
            if len(branches) > 1:
                self.route(branches[0])
            branches.append(self.maxpool(size, 1))
        return self.route(*reversed(branches))

    def head(self, anchors: str, first: int | None, **keys: Any) -> int:
        """A yolo head for three anchors from `first` on, or with None, a region head for all."""
        total = len(anchors.split())
        filters = (self.classes + 5) * (total if first is None else 3)
        activation = "logistic" if keys.get("new_coords") else "linear"
        self.add("convolutional", filters=filters, size=1, stride=1, pad=1, activation=activation)
        return self.add(
            "region" if first is None else "yolo",
            mask=None if first is None else listed(range(first, first + 3)),
            anchors=",  ".join(anchors.split()),
            classes=self.classes,
            num=total,
            **keys,
        )
