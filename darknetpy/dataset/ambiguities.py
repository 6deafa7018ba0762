"""Warnings of label files that can be read, but perhaps not as they were meant."""

import os

from darknetpy import progress
from darknetpy.dataset.listing import Listed, label_places
from darknetpy.errors import FileError
from darknetpy.formats import keypoints, labels
from darknetpy.formats.text import read_text


def rival_of(image: str) -> str | None:
    """The file under labels/, if the one beside the image hides it and has other boxes."""
    beside, *twins = label_places(image)
    if not twins or not os.path.isfile(twins[0]) or not os.path.isfile(beside):
        return None
    try:
        texts = read_text(beside, "label file"), read_text(twins[0], "label file")
    except FileError:
        return twins[0]
    return None if labels.have_same_boxes(*texts) else twins[0]


def warn_of_rivals(listed: list[Listed]) -> None:
    rivals = {entry: rival for entry in listed if (rival := rival_of(entry.image))}
    if rivals:
        entry, rival = next(iter(rivals.items()))
        progress.warn(
            f"Images with two sets of labels: {len(rivals):,}. {entry.label} is read, and {rival} "
            "has other boxes. Delete the set that is out of date."
        )


def warn_of_poses(path: str, long_rows: list[list[float]]) -> None:
    polygons = [row for row in long_rows if not keypoints.is_surely_pose(row)]
    if polygons and keypoints.shape_of(long_rows) != keypoints.POLYGON:
        progress.warn(
            f"the long rows in the labels of {path} are read as polygons, but could be boxes with "
            "keypoints. If they are, make a project from them with `darknetpy init -shapes pose`."
        )
