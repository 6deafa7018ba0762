"""Telling which family of YOLO an ONNX file is, from its metadata and its output for one image."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from darknetpy import limits
from darknetpy.dataset.coco_names import COCO_NAMES
from darknetpy.errors import FileError
from darknetpy.formats.foreign import stored_names, stored_size
from darknetpy.inference.exports.sessions import OnnxSession, last_line
from darknetpy.inference.resize import Floats

# From one image's output to x, y, w, h in pixels, and each class's score or, after NMS, the
# score and the class.
Decoder = Callable[[Floats], tuple[Floats, Floats]]

USUAL_SIDE = 640  # for a file that takes any size, and names none
PYRAMIDS = (8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32)  # the heads' strides
ANCHORS = 3  # in each cell of YOLOv5
DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class Family(NamedTuple):
    title: str
    is_bgr: bool
    scale: float  # from bytes to inputs
    is_centred: bool  # in its letter box, or else at the top left
    nms_thresh: float
    clips_boxes: bool = True


ULTRALYTICS = Family("Ultralytics' YOLO", False, 1 / 255, True, 0.7)
YOLOV5 = Family("YOLOv5", False, 1 / 255, True, 0.6)
YOLOX = Family("YOLOX", True, 1, False, 0.65, clips_boxes=False)


class ForeignModel(NamedTuple):
    family: Family
    input: Floats  # a blank one, of the shape and type that it takes
    names: list[str]
    decode: Decoder
    has_nms: bool = False


def identify(path: str, session: OnnxSession) -> ForeignModel:
    metadata = session.stored
    if (task := metadata.get("task", "detect")) != "detect":
        raise _refusal(path, f"its task is {task}, not detection")
    if re.search("rt-?detr", f"{metadata.get('description')} {metadata.get('head')}", re.I):
        raise _refusal(path, "it is an RT-DETR")
    blank = _blank_input(path, session)
    try:
        outputs = session.run(blank)
    except Exception as error:  # onnxruntime's errors have no common base
        raise _refusal(path, f"onnxruntime fails on it ({last_line(error)})") from error
    names = stored_names(metadata) or []
    model = None
    # Early YOLOv5 files also give each head's own output, in five dimensions.
    if np.ndim(outputs[0]) == 3 and all(np.ndim(other) == 5 for other in outputs[1:]):
        model = _by_output(outputs[0][0], blank, names)
    if model is None or (names and names != model.names):
        shapes = " and ".join(" x ".join(map(str, np.shape(output))) for output in outputs)
        raise _refusal(path, f"its output, {shapes}, is not one that darknetpy knows")
    return model


def _by_output(output: Floats, blank: Floats, names: list[str]) -> ForeignModel | None:
    rows, columns = output.shape
    height, width = blank.shape[2:]

    def named(classes: int) -> list[str]:
        if classes == len(names):
            return names
        return list(COCO_NAMES if classes == len(COCO_NAMES) else map(str, range(classes)))

    for strides in PYRAMIDS:
        grids = [(-(-height // stride), -(-width // stride)) for stride in strides]
        count = sum(down * across for down, across in grids)
        if columns == count and rows > 4:
            return ForeignModel(ULTRALYTICS, blank, named(rows - 4), _by_columns)
        if rows == ANCHORS * count and columns > 5:
            return ForeignModel(YOLOV5, blank, named(columns - 5), _with_objectness)
        # YOLOv6 has YOLOX's shape, with an objectness of 1, but takes other inputs.
        if rows == count and columns > 5 and not names and (output[:, 4] < 1).any():
            decode: Decoder = _with_objectness
            if output[:, 0].max() < width / 2:  # its centres are from each cell's corner
                cells = np.hstack([np.indices(grid).reshape(2, -1) for grid in grids])[::-1].T
                steps = np.repeat(strides, np.prod(grids, axis=1))[:, None]
                decode = partial(_from_cells, cells.astype(np.float32), steps.astype(np.float32))
            return ForeignModel(YOLOX, blank, named(columns - 5), decode)
    if columns == 6 and names:
        return ForeignModel(ULTRALYTICS, blank, names, _from_corners, has_nms=True)
    return None


def _by_columns(output: Floats) -> tuple[Floats, Floats]:
    return output[:4].T, output[4:].T


def _with_objectness(output: Floats) -> tuple[Floats, Floats]:
    return output[:, :4], output[:, 5:] * output[:, 4:5]


def _from_cells(cells: Floats, strides: Floats, output: Floats) -> tuple[Floats, Floats]:
    raw, scores = _with_objectness(output)
    return np.hstack([raw[:, :2] + cells, np.exp(raw[:, 2:])]) * strides, scores


def _from_corners(output: Floats) -> tuple[Floats, Floats]:
    low, high = output[:, :2], output[:, 2:4]
    return np.hstack([(low + high) / 2, high - low]), output[:, 4:]


def _blank_input(path: str, session: OnnxSession) -> Floats:
    """Grey. A size that the file leaves open is the one that it was exported at."""
    given = session.inputs
    if len(given) != 1 or len(given[0].shape) != 4 or given[0].type not in DTYPES:
        raise _refusal(path, "its input is not one batch of images, in floats")
    width, height = stored_size(session.stored) or (USUAL_SIDE, USUAL_SIDE)
    pairs = zip(given[0].shape, (1, 3, height, width), strict=True)
    shape = [side if isinstance(side, int) and side > 0 else usual for side, usual in pairs]
    is_sane = np.prod(shape, dtype=float) <= limits.IMAGE_PIXELS
    if shape[1] not in (1, 3) or not is_sane:
        raise _refusal(path, f"its input, {' x '.join(map(str, shape))}, is not images by channel")
    return np.full(shape, 0.5, DTYPES[given[0].type])


def _refusal(path: str, reason: str) -> FileError:
    return FileError(
        path,
        f"darknetpy cannot run this model: {reason}. It runs its own exports, and the ONNX files "
        "of Ultralytics' YOLO detectors and of YOLOX.",
    )
