"""Detections as Darknet prints them, and its JSON."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from darknetpy.formats.atomic import atomic_file
from darknetpy.inference.results import Detections, relative_boxes

HIDDEN = "dont_show"  # Darknet hides the classes whose names start so


def shown(found: Detections) -> Detections:
    """From left to right."""
    visible = np.array([not name.startswith(HIDDEN) for name in found.names], bool)
    order = np.argsort(found.boxes[:, 0], kind="stable")
    return found[order[visible[order]]]


def text_lines(found: Detections, extended: bool) -> list[str]:
    place = "\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})"
    lines = []
    for box, score, name in zip(found.boxes, found.scores, found.names, strict=True):
        line = f"{name}: {score:.0%}"
        if extended:
            line += place.format(*box[:2], *box[2:] - box[:2])
        lines.append(line)
    return lines


def json_frame(found: Detections, number: int, path: str | None = None) -> str:
    columns = relative_boxes(found.boxes, found.size), found.scores, found.classes, found.names
    objects = ", \n".join(
        f'  {{"class_id":{label}, "name":{json.dumps(name)}, "relative_coordinates":'
        f'{{"center_x":{x:f}, "center_y":{y:f}, "width":{w:f}, "height":{h:f}}}, '
        f'"confidence":{score:f}}}'
        for (x, y, w, h), score, label, name in zip(*columns, strict=True)
    )
    file = "" if path is None else f' "filename":{json.dumps(path)}, \n'
    return f'{{\n "frame_id":{number}, \n{file} "objects": [ \n{objects}\n ] \n}}'


@contextmanager
def json_frames(path: Path) -> Iterator[Callable[[str], None]]:
    """Gives a function that adds a frame to the file. A failure keeps the frames before it."""
    count = 0
    failure = None
    with atomic_file(path) as file:

        def add(frame: str) -> None:
            nonlocal count
            separator = ", \n" if count else ""
            file.write((separator + frame).encode())
            count += 1

        file.write(b"[\n")
        try:
            yield add
        except BaseException as error:
            if count == 0:
                raise
            failure = error
        file.write(b"\n]")
    if failure:
        raise failure
