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
    for_coco: "Found | None" = None  # in scoring, if COCO's figures take other boxes than mAP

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
    # Rows of their own, and no new tables: scoring spends much of its time here.
    first, second = (
        np.ascontiguousarray(first.T)[:, :, None],
        np.ascontiguousarray(second.T)[:, None],
    )
    with np.errstate(all="ignore"):  # an untrained net's boxes can be infinite
        halves, others = first[2:] / 2, second[2:] / 2
        sides = np.minimum(first[:2] + halves, second[:2] + others)
        sides -= np.maximum(first[:2] - halves, second[:2] - others)
        shared, union = np.maximum(sides, 0, out=sides)
        shared *= union
        np.add(first[2] * first[3], second[2] * second[3], out=union)
        union -= shared
        result = np.zeros(shared.shape, first.dtype)
        np.divide(shared, union, out=result, where=shared > 0)
    return result
