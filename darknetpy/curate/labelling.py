"""Pre-labelling new photos and videos with a model, for a person to correct."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from darknetpy import progress
from darknetpy.curate.diversity import pick_diverse
from darknetpy.dataset.fingerprints import (
    Fingerprint,
    Prints,
    is_same_picture,
    read_fingerprints,
    read_pixels,
)
from darknetpy.dataset.twins import first_of_same, same_candidates
from darknetpy.errors import FileError
from darknetpy.formats import model_labelled
from darknetpy.formats.image import Image, encode_image, is_heic, read_image
from darknetpy.formats.media import find_media, is_video
from darknetpy.formats.video import Video
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.results import label_text, named
from darknetpy.project.layout import free_name
from darknetpy.system.links import clone_or_copy

FOLDER = "obj_train_data"  # as CVAT's YOLO format has it
FRAME_STEP = 15  # a thinned video gives one frame for so many, since the rest teach little more
FRAMES = 5, 200  # the fewest and the most that it gives


class Photo(NamedTuple):
    path: str
    frame: int  # in a video, from 1. Otherwise 0


class ChosenPhotos(NamedTuple):
    """The photos and frames to label."""

    photos: list[Photo]
    seen: int
    repeats: int  # of an earlier one, or of one in the project


def media_of(sources: Sequence[str]) -> list[str]:
    files = []
    for source in sources:
        if not os.path.exists(source):
            raise FileError(source, "there is no such file or folder. Check the name.")
        files += find_media(source) if os.path.isdir(source) else [source]
    return list(dict.fromkeys(files))


def choose_photos(
    files: list[str], known: list[str], count: int | None, skip_bad: bool, thin: bool = False
) -> ChosenPhotos:
    """`known` are the project's images. `thin` takes only a video's most diverse frames."""
    theirs = read_fingerprints(known)
    stills = [path for path in files if not is_video(path)]
    prints = [*theirs, *read_fingerprints(stills)]
    rows = {path: row for row, path in enumerate(stills, len(known))}
    candidates = same_candidates(prints, len(prints))
    firsts = first_of_same([*known, *stills], prints, candidates, set(rows.values()))
    new: dict[Photo, Fingerprint] = {}
    seen = 0
    with progress.bar("reading", len(files), unit="file") as bar:
        for path in files:
            try:
                if is_video(path):
                    frames, length = _changing_frames(path)
                    new |= _thinned(frames, length) if thin else frames
                    seen += length
                elif fingerprint := prints[rows[path]]:
                    if firsts[rows[path]] == rows[path]:
                        new[Photo(path, 0)] = fingerprint
                    seen += 1
                else:
                    read_pixels(path)  # which says what is wrong with it
            except FileError as error:
                if not skip_bad:
                    raise
                progress.warn(f"{error} It is left out, because of -skip_bad.")
            bar.advance()
    repeated = _repeated_frames({x: new[x] for x in new if x.frame}, [*known, *stills], prints)
    photos = [photo for photo in new if photo not in repeated]
    repeats = seen - len(photos)
    if count is not None and count < len(photos):
        picks = pick_diverse([new[x] for x in photos], [x for x in theirs if x], count)
        photos = [photos[place] for place in picks]
    return ChosenPhotos(photos, seen, repeats)


def save_photos(photos: list[Photo], folder: Path) -> Iterator[Path]:
    """Each becomes a file of its own there."""
    taken = {"classes": 1}
    for photo, frame in _with_frames(photos):
        stem = Path(photo.path).stem + (f"_{photo.frame:06}" if photo.frame else "")
        # Labelling tools and Darknet cannot open HEIC.
        pixels = read_image(photo.path, 3) if is_heic(photo.path) else frame
        path = folder / free_name(photo.path if pixels is None else f"{stem}.jpg", taken)
        if pixels is None:
            clone_or_copy(photo.path, path)
        else:
            path.write_bytes(encode_image(pixels, ".jpg"))
        yield path


def write_labelled(photos: list[Photo], predictor: Predictor, names: list[str], out: Path) -> int:
    """With the model's boxes, whose number it returns."""
    folder = out / FOLDER
    folder.mkdir(parents=True)
    labels = {}
    with progress.bar("labelling", len(photos)) as bar:
        for path in save_photos(photos, folder):
            found = predictor.detect(predictor.reader.read(str(path)), predictor.selection)
            labels[path.name] = label_text(named(found, names))
            path.with_suffix(".txt").write_text(labels[path.name], encoding="utf-8")
            bar.advance()
    texts = {
        folder / "classes.txt": names,
        out / "obj.names": names,
        out / "train.txt": [f"data/{FOLDER}/{name}" for name in labels],
        out / "obj.data": [
            f"classes = {len(names)}",
            "train = data/train.txt",
            "names = data/obj.names",
        ],
        out / model_labelled.NAME: [model_labelled.model_labelled_text(labels)],
    }
    for path, lines in texts.items():
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8", "replace")
    return sum(text.count("\n") for text in labels.values())


def _changing_frames(video: str) -> tuple[dict[Photo, Fingerprint], int]:
    """Those that differ from the last one kept, and the number of all."""
    kept = {}
    last = None
    length = 0
    for photo, image in _frames(video):
        fingerprint = Fingerprint.of(image)
        length += 1
        if not (last and fingerprint.may_be(last[0]) and is_same_picture(image, last[1])):
            kept[photo] = fingerprint
            last = fingerprint, image
    return kept, length


def _thinned(frames: dict[Photo, Fingerprint], length: int) -> dict[Photo, Fingerprint]:
    count = int(np.clip(length // FRAME_STEP, *FRAMES))
    pairs = list(frames.items())
    return dict(pairs[place] for place in pick_diverse(list(frames.values()), [], count))


def _repeated_frames(
    frames: dict[Photo, Fingerprint], paths: list[str], prints: Prints
) -> set[Photo]:
    """Those that an earlier frame or one of these files has too."""
    if not frames:
        return set()
    firsts = {fingerprint.digest: photo for photo, fingerprint in reversed(frames.items())}
    repeated = frames.keys() - firsts.values()
    candidates = same_candidates([*prints, *frames.values()], len(paths))[len(paths) :]
    suspects = {photo: rows for photo, rows in zip(frames, candidates, strict=True) if rows}
    for photo, image in _with_frames(list(suspects)):
        assert image is not None
        if any(is_same_picture(image, read_pixels(paths[row])) for row in suspects[photo]):
            repeated.add(photo)
    return repeated


def _with_frames(photos: list[Photo]) -> Iterator[tuple[Photo, Image | None]]:
    """Each with its pixels if it is a video's. Every video is decoded once."""
    wanted = set(photos)
    for path in dict.fromkeys(photo.path for photo in photos):
        if is_video(path):
            yield from (frame for frame in _frames(path) if frame[0] in wanted)
        else:
            yield Photo(path, 0), None


def _frames(video: str) -> Iterator[tuple[Photo, Image]]:
    for batch in Video(video, ahead=4).batches(lambda: False):
        for frame in batch:
            pixels = cv2.cvtColor(frame.pixels, cv2.COLOR_BGR2RGB)
            yield Photo(video, frame.number), np.asarray(pixels, np.uint8)
