"""Detections as users get them: arrays, Darknet's lines and JSON, and labels."""

import importlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.atomic import atomic_file
from darknetpy.inference.found import Found, corners


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one image, the surest first. A box may reach past the image's edge."""

    boxes: NDArray[np.float32]  # rows of left, top, right, bottom, in the image's pixels
    scores: NDArray[np.float32]
    classes: NDArray[np.int64]
    names: list[str]  # of each box's class
    size: tuple[int, int]  # the image's width and height
    highest: tuple[str, float]  # the name and score of the best box, before thresholds and voting

    def __len__(self) -> int:
        return len(self.scores)

    def to_supervision(self) -> Any:
        """As the `supervision` library's Detections, for its trackers, zones and annotators."""
        supervision = importlib.import_module("supervision")
        return supervision.Detections(
            xyxy=self.boxes,
            confidence=self.scores,
            class_id=self.classes,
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


def _only(found: Detections, rows: NDArray[np.intp]) -> Detections:
    arrays = {key: getattr(found, key)[rows] for key in ("boxes", "scores", "classes")}
    return replace(found, names=[found.names[row] for row in rows], **arrays)


def shown(found: Detections) -> Detections:
    """From left to right. Darknet hides classes whose name starts with dont_show."""
    visible = np.array([not name.startswith("dont_show") for name in found.names], bool)
    order = np.argsort(found.boxes[:, 0], kind="stable")
    return _only(found, order[visible[order]])


def text_lines(found: Detections, extended: bool) -> list[str]:
    place = "\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})"
    lines = []
    for box, score, name in zip(found.boxes, found.scores, found.names, strict=True):
        line = f"{name}: {score:.0%}"
        if extended:
            line += place.format(*box[:2], *box[2:] - box[:2])
        lines.append(line)
    return lines


def label_text(found: Detections) -> str:
    """A label file. A box has only its best class, and is clipped so that training accepts it."""
    firsts = np.sort(np.unique(found.boxes, axis=0, return_index=True)[1])
    boxes = _relative(found.boxes[firsts].clip(0, found.size * 2), found.size)
    return "".join(
        f"{label} {x:f} {y:f} {w:f} {h:f}\n"
        for label, (x, y, w, h) in zip(found.classes[firsts], boxes, strict=True)
        if min(w, h) >= 1e-6
    )


def _relative(boxes: NDArray[np.floating], size: tuple[int, int]) -> NDArray[np.float64]:
    low = boxes[:, :2] / np.array(size)
    high = boxes[:, 2:] / np.array(size)
    return np.hstack([(low + high) / 2, high - low])


def json_frame(found: Detections, number: int, path: str | None = None) -> str:
    columns = _relative(found.boxes, found.size), found.scores, found.classes, found.names
    objects = ", \n".join(
        f'  {{"class_id":{label}, "name":{json.dumps(name)}, "relative_coordinates":'
        f'{{"center_x":{x:f}, "center_y":{y:f}, "width":{w:f}, "height":{h:f}}}, '
        f'"confidence":{score:f}}}'
        for (x, y, w, h), score, label, name in zip(*columns, strict=True)
    )
    file = "" if path is None else f' "filename":{json.dumps(path)}, \n'
    return f'{{\n "frame_id":{number}, \n{file} "objects": [ \n{objects}\n ] \n}}'


@contextmanager
def json_frames(path: str | None) -> Iterator[Callable[[str], None]]:
    """Gives a function that adds a frame to the file. A failure keeps the frames before it."""
    if path is None:
        yield lambda frame: None
        return
    count = 0
    failure = None
    with atomic_file(Path(path)) as file:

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
