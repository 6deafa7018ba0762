"""Pre-labelling new photos and videos with a model, for a person to correct."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy import progress
from darknetpy.curate.likeness import SIDE, is_same_frame, most_diverse, thumbnail
from darknetpy.errors import FileError
from darknetpy.evaluation.operating_point import spread
from darknetpy.formats import model_labelled
from darknetpy.formats.image import SUFFIXES, VIDEO_SUFFIXES, Image, write_image
from darknetpy.formats.video import Video
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.results import label_text, named
from darknetpy.project.folder import free_name

FOLDER = "obj_train_data"  # as CVAT's YOLO format has it
MOST_CANDIDATES = 3000  # each is compared with each
MOST_KNOWN = 1000


class Photo(NamedTuple):
    path: str
    frame: int  # in a video, from 1. Otherwise 0


def find_media(sources: Sequence[str]) -> list[str]:
    files = []
    for source in sources:
        if not os.path.exists(source):
            raise FileError(source, "there is no such file or folder. Check the name.")
        if not os.path.isdir(source):
            files.append(source)
            continue
        found = (x for x in sorted(Path(source).rglob("[!.]*")) if x.is_file())
        media = [str(x) for x in found if x.name.lower().endswith((*SUFFIXES, *VIDEO_SUFFIXES))]
        if not media:
            raise FileError(source, "this folder has no image and no video.")
        files += media
    return files


class Labeller:
    def __init__(self, predictor: Predictor, names: list[str], skip_bad: bool) -> None:
        self._predictor = predictor
        self._names = names
        self._skip_bad = skip_bad
        self.seen = 0  # photos and frames
        self.repeats = 0  # of an earlier one, or of one in the project

    def choose(self, files: list[str], known: list[str], count: int | None) -> list[Photo]:
        """`known` are the project's images."""
        read = self._predictor.reader.read
        theirs = [thumbnail(read(known[i])) for i in spread(range(len(known)), MOST_KNOWN)]
        exact = {small.tobytes() for small in theirs}
        photos: list[Photo] = []
        ours: list[Image] = []
        for photo, image in self._images(files):
            small = thumbnail(image)
            self.seen += 1
            if small.tobytes() in exact or (ours and is_same_frame(small, ours[-1])):
                self.repeats += 1
                continue
            exact.add(small.tobytes())
            photos.append(photo)
            ours.append(small)
        if count is None or count >= len(photos):
            return photos
        pool = spread(range(len(photos)), max(MOST_CANDIDATES, count))
        chosen = most_diverse(_looks([ours[i] for i in pool]), _looks(theirs), count)
        return [photos[pool[row]] for row in chosen]

    def write(self, photos: list[Photo], out: Path) -> int:
        """Returns the number of boxes."""
        folder = out / FOLDER
        folder.mkdir(parents=True)
        wanted = set(photos)
        taken = {"classes": 1}
        labels = {}
        for photo, image in self._images(list(dict.fromkeys(x.path for x in photos))):
            if photo not in wanted:
                continue
            name = f"{Path(photo.path).stem}_{photo.frame:06}.jpg" if photo.frame else photo.path
            path = folder / free_name(name, taken)
            if photo.frame:
                write_image(path, image)
            else:
                shutil.copyfile(photo.path, path)
            found = self._predictor.detect(image, self._predictor.selection)
            labels[path.name] = label_text(named(found, self._names))
            path.with_suffix(".txt").write_text(labels[path.name], encoding="utf-8")
        texts = {
            folder / "classes.txt": self._names,
            out / "obj.names": self._names,
            out / "train.txt": [f"data/{FOLDER}/{name}" for name in labels],
            out / "obj.data": [
                f"classes = {len(self._names)}",
                "train = data/train.txt",
                "names = data/obj.names",
            ],
            out / model_labelled.NAME: [model_labelled.model_labelled_text(labels)],
        }
        for path, lines in texts.items():
            path.write_text("".join(f"{line}\n" for line in lines), "utf-8", "replace")
        return sum(text.count("\n") for text in labels.values())

    def _images(self, files: list[str]) -> Iterator[tuple[Photo, Image]]:
        with progress.bar("reading", len(files), unit="file") as bar:
            for path in files:
                try:
                    if path.lower().endswith(VIDEO_SUFFIXES):
                        yield from self._frames(path)
                    else:
                        yield Photo(path, 0), self._predictor.reader.read(path)
                except FileError as error:
                    if not self._skip_bad:
                        raise
                    progress.warn(f"{error} It is left out, because of -skip_bad.")
                bar.advance()

    def _frames(self, path: str) -> Iterator[tuple[Photo, Image]]:
        is_grey = self._predictor.framing.channels == 1
        for batch in Video(path, ahead=4).batches(lambda: False):
            for number, pixels in batch:
                grey = np.atleast_3d(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)) if is_grey else None
                yield (
                    Photo(path, number),
                    np.asarray(pixels[..., ::-1] if grey is None else grey, np.uint8),
                )


def _looks(thumbnails: list[Image]) -> NDArray[np.float32]:
    """Each image's colours and amount of detail, in a 4 x 4 grid."""
    cells = np.reshape(thumbnails, (-1, 4, SIDE // 4, 4, SIDE // 4, 3)).astype(np.float32)
    figures = np.concatenate([cells.mean(axis=(2, 4)), 2 * cells.std(axis=(2, 4))], axis=3)
    return np.asarray(figures.reshape(len(thumbnails), 4 * 4 * 6), np.float32)
