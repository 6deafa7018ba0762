"""Other people's YOLO files in ONNX, run with their own family's resizing and NMS."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import UsageError
from darknetpy.formats.image import Image
from darknetpy.inference.exports.families import identify
from darknetpy.inference.exports.runtime import ExportRuntime, of_rows, over_threshold
from darknetpy.inference.exports.sessions import OnnxSession
from darknetpy.inference.found import Found
from darknetpy.inference.resize import Floats, Size, size_of

PADDING = 114


class ForeignRuntime(ExportRuntime):
    def __init__(
        self, path: str, session: OnnxSession, threads: int, overrides: Mapping[str, str]
    ) -> None:
        if overrides.get("letter_box", "1") != "1":
            raise UsageError(f"{path} is always given a letter box. Leave out letter_box.")
        self._model = model = identify(path, session)
        channels, height, width = model.input.shape[1:]
        keys = {
            "names": model.names,
            "width": width,
            "height": height,
            "colour": "RGB" if channels == 3 else "grey",
            "letter_box": True,
            "tile": False,
            "tile_overlap": 0.2,
            "nms_beta": None,
            "nms_thresh": model.family.nms_thresh,
            "has_nms": model.has_nms,
        }
        super().__init__(path, session, keys, threads, overrides)
        self.clips_boxes = model.family.clips_boxes
        self.title = f"{session.title}, as {model.family.title}"

    def prepare(self, image: Image) -> Floats:
        family = self._model.family
        (width, height), (left, top) = self._placement(size_of(image))
        padded = np.full((*self.size[::-1], image.shape[2]), PADDING, np.uint8)
        resized = np.atleast_3d(cv2.resize(image, (width, height)))
        padded[top : top + height, left : left + width] = resized
        planes = padded.transpose(2, 0, 1)[:: -1 if family.is_bgr else 1]
        return np.multiply(planes, np.float32(family.scale), order="C")

    def unfit(self, boxes: Floats, image: Size) -> Floats:
        size, corner = self._placement(image)
        centres = (boxes[:, :2] * self.size - corner) / size
        return np.hstack([centres, boxes[:, 2:] * self.size / size], dtype=np.float32)

    def suppress(
        self, boxes: Floats, starts: NDArray[np.intp], thresh: float, beta: float | None
    ) -> NDArray[np.bool_]:
        if self._model.has_nms and not self.selection.nms_agnostic:  # or needs none
            return np.ones(len(boxes), bool)
        return super().suppress(boxes, starts, thresh, beta)

    def _found(self, pixels: Floats, thresh: float) -> Found:
        model = self._model
        batch = np.ascontiguousarray(np.broadcast_to(pixels, model.input.shape), model.input.dtype)
        output = np.asarray(self.session.run(batch)[0][0], np.float32)
        boxes, rest = model.decode(output)
        boxes = np.divide(boxes, self.size * 2, dtype=np.float32)
        if model.has_nms:
            return of_rows(np.hstack([boxes, rest]), thresh)
        return over_threshold(boxes, rest, thresh)

    def _placement(self, image: Size) -> tuple[Size, Size]:
        """The image's size in the net's input, and its left and top there."""
        is_centred = self._model.family.is_centred
        ratio = min(self.size[0] / image[0], self.size[1] / image[1])
        width, height = (max(round(x * ratio) if is_centred else int(x * ratio), 1) for x in image)
        corner = (self.size[0] - width) // 2, (self.size[1] - height) // 2
        return (width, height), corner if is_centred else (0, 0)
