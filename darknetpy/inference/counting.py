"""Counting the tracked objects that cross a line, or that enter and leave a zone.

An object is where its box's centre is. A crossing is final once the whole box is clear of the
boundary, so an object that lingers on it counts once, by the side on which it ends.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import UsageError
from darknetpy.inference.results import Detections

Floats = NDArray[np.float64]
Point = list[float]

LEANING = 0.2  # of the way from the boundary to clear of it. A centre nearer is on neither side
MEMORY = 1000  # updates for which an object that is out of sight is remembered


@dataclass
class _Passage:
    """One object's way. A side is 1 for in, -1 for out, and 0 while it is unknown."""

    centre: Point
    depth: float  # of the centre, where 1 is clear of the boundary on the inner side
    seen: int = 0
    side: int = 0  # on which it began, or was last clear
    leans: int = 0  # the side on which its centre last was
    went_through: bool = False  # rather than round a line's end
    votes: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def crossing(self) -> tuple[str, int] | None:
        if self.side and self.leans != self.side and self.went_through:
            return max(self.votes, key=self.votes.__getitem__), self.leans
        return None


class Boundary(ABC):
    """Give `update` each frame's tracked detections, and read `counts` at any time."""

    def __init__(self, points: Floats) -> None:
        self.points = points
        self.reset()

    def reset(self) -> None:
        self._passages: dict[int, _Passage] = {}
        self._final: Counter[tuple[str, int]] = Counter()
        self._updates = 0

    @property
    def counts(self) -> dict[str, tuple[int, int]]:
        """By class name, how many have gone in and out."""
        total = self._final + Counter(filter(None, map(_Passage.crossing, self._passages.values())))
        return {name: (total[name, 1], total[name, -1]) for name, _ in total}

    def update(self, found: Detections) -> None:
        if found.tracks is None:
            raise UsageError("counting needs tracks. Call the detector with track=True.")
        self._updates += 1
        centres, halves = _centres_and_halves(found)
        columns = found.tracks, found.scores, centres, self._depths(centres, halves)
        for name, track, score, centre, depth in zip(
            found.names, *(column.tolist() for column in columns), strict=True
        ):
            if (passage := self._passages.get(track)) is None:
                passage = self._passages[track] = _Passage(centre, depth)
            passage.votes[name] += score
            self._move(passage, centre, depth)
        if self._updates % MEMORY == 0:
            for track, passage in list(self._passages.items()):
                if passage.seen < self._updates - MEMORY:
                    self._settle(self._passages.pop(track))

    def _move(self, passage: _Passage, centre: Point, depth: float) -> None:
        if (depth > 0) != (passage.depth > 0):
            passage.went_through = self._is_between(passage.centre, centre)
        passage.centre = centre
        passage.depth = depth
        passage.seen = self._updates
        if abs(depth) > LEANING:
            passage.leans = 1 if depth > 0 else -1
        if passage.leans != passage.side and (abs(depth) >= 1 or not passage.side):
            self._settle(passage)

    def _settle(self, passage: _Passage) -> None:
        if crossing := passage.crossing():
            self._final[crossing] += 1
        passage.side = passage.leans

    @abstractmethod
    def _depths(self, centres: Floats, halves: Floats) -> Floats: ...

    def _is_between(self, start: Point, end: Point) -> bool:
        """For two points on opposite sides, whether the way from one to the other meets it."""
        return True


class Line(Boundary):
    """From one point to another, in pixels. "In" is downwards, or rightwards if it is steep."""

    def __init__(self, *coordinates: float) -> None:
        points = _points(coordinates)
        if len(points) != 2 or (points[0] == points[1]).all():
            raise UsageError("a line is x,y,x,y of two different points, as in 0,360,1280,360.")
        super().__init__(points)
        across, down = points[1] - points[0]
        normal = np.array([-down, across]) / np.hypot(across, down)
        self._inwards: Floats = normal * np.sign(normal[int(abs(across) >= abs(down))])

    def _depths(self, centres: Floats, halves: Floats) -> Floats:
        return np.asarray(
            (centres - self.points[0]) @ self._inwards / (halves @ abs(self._inwards))
        )

    def _is_between(self, start: Point, end: Point) -> bool:
        across, down = np.subtract(end, start)
        first, second = (self.points - start) @ (-down, across)
        return bool(first * second <= 0)


class Zone(Boundary):
    """A rectangle's left, top, right and bottom, or x and y of a polygon's corners, in pixels."""

    def __init__(self, *coordinates: float) -> None:
        points = _points(coordinates)
        if len(points) == 2:
            (left, top), (right, bottom) = points
            points = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        self._outline = points.astype(np.float32)
        if len(points) < 3 or not (area := cv2.contourArea(self._outline)):
            raise UsageError(
                "a zone is left,top,right,bottom, or x,y of each corner in turn, "
                "as in 100,200,500,400."
            )
        super().__init__(points)
        # An object that is wider than the zone is never wholly within it.
        self._deep_enough = area / cv2.arcLength(self._outline, True) / 2

    def holds(self, found: Detections) -> NDArray[np.bool_]:
        """Which objects are inside. This needs no tracks."""
        return self._depths(*_centres_and_halves(found)) > 0

    def _depths(self, centres: Floats, halves: Floats) -> Floats:
        inside = np.array([cv2.pointPolygonTest(self._outline, x, True) for x in centres.tolist()])
        clear = halves.min(axis=1)
        return np.asarray(inside / np.where(inside > 0, clear.clip(max=self._deep_enough), clear))


def _points(coordinates: tuple[float, ...]) -> Floats:
    """Empty unless they are pairs of finite numbers."""
    values = np.array(coordinates, np.float64).ravel()
    return (values if len(values) % 2 == 0 and (abs(values) < 1e7).all() else values[:0]).reshape(
        -1, 2
    )


def _centres_and_halves(found: Detections) -> tuple[Floats, Floats]:
    corners = found.boxes.astype(np.float64)
    near, far = corners[:, :2], corners[:, 2:]
    return (near + far) / 2, np.maximum(far - near, 1) / 2
