"""Which pixels an annotation's coordinates count: images are resized, and EXIF turns them."""

import math
from typing import NamedTuple

from darknetpy.dataset import problems
from darknetpy.formats.image import Probe
from darknetpy.importers.source import Findings, Item

SLACK = 1.5  # pixels past an edge, since tools disagree on whether they count from 0 or 1
SAME_SHAPE = 0.02  # between the aspect ratios of an image and its resized copy

TURNED = "Images labelled before their EXIF rotation: {}. Their boxes are turned with them."
UPRIGHT = (
    "Images whose stated size is from before their EXIF rotation: {}. They were labelled upright, "
    "so their boxes stay as they are."
)
SCALED = "Images of another size than their annotation says: {}. Their boxes are scaled."


class LabelFrame(NamedTuple):
    width: float
    height: float
    is_stored: bool = False  # whether it is the image as stored, before EXIF's turn


class Frames:
    """One tool labelled the whole source, so images that show how it treats EXIF speak for all."""

    def __init__(self, probed: list[tuple[Item, Probe]], findings: Findings) -> None:
        self._findings = findings
        sideways = [
            (item, probe)
            for item, probe in probed
            if probe.turn.transposed and probe.width != probe.height
            if not (item.is_relative or item.is_upright)
        ]
        swapped = [pair for pair in sideways if _is_swapped(*pair)]
        unsized = [pair for pair in sideways if pair[0].size is None]
        self._are_swapped_stored = _votes_for_stored(swapped) >= 0
        self._are_unsized_stored = _votes_for_stored(unsized) > 0
        self._ignores_exif = bool(sideways) and all(self._is_stored(*pair) for pair in sideways)

    def of(self, item: Item, probe: Probe) -> LabelFrame | None:
        """None for an image on its side, which is then among the problems."""
        if item.is_relative:
            return LabelFrame(1, 1)
        width, height = item.size or probe[:2]
        is_swapped = _is_swapped(item, probe)
        if is_swapped and not probe.turn.transposed:
            text = f"it says {width:g} x {height:g}, but {item.image} is "
            self._findings.problems.add(
                problems.WRONG_SIZE, f"{text}{probe.width} x {probe.height}", item.place
            )
            return None
        if sorted((width, height)) != sorted(probe[:2]):
            self._findings.change(SCALED, item.place)
        if not item.is_upright and self._is_turned(item, probe):
            self._findings.change(TURNED, item.place)
            if item.size is None and probe.turn.transposed:
                return LabelFrame(height, width, is_stored=True)
            return LabelFrame(width, height, is_stored=True)
        if is_swapped:
            self._findings.change(UPRIGHT, item.place)
            return LabelFrame(height, width)
        return LabelFrame(width, height)

    def _is_turned(self, item: Item, probe: Probe) -> bool:
        if probe.turn.transposed and probe.width != probe.height:
            return self._is_stored(item, probe)
        return any(probe.turn) and self._ignores_exif  # its size is the same either way

    def _is_stored(self, item: Item, probe: Probe) -> bool:
        if item.size is None:
            return self._are_unsized_stored
        return _is_swapped(item, probe) and self._are_swapped_stored


def _is_swapped(item: Item, probe: Probe) -> bool:
    """Whether the stated size is that of the image on its side."""
    if item.size is None or item.size == probe[:2]:
        return False
    if item.size == (probe.height, probe.width):
        return True
    stated = item.size[0] / item.size[1]
    actual = probe.width / probe.height
    is_same = math.isclose(stated, actual, rel_tol=SAME_SHAPE)
    return math.isclose(stated, 1 / actual, rel_tol=SAME_SHAPE) and not is_same


def _votes_for_stored(sideways: list[tuple[Item, Probe]]) -> int:
    """The boxes that fit only the stored image, less those that fit only the upright one."""
    votes = 0
    for item, probe in sideways:
        width, height = item.size or (probe.height, probe.width)
        for box in item.boxes:
            _, _, right, bottom = box.corners
            votes += max(right - width, bottom - height) <= SLACK
            votes -= max(right - height, bottom - width) <= SLACK
    return votes
