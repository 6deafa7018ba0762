"""Telling a box with keypoints from a polygon. In a label file, each is a long row of numbers.

A pose is `x y w h`, and then `x y` or `x y visibility` for each keypoint. A polygon is `x y` for
each corner. Rows here are without their class.
"""

from collections.abc import Sequence

import numpy as np

POLYGON = "polygon"
POSE = "pose"
MOST = 0.8  # of the rows or the keypoints; real poses have a few keypoints outside their box
MARGIN = 0.1  # round a box, as a share of its size
EDGE = 0.05  # past the image
ENOUGH_CORNERS = 4  # after each row's first three, to be convex by design and not by chance

Row = Sequence[float]


def is_surely_pose(row: Row) -> bool:
    """No polygon has an odd count of numbers, or a corner at 2."""
    return _has_visibilities(row) and (len(row) % 2 == 1 or 2 in row[6::3])


def shape_of(rows: Sequence[Row]) -> str | None:
    """What a dataset's long rows are, or None if they fit both."""
    if len({len(row) for row in rows}) != 1:  # every pose has the same keypoints
        return POLYGON
    table = np.unique(np.nan_to_num(np.array(rows, np.float64)).clip(-1e6, 1e6), axis=0)
    centres = table[:, None, 0:2]
    sizes = table[:, None, 2:4]
    is_in_image = (abs(centres - 0.5) + sizes / 2 <= 0.5 + EDGE).all(axis=(1, 2))
    if all(map(_has_visibilities, rows)) and (is_in_image.all() or any(map(is_surely_pose, rows))):
        return POSE
    count = table.shape[1] - 4
    readings = [table[:, 4:].reshape(len(table), -1, n)[..., :2] for n in (2, 3) if count % n == 0]
    fits = [is_in_image & _holds(centres, sizes, points) for points in readings]
    if not any(fit.mean() >= MOST for fit in fits):
        return POLYGON
    if count % 2:
        return POSE
    corners = table.reshape(len(table), -1, 2)
    if _is_convex(corners).mean() >= MOST:
        is_by_design = len(table) * (corners.shape[1] - 3) >= ENOUGH_CORNERS
        return POLYGON if is_by_design or _are_rotated_boxes(corners) else None
    # A polygon's second corner lies among the others. A box's size can lie anywhere.
    return POSE if _holds(centres, sizes, sizes).mean() <= 0.5 else None


def _has_visibilities(row: Row) -> bool:
    return len(row) > 4 and len(row) % 3 == 1 and set(row[6::3]) <= {0, 1, 2}


def _holds(centres: np.ndarray, sizes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each row's box holds most of its points. Unseen ones are written as 0 or -1."""
    is_inside = (abs(points - centres) <= sizes * (0.5 + MARGIN)).all(axis=2)
    return np.asarray((is_inside | (points <= 0).all(axis=2)).mean(axis=1) >= MOST)


def _is_convex(corners: np.ndarray) -> np.ndarray:
    """Only a convex outline closes after turns that add up to one full circle."""
    points = corners[..., 0] + 1j * corners[..., 1]
    sides = np.roll(points, -1, axis=1) - points
    turns = np.angle(np.roll(sides, -1, axis=1) * sides.conj())
    return np.asarray(abs(turns).sum(axis=1) <= 2 * np.pi + 1e-3)


def _are_rotated_boxes(corners: np.ndarray) -> bool:
    """Divided by the image's sides, a rectangle is still a parallelogram."""
    diagonals = corners[:, ::2].sum(axis=1), corners[:, 1::2].sum(axis=1)
    return corners.shape[1] == 4 and np.allclose(*diagonals, atol=2e-3)
