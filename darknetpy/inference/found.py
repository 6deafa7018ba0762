"""What a network finds in one image."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from darknetpy.inference.resize import Floats, Size

Real = TypeVar("Real", np.float32, np.float64)


class ImageWindow(NamedTuple):
    """A part of an image, in pixels. It may reach past the image's edge."""

    left: int
    top: int
    width: int
    height: int

    @property
    def size(self) -> Size:
        return self.width, self.height


@dataclass(frozen=True)
class Found:
    """By class, and then by falling score."""

    boxes: Floats  # x, y, w, h, relative to the image
    scores: Floats
    classes: NDArray[np.int64]
    size: Size = (1, 1)  # the image's
    highest: tuple[float, int] = (0, 0)  # the best score and its class, before NMS and voting
    loss: float = 0  # if the image's labels were given
    at_own_nms: "Found | None" = None  # in scoring, if the model's NMS is not that of mAP
    voted: "Found | None" = None  # in scoring, with mAP's NMS and the model's box voting

    def only(self, index: NDArray[np.bool_] | NDArray[np.intp]) -> "Found":
        return replace(
            self, boxes=self.boxes[index], scores=self.scores[index], classes=self.classes[index]
        )


def corners(boxes: Floats, size: Size) -> NDArray[np.float64]:
    """From relative x, y, w, h to left, top, right, bottom in pixels."""
    centres = boxes[:, :2].astype(np.float64)
    halves = boxes[:, 2:].astype(np.float64) / 2
    return np.asarray(np.concatenate([centres - halves, centres + halves], 1) * (*size, *size))


def ious(first: NDArray[Real], second: NDArray[Real]) -> NDArray[Real]:
    """Of each box of `first` with each of `second`, all as x, y, w, h."""
    x, y, w, h = first.T[:, :, None]
    tx, ty, tw, th = second.T
    result = np.zeros((len(first), len(second)), first.dtype)
    with np.errstate(all="ignore"):  # an untrained net's boxes can be infinite
        across = np.minimum(x + w / 2, tx + tw / 2) - np.maximum(x - w / 2, tx - tw / 2)
        down = np.minimum(y + h / 2, ty + th / 2) - np.maximum(y - h / 2, ty - th / 2)
        shared = across.clip(0) * down.clip(0)
        np.divide(shared, w * h + tw * th - shared, out=result, where=shared > 0)
    return result
