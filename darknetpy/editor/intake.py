"""Taking photos and videos that have no labels into a project's queue."""

import os
import tempfile
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from darknetpy import progress
from darknetpy.curate.labelling import choose_photos, save_photos
from darknetpy.dataset.listing import label_of
from darknetpy.dataset.twins import has_twin
from darknetpy.formats.datafile import SPLITS
from darknetpy.formats.media import is_video
from darknetpy.importers.labelled import Example
from darknetpy.importers.source import TRAIN, VALID
from darknetpy.importers.split import USUAL_SHARE, split
from darknetpy.project import journal, layout
from darknetpy.project.change import Change
from darknetpy.project.project import Project

ENOUGH_SCORED = 50  # images. Beyond it validation stays as it is, so that scores compare
GOLDEN = (5**0.5 - 1) / 2


def take_in(project: Project, files: list[str], skip_bad: bool) -> None:
    """The project gets copies of those that it lacks."""
    queue = project.queue
    sides = {entry.image: side for entry, side in project.unfinished().items()}
    sides |= {entry.image: side for side in SPLITS for entry in project.images(side)}
    _warn_of_labels([path for path in files if not is_video(path)])
    videos = {x: str(journal.digest(os.path.realpath(x))) for x in files if is_video(x)}
    new = [path for path in files if videos.get(path) not in queue.videos]
    queue.videos = sorted({*queue.videos, *videos.values()})
    photos = choose_photos(new, list(sides), None, skip_bad, thin=True).photos
    folder = project.folder / layout.IMAGES
    taken = [
        *map(str, folder.glob("*")),
        *(entry.image for entry in project.images()),
        *queue.sides,
    ]
    change = Change(project, "the new photos", during_fit=True)
    with tempfile.TemporaryDirectory(prefix=".photos-", dir=project.folder) as staging:
        copies = list(map(str, save_photos(photos, Path(staging))))
        may_score = project.data.file("difficult") is None
        chosen = _interleaved(_choose_sides(copies, sides, may_score))
        for copy, name in layout.free_names(chosen, map(os.path.basename, taken)).items():
            change.replace(folder / name, Path(copy).replace)
            queue.sides[f"{layout.IMAGES}/{name}"] = chosen[copy]
        change.write(project.folder / layout.QUEUE, queue.text().encode())
        change.commit_in_place()
    progress.say(f"New images to label: {len(chosen):,}. The project holds its own copies.")


def _warn_of_labels(photos: Sequence[str]) -> None:
    for photo in photos:
        beside = (os.path.splitext(photo)[0] + suffix for suffix in (".xml", ".json"))
        if label := next(filter(os.path.isfile, [label_of(photo), *beside]), None):
            progress.warn(
                f"label files such as {label} are not read. To keep them, first make the project "
                "with `darknetpy init`, or take them in with `darknetpy add`."
            )
            return


def _choose_sides(images: list[str], known: dict[str, str], may_score: bool) -> dict[str, str]:
    """Before any is labelled, so that twins stay on one side. A twin of a scored one is dropped."""
    trained = [image for image, side in known.items() if side == TRAIN]
    scored = [image for image, side in known.items() if side != TRAIN]
    no_boxes = np.zeros((0, 5), np.float32)
    examples = [Example(image, (0, 0), no_boxes, no_boxes, None) for image in images]
    share = USUAL_SHARE if may_score and len(scored) < ENOUGH_SCORED else 0
    sides = {x.image: x.part or TRAIN for x in split(examples, share, seed=0)[0]}
    held_out = [image for image, side in sides.items() if side == VALID]
    sides |= dict.fromkeys(compress(held_out, has_twin(held_out, trained)), TRAIN)
    training = [image for image, side in sides.items() if side == TRAIN]
    leaks = set(compress(training, has_twin(training, scored)))
    if leaks:
        progress.say(f"Left out, as twins of images that are scored: {len(leaks):,}.")
    return {image: side for image, side in sides.items() if image not in leaks}


def _interleaved(sides: dict[str, str]) -> dict[str, str]:
    """So that the first few come from all over the source, and from both sides."""
    places: dict[str, float] = {}
    for side in TRAIN, VALID:
        own = [image for image in sides if sides[image] == side]
        spread = sorted(range(len(own)), key=lambda row: row * GOLDEN % 1)
        places |= {own[row]: (rank + 0.5) / len(own) for rank, row in enumerate(spread)}
    return {image: sides[image] for image in sorted(places, key=places.__getitem__)}
