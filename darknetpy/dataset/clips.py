"""Telling a video's frames from photos that are merely numbered.

Names give the order. The images are a clip if each is more like the next than like those far from
it, which a fixed camera's photos are not.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from darknetpy.dataset.fingerprints import SIDE, Fingerprint, Floats, Prints, is_textured, levelled

ROBOFLOW = re.compile(r"(_(jpe?g|png|bmp|webp|tiff?))*\.rf\.[0-9a-z]+$", re.IGNORECASE)
UPLOAD_ID = re.compile(r"^[0-9a-f]{8}-")  # as Label Studio adds
NUMBERED = re.compile(r"(.*?)(\d{1,18})(\D*)")
VIDEO_WORD = re.compile(r"(?<![a-z])(frames?|mp4|mov|avi|mkv|(clip|video|vid).?\d+)(?![a-z])", re.I)

SCENE_CUT = 0.5  # the distance from which two frames have little in common
UNMOVED = 0.1  # and below which no shift would bring them nearer
PAN = SIDE // 4  # the furthest that the view may move from one frame to the next
LONG = 8  # frames that are enough to be compared among themselves
SAMPLE = 200  # pairs
REACH_SHARE, LEAST_REACH, MOST_REACH = 0.04, 3, 50  # frames this near are twins


class NumberedImage(NamedTuple):
    number: int
    row: int


def original_name(path: str) -> str:
    """The stem, less what Roboflow or Label Studio has added to it."""
    return UPLOAD_ID.sub("", ROBOFLOW.sub("", os.path.splitext(os.path.basename(path))[0]))


def find_clips(paths: Sequence[str], prints: Prints) -> tuple[list[list[int]], list[list[int]]]:
    """The rows of each clip in order, and pairs of frames that are near enough to be twins."""
    sequences = _sequences(paths)
    everything = [frame.row for _, frames in sequences for frame in frames]
    unrelated = np.quantile(_far_distances(everything, prints), 0.1) if everything else 0
    clips: list[list[int]] = []
    pairs: list[list[int]] = []
    for name, frames in sequences:
        is_video = VIDEO_WORD.search(name) is not None
        if is_video:
            clips.append([frame.row for frame in frames])
        for scene, step in _scenes(frames, prints):
            rows = [frame.row for frame in scene]
            limit = 0.7 * unrelated
            if len(scene) >= LONG:
                limit = 0.9 * np.quantile(_far_distances(rows, prints), 0.1)
            if is_video or step < limit:
                clips.append(rows)
                pairs += _near_pairs(scene)
    return clips, pairs


def _sequences(paths: Sequence[str]) -> list[tuple[str, list[NumberedImage]]]:
    """Files whose names differ only in their last number, with the rest of that name."""
    by_name: dict[str, dict[str, list[NumberedImage]]] = defaultdict(lambda: defaultdict(list))
    for row, path in enumerate(paths):
        if match := NUMBERED.fullmatch(original_name(path)):
            frames = by_name[f"{match[1]}#{match[3]}"][os.path.dirname(path)]
            frames.append(NumberedImage(int(match[2]), row))
    sequences = []
    for name, folders in sorted(by_name.items()):
        # Folders that use the same numbers hold a sequence each. Others are parts of a split.
        numbers = [x for frames in folders.values() for x in {frame.number for frame in frames}]
        joined = [frame for frames in folders.values() for frame in frames]
        is_one = len(set(numbers)) > 0.9 * len(numbers)
        for frames in [joined] if is_one else folders.values():
            sequences.append((name, sorted(frames)))
    return sequences


def _scenes(
    frames: list[NumberedImage], prints: Prints
) -> Iterator[tuple[list[NumberedImage], float]]:
    """Each run between cuts, with the usual distance from one of its frames to the next."""
    steps = [_distance(*pair) for pair in pairwise(_detail(prints, x.row) for x in frames)]
    cuts = [
        place + 1
        for place, (before, after) in enumerate(pairwise(frames))
        if steps[place] >= SCENE_CUT
        and not _share_background(prints[before.row], prints[after.row])
    ]
    for start, end in pairwise([0, *cuts, len(frames)]):
        moves = [steps[i] for i in range(start, end - 1) if frames[i].number < frames[i + 1].number]
        if moves:
            yield frames[start:end], float(np.median(moves))


def _share_background(first: Fingerprint | None, second: Fingerprint | None) -> bool:
    if first is None or second is None:
        return False
    return bool(np.median(np.abs(first.thumbnail.astype(np.float32) - second.thumbnail)) <= 2)


def _far_distances(rows: list[int], prints: Prints) -> list[float]:
    random = np.random.default_rng(0)
    firsts = random.integers(len(rows), size=min(2 * len(rows), SAMPLE))
    offsets = np.ceil(random.uniform(0.25, 0.5, len(firsts)) * len(rows)).astype(int)
    pairs = zip(firsts, (firsts + offsets) % len(rows), strict=True)
    return [_distance(_detail(prints, rows[a]), _detail(prints, rows[b])) for a, b in pairs]


def _near_pairs(scene: list[NumberedImage]) -> Iterator[list[int]]:
    """By their numbers, so that frames which were left out still count as a gap."""
    numbers = sorted({frame.number for frame in scene})
    step = np.median(np.diff(numbers))
    reach = max(REACH_SHARE * (numbers[-1] - numbers[0]), LEAST_REACH * step)
    for place, frame in enumerate(scene):
        for later in scene[place + 1 : place + 1 + MOST_REACH]:
            if later.number - frame.number > min(reach, MOST_REACH * step):
                break
            yield [frame.row, later.row]


def _detail(prints: Prints, row: int) -> Floats | None:
    fingerprint = prints[row]
    return fingerprint.detail() if fingerprint else None


def _distance(first: Floats | None, second: Floats | None) -> float:
    """1 less the correlation, at the best shift if the camera may have moved."""
    if first is None or second is None:
        return 1
    distance = 1 - float(np.vdot(first, second))
    if distance < UNMOVED or not (is_textured(first) and is_textured(second)):
        return distance
    padded = cv2.copyMakeBorder(levelled(first), PAN, PAN, PAN, PAN, cv2.BORDER_CONSTANT)
    return min(distance, 1 - float(cv2.matchTemplate(padded, levelled(second), cv2.TM_CCORR).max()))
