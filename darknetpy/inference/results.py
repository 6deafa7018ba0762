"""Detections as users get them."""

import importlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darknetpy.drawing.captions import caption
from darknetpy.errors import UsageError
from darknetpy.formats.image import Image, encode_image
from darknetpy.formats.video import VideoInfo
from darknetpy.inference.found import Found, corners
from darknetpy.inference.picture import draw

COLUMNS = (
    *("source", "frame", "seconds", "class", "name", "score"),
    *("left", "top", "right", "bottom", "track"),
)


class Detection(NamedTuple):
    """One object."""

    box: tuple[float, ...]  # left, top, right, bottom
    score: float
    class_id: int
    name: str
    track: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """The objects in one image, the surest first. A box may reach past the image's edge."""

    boxes: NDArray[np.float32]  # rows of left, top, right, bottom, in the image's pixels
    scores: NDArray[np.float32]
    classes: NDArray[np.int64]
    names: list[str]  # of each box's class
    size: tuple[int, int]  # the image's width and height
    highest: tuple[str, float]  # the name and score of the best box, before thresholds and voting
    tracks: NDArray[np.int64] | None = None  # each object's id, with tracking
    source: str | None = None  # the file, stream or camera
    frame: int | None = None  # of a video, from 1
    seconds: float | None = None  # into the video
    video: VideoInfo | None = None
    milliseconds: float = 0  # that the network took
    _pixels: Image | Callable[[], Image] | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        tracks = [None] * len(self) if self.tracks is None else self.tracks.tolist()
        boxes = map(tuple, self.boxes.tolist())
        return map(
            Detection, boxes, self.scores.tolist(), self.classes.tolist(), self.names, tracks
        )

    def __getitem__(self, index: int | slice | ArrayLike) -> "Detections":
        """By a position, a slice, a list of positions, a mask, or one class name or several."""
        if not isinstance(index, slice):
            index = np.atleast_1d(index)
            if index.dtype.kind == "U" or index.size == 0:
                index = np.isin(np.array(self.names, str), index.astype(str))
        rows = np.arange(len(self))[index]
        return replace(
            self,
            boxes=self.boxes[rows],
            scores=self.scores[rows],
            classes=self.classes[rows],
            names=[self.names[row] for row in rows],
            tracks=None if self.tracks is None else self.tracks[rows],
        )

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {name}" for name, count in self.counts.items()) or "nothing"
        frame = "" if self.frame is None else f", frame {self.frame}"
        return f"<Detections of {self.source or 'an image'}{frame}: {counts}>"

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        return encode_image(self.plot(), ".jpg")

    @property
    def image(self) -> Image:
        """In RGB."""
        if self._pixels is None:
            raise UsageError("these detections have no image. Get them from a Detector.")
        pixels = self._pixels() if callable(self._pixels) else self._pixels
        return pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)

    @property
    def counts(self) -> Counter[str]:
        """By class name."""
        return Counter(self.names)

    @property
    def pixel_boxes(self) -> NDArray[np.int64]:
        """In whole pixels, clipped to the image, and never empty."""
        size = np.array(self.size)
        near = self.boxes[:, :2].round().clip(0, size - 1)
        far = self.boxes[:, 2:].round().clip(near + 1, size)
        return np.hstack([near, far]).astype(np.int64)

    def crops(self) -> list[Image]:
        """Each object's pixels, in RGB."""
        image = self.image
        return [
            image[top:bottom, left:right].copy() for left, top, right, bottom in self.pixel_boxes
        ]

    def plot(self, bgr: bool = False) -> Image:
        """A copy of the image with the boxes drawn on it. `bgr` suits OpenCV's functions."""
        captions = {each.class_id: caption(each.name, f"class {each.class_id}") for each in self}
        return draw(self, self.image[..., :: -1 if bgr else 1], captions, bgr)

    def rows(self) -> list[dict[str, Any]]:
        """As `detect` writes them to a CSV file, and as pandas.DataFrame takes them."""
        place = self.source, self.frame, self.seconds
        rows = (
            (*place, each.class_id, each.name, round(each.score, 4), *box, each.track)
            for each, box in zip(self, self.pixel_boxes.tolist(), strict=True)
        )
        return [dict(zip(COLUMNS, row, strict=True)) for row in rows]

    def to_supervision(self) -> Any:
        """As the `supervision` library's Detections, for its trackers, zones and annotators."""
        supervision = importlib.import_module("supervision")
        return supervision.Detections(
            xyxy=self.boxes,
            confidence=self.scores,
            class_id=self.classes,
            tracker_id=self.tracks,
            data={"class_name": np.array(self.names, str)},
        )


def named(found: Found, names: Sequence[str]) -> Detections:
    with np.errstate(all="ignore"):  # an untrained net's boxes can be infinite
        boxes = corners(found.boxes, found.size).astype(np.float32)
    score, label = found.highest
    order = np.argsort(-found.scores, kind="stable")
    order = order[np.isfinite(boxes[order]).all(axis=1)]
    classes = found.classes[order]
    own = [names[each] for each in classes.tolist()]
    highest = names[label], score
    return Detections(boxes[order], found.scores[order], classes, own, found.size, highest)


def label_text(found: Detections) -> str:
    """A label file. A box has only its best class, and is clipped so that training accepts it."""
    firsts = np.sort(np.unique(found.boxes, axis=0, return_index=True)[1])
    boxes = relative_boxes(found.boxes[firsts].clip(0, found.size * 2), found.size)
    return "".join(
        f"{label} {x:f} {y:f} {w:f} {h:f}\n"
        for label, (x, y, w, h) in zip(found.classes[firsts], boxes, strict=True)
        if min(w, h) >= 1e-6
    )


def relative_boxes(boxes: NDArray[np.floating], size: tuple[int, int]) -> NDArray[np.float64]:
    low = boxes[:, :2] / np.array(size)
    high = boxes[:, 2:] / np.array(size)
    return np.hstack([(low + high) / 2, high - low])
