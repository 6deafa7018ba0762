"""The input, and the convolution that takes in its colours, its range and any Focus."""

from typing import NamedTuple

import numpy as np

from darknetpy.conversion.layers import DraftLayer, FeatureMap, UnsupportedError
from darknetpy.inference.resize import Floats


class Pixels(NamedTuple):
    """What a file expects. Darknet gives RGB from 0 to 1."""

    is_bgr: bool
    white: float

    def planes(self, image: Floats) -> Floats:
        """From Darknet's height x width x channels."""
        planes = image.transpose(2, 0, 1) * np.float32(self.white)
        return planes[::-1] if self.is_bgr else planes


def image_layer(channels: int, pixels: Pixels) -> DraftLayer:
    """Its rows and columns are each a first pixel and a step."""
    return DraftLayer("image", channels, keys={"pixels": pixels, "rows": (0, 1), "columns": (0, 1)})


def is_image(x: FeatureMap) -> bool:
    return all(span.layer.kind == "image" for span in x.spans)


def subsampled(x: FeatureMap, axis: str, first: int, step: int) -> FeatureMap:
    """Focus is four of these in each direction, which are then joined."""
    image = x.layer
    if image is None or not is_image(x) or image.keys[axis] != (0, 1) or not 0 <= first < step:
        raise UnsupportedError("it crops a feature map")
    return image.with_keys(**{axis: (first, step)}).output


def first_convolution(convolution: DraftLayer) -> DraftLayer:
    """The same function of Darknet's own input. A filter on every nth pixel grows n times wider."""
    spans, keys = convolution.inputs[0].spans, convolution.keys
    image = spans[0].layer
    steps = {span.layer.keys[axis][1] for span in spans for axis in ("rows", "columns")}
    if len(steps) > 1 or keys["groups"] > 1 or keys["dilation"] > 1:
        raise UnsupportedError("it reads the image in groups, or at uneven steps")
    step, pixels = steps.pop(), image.keys["pixels"]
    size = keys["size"] * step
    weights = np.zeros((convolution.channels, image.channels, size, size), np.float32)
    sources = [(span.layer.keys, c) for span in spans for c in range(span.start, span.stop)]
    for number, (source, colour) in enumerate(sources):
        rows, columns = (slice(source[axis][0], None, step) for axis in ("rows", "columns"))
        weights[:, colour, rows, columns] += convolution.weights[:, number] * pixels.white
    return DraftLayer(
        "convolutional",
        convolution.channels,
        keys={**keys, **{key: keys[key] * step for key in ("size", "stride", "padding")}},
        weights=weights[:, ::-1] if pixels.is_bgr else weights,
        biases=convolution.biases,
    )
