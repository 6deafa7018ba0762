"""An exported model as a runtime, following its metadata."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from darknetpy import limits, progress
from darknetpy.errors import FileError, UsageError
from darknetpy.formats.image import Image
from darknetpy.inference.exports.sessions import Session
from darknetpy.inference.found import Found
from darknetpy.inference.resize import Floats, fit_planes
from darknetpy.inference.runtime import Runtime
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import Framing, View

# The keys of [net] that can still be set, since the exported graph does not depend on them, each
# with its type and its highest value.
SETTINGS: dict[str, tuple[type, int]] = {
    **dict.fromkeys(("letter_box", "tile", "nms_agnostic"), (bool, 1)),
    **dict.fromkeys(("tile_overlap", "detect_thresh", "nms_thresh"), (float, 1)),
    "box_voting": (int, limits.QUORUM),
}
# For files from before these were recorded.
DEFAULTS: dict[str, Any] = {
    "pixel_range": None,
    "detect_thresh": 0.25,
    "class_thresh": [],
    "nms_agnostic": False,
    "box_voting": 0,
    "has_nms": False,
    "nms_candidates": None,
}


class ExportRuntime(Runtime):
    def __init__(
        self,
        path: str,
        session: Session,
        metadata: Mapping[str, Any],
        threads: int,
        overrides: Mapping[str, str],
    ) -> None:
        self.session = session
        self.title = session.title
        self._path = path
        self._threads = threads
        self._lock = threading.Lock()  # a session has one set of buffers
        keys = {**DEFAULTS, **metadata}
        self._warn = progress.warner() if keys["nms_candidates"] else None
        settings = _settings(overrides, keys["has_nms"])
        if keys["has_nms"] and keys["box_voting"]:
            # Both are done, and NMS must not judge the boxes again now that they have moved.
            keys |= {"box_voting": 0, "nms_thresh": 1}
        if "detect_thresh" in settings:
            keys["class_thresh"] = []
        keys |= settings
        try:
            self.names = [str(name) for name in keys["names"]]
            framing = Framing(
                width=int(keys["width"]),
                height=int(keys["height"]),
                channels=3 if keys["colour"] == "RGB" else 1,
                letter_box=keys["letter_box"],
                tile=keys["tile"],
                tile_overlap=keys["tile_overlap"],
                pixel_range=tuple(keys["pixel_range"]) if keys["pixel_range"] else None,
            )
            selection = Selection(
                keys["detect_thresh"],
                keys["nms_thresh"],
                nms_agnostic=keys["nms_agnostic"],
                box_voting=int(keys["box_voting"]),
                class_thresh=tuple(keys["class_thresh"]),
            )
            super().__init__(framing, keys["nms_beta"], selection)
        except (KeyError, TypeError, ValueError) as error:
            problem = "its metadata is damaged. Write it again with `darknetpy export`."
            raise FileError(path, problem) from error
        self.batch = max(self._threads, 2)  # which only keeps the readers busy

    @property
    def threads(self) -> int:
        return self._threads

    def prepare(self, image: Image) -> Floats:
        return fit_planes(image, self.size, self.framing.letter_box)

    def candidates(self, views: Sequence[View], selection: Selection) -> Iterator[Found]:
        for view in views:
            with self._lock:
                found = self._found(view.pixels, selection.thresh)
            yield found

    def _found(self, pixels: Floats, thresh: float) -> Found:
        first, *rest = (output[0] for output in self.session.run(pixels[None]))
        if rest:
            return over_threshold(first, rest[0], thresh)
        found = of_rows(first, thresh)
        # If even its weakest box passes, more would have, had they entered the model's NMS.
        if self._warn and 0 < len(found.scores) == np.count_nonzero(first[:, 4]):
            self._warn(
                f"an image has more boxes over {thresh:g} than the {len(first):,} that the NMS in "
                f"{self._path} takes, so some are lost. Export it without -nms."
            )
            self._warn = None
        return found


def of_rows(rows: Floats, thresh: float) -> Found:
    """Rows of box, score and class, which have been through the model's own NMS."""
    kept = rows[rows[:, 4] > thresh]
    score, label = rows[rows[:, 4].argmax(), 4:] if len(rows) else (0, 0)
    highest = float(score), int(label)
    return Found(kept[:, :4], kept[:, 4], kept[:, 5].astype(np.int64), highest=highest)


def over_threshold(boxes: Floats, scores: Floats, thresh: float) -> Found:
    flat = scores.ravel()
    best = int(flat.argmax())
    places = np.flatnonzero(flat > thresh)
    slots, classes = np.divmod(places, scores.shape[1])
    highest = float(flat[best]), best % scores.shape[1]
    return Found(boxes[slots], flat[places], classes.astype(np.int64), highest=highest)


def _settings(overrides: Mapping[str, str], has_nms: bool) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, text in overrides.items():
        if key not in SETTINGS or (has_nms and key == "box_voting"):
            raise UsageError(f"an exported model's {key} is fixed. Export it again with -set.")
        kind, most = SETTINGS[key]
        try:
            value = float(text)
        except ValueError:
            value = -1
        if not 0 <= value <= most:
            raise UsageError(f"{key} must be from 0 to {most}, not {text!r}.")
        if kind is int and not value.is_integer():
            raise UsageError(f"{key} must be a whole number, not {text!r}.")
        settings[key] = kind(value)
    return settings
