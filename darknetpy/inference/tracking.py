"""Giving each object one id from frame to frame.

This is ByteTrack (Zhang et al., 2022): a Kalman filter predicts each track's box, the high-score
detections are matched to those by IoU, and the tracks that are left may take a low-score one.
A last round matches by distance, for objects that move further than their size or were hidden.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from darknetpy.inference.found import ious
from darknetpy.inference.results import Detections
from darknetpy.inference.selection import Selection

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

LOW_SCORE = 0.4  # of the model's threshold. A box that scores more may continue a track
HIGH_SCORE_IOU, LOW_SCORE_IOU = 0.2, 0.4
SAME_OBJECT_IOU = 0.7  # between boxes of different classes
OTHER_CLASS_COST = 0.1
REACH = 0.5  # in a track's own widths and heights
MOVING = 0.5  # the length of a way, in the same units, that shows its direction surely
FIRST_REACH = 1.5  # of a track whose speed is not known yet
PATIENCE_FRAMES, PATIENCE_SECONDS = 30, 1  # a lost track waits for the longer
PATIENCE_PER_HIT = 2  # updates. What was only glimpsed is often no object, and must not claim one
PATIENCE_UPDATES = 3  # at least, for a slow machine that sees few of a camera's frames
# The filter's deviations, as shares of a box's size.
POSITION_NOISE, SPEED_NOISE = 1 / 20, 1 / 160
FIRST_SPEED_NOISE = (
    1 / 4
)  # wider than ByteTrack's, so that two sightings give a fast object's speed
STEADY_HITS = 6  # before which a track's speed is mostly its boxes' jitter
DECAY = 0.98  # of a track's extent, in each frame
WORST_COST = 1
SIDES = np.array([2, 3, 2, 3])  # the side that sets the noise of each of x, y, w and h

TRACK = np.dtype(
    [
        ("id", np.int64),
        ("label", np.int64),
        ("hits", np.int64),
        ("misses", np.int64),  # updates since its last hit
        ("seen", np.int64),  # the frame of that hit
        ("extent", np.float64, 2),  # its size of late, which outlasts being partly hidden
        ("place", np.float64, 2),  # its centre at that hit
        ("travel", np.float64, 2),  # its briskest speed, which outlasts a stop
        # A filter of a value and its speed for each of x, y, w and h.
        ("box", np.float64, 4),
        ("speed", np.float64, 4),
        ("box_variance", np.float64, 4),
        ("covariance", np.float64, 4),
        ("speed_variance", np.float64, 4),
    ]
)


class Tracker:
    def __init__(self, selection: Selection) -> None:
        """`selection` is the model's. A box must pass its threshold to start a track."""
        self._high = selection
        self.selection = selection._replace(  # what the detections must be made with
            thresh=LOW_SCORE * selection.thresh,
            class_thresh=tuple(LOW_SCORE * each for each in selection.class_thresh),
        )
        self._next_id = 1
        self.restart()

    def restart(self) -> None:
        """For another video. Ids are not used again."""
        self._tracks = np.zeros(0, TRACK)
        self._frame = 0

    def update(self, found: Detections) -> Detections:
        """The detections that start or continue a track, with their ids."""
        frame = found.frame or self._frame + 1
        self._predict(frame - self._frame)
        self._frame = frame
        if not len(found):
            self._forget(found)
            return replace(found, tracks=found.classes)
        corners = found.boxes.astype(np.float64)
        sizes = np.maximum(corners[:, 2:] - corners[:, :2], 1)
        boxes = np.concatenate([corners[:, :2] + sizes / 2, sizes], axis=1)
        is_own = ~_is_second_class(boxes, found.classes)
        is_high = is_own & (found.scores > self._high.thresh_of(found.classes))
        owners = self._associate(boxes, found.classes, is_high, is_own & ~is_high)

        is_matched = owners >= 0
        is_new = is_high & ~is_matched
        ids = np.zeros(len(found), np.int64)
        ids[is_matched] = self._tracks["id"][owners[is_matched]]
        self._correct(owners[is_matched], boxes[is_matched], found.classes[is_matched])
        self._forget(found)
        if is_new.any():
            ids[is_new] = self._start(boxes[is_new], found.classes[is_new])
        tracked = replace(found, tracks=ids)
        return tracked if ids.all() else tracked[ids > 0]

    def _associate(
        self,
        boxes: Floats,
        classes: NDArray[np.int64],
        is_high: NDArray[np.bool_],
        is_low: NDArray[np.bool_],
    ) -> Indices:
        """Each box's track, or -1."""
        tracks = self._tracks
        owners = np.full(len(boxes), -1)
        if not len(tracks):
            return owners
        is_free = np.ones(len(tracks), bool)

        def assign(costs: Floats, is_allowed: NDArray[np.bool_]) -> None:
            from scipy.optimize import linear_sum_assignment  # type: ignore[import-untyped]

            is_allowed = is_allowed & is_free[:, None] & (owners < 0)
            if is_allowed.any():
                # No match costs as much as the worst one, so no good pair is broken up.
                rows, columns = linear_sum_assignment(np.where(is_allowed, costs, WORST_COST))
                is_kept = is_allowed[rows, columns]
                owners[columns[is_kept]] = rows[is_kept]
                is_free[rows[is_kept]] = False

        overlaps = ious(tracks["box"], boxes)
        is_other_class = tracks["label"][:, None] != classes
        costs = 1 - overlaps + OTHER_CLASS_COST * is_other_class
        is_confirmed = (tracks["hits"] > 1)[:, None]
        is_near = (overlaps > HIGH_SCORE_IOU) & is_high
        assign(costs, is_near & is_confirmed)
        if is_free.any() and (owners < 0).any():
            assign(costs, is_near)
            assign(costs, (overlaps > LOW_SCORE_IOU) & is_low & (tracks["misses"] < 2)[:, None])
        if is_free.any() and (is_high & (owners < 0)).any():
            distances = self._distances(boxes)
            is_reached = (distances < 1) & is_high & ~is_other_class
            # In a crowd, a box that several tracks reach is more often a new object.
            assign(distances, is_reached & (is_reached.sum(axis=0) == 1))
        return owners

    def _distances(self, boxes: Floats) -> Floats:
        """Of each box from each track's way, as shares of its reach.

        What is hidden may stop, or set off again, so its way runs from where it was last seen.
        """
        tracks = self._tracks
        extents = np.maximum(tracks["extent"][:, None], boxes[:, 2:])
        ways = (tracks["travel"] * (self._frame - tracks["seen"])[:, None])[:, None] / extents
        # Behind a pillar, its tail is seen last and its head first, which adds its own length.
        ways += ways / np.maximum(np.linalg.norm(ways, axis=2, keepdims=True), MOVING)
        offsets = (boxes[:, :2] - tracks["place"][:, None]) / extents
        along = (offsets * ways).sum(axis=2) / ((ways**2).sum(axis=2) + 1e-9)
        nearest = along.clip(0, 1)[..., None] * ways
        reach = np.where(tracks["hits"] > 1, REACH, FIRST_REACH)[:, None]
        return np.asarray(np.linalg.norm(offsets - nearest, axis=2) / reach)

    def _predict(self, frames: int) -> None:
        tracks = self._tracks
        if not len(tracks):
            return
        scale = tracks["box"].take(SIDES, axis=1) ** 2 * frames
        tracks["speed"][tracks["misses"] > 0, 2:] = 0  # what is hidden keeps its size
        tracks["box"] += frames * tracks["speed"]
        np.maximum(tracks["box"][:, 2:], 1, out=tracks["box"][:, 2:])
        growth = frames * tracks["speed_variance"]
        tracks["box_variance"] += frames * (2 * tracks["covariance"] + growth)
        tracks["box_variance"] += POSITION_NOISE**2 * scale
        tracks["covariance"] += growth
        tracks["speed_variance"] += SPEED_NOISE**2 * scale
        tracks["misses"] += 1

    def _correct(self, rows: Indices, boxes: Floats, classes: NDArray[np.int64]) -> None:
        hit = self._tracks.take(rows)
        total = hit["box_variance"] + (POSITION_NOISE * boxes.take(SIDES, axis=1)) ** 2
        box_gain = hit["box_variance"] / total
        speed_gain = hit["covariance"] / total
        error = boxes - hit["box"]
        hit["box"] += box_gain * error
        hit["speed"] += speed_gain * error
        hit["speed_variance"] -= speed_gain * hit["covariance"]
        hit["covariance"] *= 1 - box_gain
        hit["box_variance"] *= 1 - box_gain
        hit["extent"] = np.maximum(DECAY * hit["extent"], boxes[:, 2:])
        is_brisker = np.hypot(*hit["speed"][:, :2].T) > np.hypot(*hit["travel"].T)
        is_brisker |= hit["hits"] < STEADY_HITS
        hit["travel"][is_brisker] = hit["speed"][is_brisker, :2]
        hit["place"] = boxes[:, :2]
        hit["label"] = classes
        hit["hits"] += 1
        hit["misses"] = 0
        hit["seen"] = self._frame
        self._tracks.put(rows, hit)

    def _forget(self, found: Detections) -> None:
        """A track ends when it has waited too long, or has left the image."""
        tracks = self._tracks
        if tracks["misses"].max(initial=0) <= PATIENCE_UPDATES:
            return
        rate = found.video.rate if found.video else 0
        is_overdue = self._frame - tracks["seen"] > max(PATIENCE_FRAMES, PATIENCE_SECONDS * rate)
        centres = tracks["box"][:, :2]
        has_left = ((centres < 0) | (centres > found.size)).any(axis=1)
        is_overdue |= tracks["misses"] > PATIENCE_PER_HIT * (tracks["hits"] - 1)
        is_over = (is_overdue | has_left) & (tracks["misses"] > PATIENCE_UPDATES)
        self._tracks = tracks.compress(~is_over)

    def _start(self, boxes: Floats, classes: NDArray[np.int64]) -> NDArray[np.int64]:
        new = np.zeros(len(boxes), TRACK)
        sizes = boxes.take(SIDES, axis=1)
        new["id"] = self._next_id + np.arange(len(boxes))
        new["label"] = classes
        new["hits"] = 1
        new["seen"] = self._frame
        new["extent"] = boxes[:, 2:]
        new["place"] = boxes[:, :2]
        new["box"] = boxes
        new["box_variance"] = (2 * POSITION_NOISE * sizes) ** 2
        new["speed_variance"] = (FIRST_SPEED_NOISE * sizes) ** 2
        self._next_id += len(boxes)
        self._tracks = np.concatenate([self._tracks, new])
        return new["id"]


def _is_second_class(boxes: Floats, classes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """NMS within each class leaves an object that is both a car and a truck two boxes."""
    if len(boxes) < 2 or (classes == classes[0]).all():
        return np.zeros(len(boxes), bool)
    is_repeat = (ious(boxes, boxes) > SAME_OBJECT_IOU) & (classes[:, None] != classes)
    return np.asarray(np.triu(is_repeat, 1).any(axis=0))
