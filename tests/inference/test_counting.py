"""Tracking and counting, on scripted detections with known crossings."""

import numpy as np
import pytest

from darknetpy.errors import UsageError
from darknetpy.inference.counting import MEMORY, Line, Zone
from darknetpy.inference.results import Detections
from darknetpy.inference.selection import Selection
from darknetpy.inference.tracking import Tracker

NAMES = ["car", "truck"]
SIDE = 40


def frame_of(objects):
    """From rows of x, y, and perhaps a score and a class."""
    rows = sorted(((*row, *(0.35, 0)[len(row) - 2 :]) for row in objects), key=lambda row: -row[2])
    x, y, scores, classes = np.array(rows, np.float32).reshape(-1, 4).T
    boxes = np.stack([x, y, x, y], axis=1) + np.float32([-1, -1, 1, 1]) * SIDE / 2
    classes = classes.astype(np.int64)
    return Detections(boxes, scores, classes, [NAMES[n] for n in classes], (640, 480), ("car", 1))


def follow(boundary, *paths, noise=1.5):
    """Each path has a row or None for each frame. Returns the counts, and how many ids it took."""
    tracker, ids, random = Tracker(Selection(0.29)), set(), np.random.default_rng(0)
    for rows in zip(*paths, strict=True):
        seen = [(*(row[:2] + random.normal(0, noise, 2)), *row[2:]) for row in rows if row]
        tracked = tracker.update(frame_of(seen))
        boundary.update(tracked)
        ids.update(tracked.tracks.tolist())
    return boundary.counts, len(ids)


def down(*stops, x=300, frames=40):
    ys = np.interp(np.linspace(0, len(stops) - 1, frames), range(len(stops)), stops)
    return [(x, y) for y in ys]


LINGERING = [(300, 240 + 12 * np.sin(step)) for step in np.arange(0, 30, 0.4)]
PASSING = down(100, 400)
CASES = {
    "down": ([PASSING], (1, 0), 1),
    "up": ([PASSING[::-1]], (0, 1), 1),
    "there and back": ([down(100, 400, 100, frames=80)], (1, 1), 1),
    "lingers, then crosses": ([down(100, 240) + LINGERING + down(240, 400)], (1, 0), 1),
    "lingers, then returns": ([down(100, 240) + LINGERING + down(240, 100)], None, 1),
    "parks just past it": ([down(100, 252, 252)], (1, 0), 1),
    "hidden on the line": ([PASSING[:13] + [None] * 12 + PASSING[25:]], (1, 0), 1),
    "stops while hidden": ([PASSING[:16] + [None] * 8 + PASSING[17:]], (1, 0), 1),
    "sets off while hidden": (
        [down(30, 235, frames=16) + [(300, 235)] * 15 + [None] * 8 + down(345, 450, frames=9)],
        (1, 0),
        1,
    ),
    "brakes while hidden": (
        [down(20, 200, frames=13) + [None] * 12 + [(300, 225)] * 9 + down(225, 400)],
        (1, 0),
        1,
    ),
    "doubtful from early on": ([PASSING[:3] + [(*row, 0.15) for row in PASSING[3:]]], (1, 0), 1),
    "never sure": ([[(*row, 0.2) for row in PASSING]], None, 0),
    "faster than its size": ([down(30, 450, frames=9)], (1, 0), 1),
    "round the end": ([down(100, 400, x=600)], None, 1),
    "two that pass through each other": ([PASSING, down(400, 100, x=310)], (1, 1), 2),
    "in file": ([down(30 + 45 * n, 330 + 45 * n) for n in range(3)], (3, 0), 3),
    "a glimpse, and then another object": (
        [[(300, 290), (300, 275), (300, 260)] + [None] * 37, [None] * 20 + [(300, 150)] * 20],
        None,
        2,
    ),
    "another comes into sight behind one that has gone": (
        [[(300, 255)] * 20 + [None] * 20, [None] * 25 + [(300, 217)] * 15],
        None,
        2,
    ),
    "also seen as a truck": ([PASSING, [(*row, 0.3, 1) for row in PASSING]], (1, 0), 1),
    "ends as a truck": ([PASSING[:17] + [(*row, 0.3, 1) for row in PASSING[17:]]], (1, 0), 1),
}


@pytest.mark.parametrize("case", CASES)
def test_a_line_counts_each_crossing_once(case):
    paths, counts, ids = CASES[case]
    assert follow(Line(0, 240, 500, 240), *paths) == ({"car": counts} if counts else {}, ids)


def test_in_is_down_or_right_whichever_end_comes_first():
    across = [(y, x) for x, y in PASSING]
    assert follow(Line(500, 240, 0, 240), PASSING)[0] == {"car": (1, 0)}
    for line in Line(240, 0, 260, 480), Line(260, 480, 240, 0):
        assert follow(line, across)[0] == {"car": (1, 0)}


@pytest.mark.parametrize(
    ("corners", "path", "counts"),
    [
        ((200, 200, 400, 300), PASSING, (1, 1)),
        ((200, 230, 400, 250), PASSING, (1, 1)),  # narrower than the object
        (
            (200, 240, 400, 240, 400, 460, 200, 460),
            down(100, 240) + LINGERING + down(240, 350),
            (1, 0),
        ),
        ((200, 50, 400, 300), PASSING, (0, 1)),
    ],
)
def test_a_zone_counts_entries_and_exits(corners, path, counts):
    assert follow(Zone(*corners), path)[0] == {"car": counts}


def test_what_is_long_gone_is_forgotten_but_stays_counted():
    line = Line(0, 240, 500, 240)
    assert follow(line, down(100, 252) + [None] * 2 * MEMORY)[0] == {"car": (1, 0)}
    assert not line._passages


def test_each_class_starts_tracks_at_its_own_threshold():
    tracker = Tracker(Selection(0.5, class_thresh=(0.3, 0.6)))
    tracked = tracker.update(frame_of([(100, 100, 0.4, 0), (300, 300, 0.5, 1)]))
    assert tracked.names == ["car"] and tracker.selection.lowest_thresh < 0.3


@pytest.mark.parametrize(
    "call", ["Line(1, 2, 3)", "Line(1, 2, 1, 2)", "Zone(0, 0, 0, 9)", "Zone()"]
)
def test_a_boundary_needs_its_points(call):
    with pytest.raises(UsageError, match="as in"):
        eval(call)
