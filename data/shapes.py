"""Generates a small Darknet project of circles, squares and triangles.

    python data/shapes.py FOLDER [TRAINING_IMAGES VALIDATION_IMAGES]

Its lists are relative to FOLDER, so run darknetpy there.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

NAMES = ("circle", "square", "triangle")
WIDTH, HEIGHT = 256, 256


def draw_scene(random: np.random.Generator) -> tuple[NDArray[np.uint8], list[str]]:
    blotches = random.integers(0, 110, (5, 5, 3), dtype=np.uint8)
    image = np.asarray(cv2.resize(blotches, (WIDTH, HEIGHT)), np.uint8)
    taken, labels = np.zeros((HEIGHT, WIDTH), bool), []
    for _ in range(random.integers(2, 7)):
        kind, radius = int(random.integers(len(NAMES))), int(random.integers(16, 48))
        x, y = (int(random.integers(radius, side - radius)) for side in (WIDTH, HEIGHT))
        left, right, top, bottom = x - radius, x + radius, y - radius, y + radius
        if taken[top:bottom, left:right].any():
            continue
        taken[top:bottom, left:right] = True
        colour = random.integers(120, 256, 3).tolist()
        if NAMES[kind] == "circle":
            cv2.circle(image, (x, y), radius, colour, cv2.FILLED, cv2.LINE_AA)
        else:
            peak = [(x, top)] if NAMES[kind] == "triangle" else [(left, top), (right, top)]
            corners = np.array([*peak, (right, bottom), (left, bottom)], np.int32)
            cv2.fillPoly(image, [corners], colour, cv2.LINE_AA)
        box = x / WIDTH, y / HEIGHT, 2 * radius / WIDTH, 2 * radius / HEIGHT
        labels.append(" ".join([str(kind), *(f"{value:.6f}" for value in box)]))
    return image, labels


def generate(folder: Path, training: int = 600, validation: int = 100) -> None:
    write_project(folder, "shapes", NAMES, draw_scene, {"train": training, "valid": validation})


def write_project(
    folder: Path,
    title: str,
    names: Sequence[str],
    draw: Callable[[np.random.Generator], tuple[NDArray[np.uint8], list[str]]],
    counts: Mapping[str, int],
) -> None:
    random = np.random.default_rng(0)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    files = {
        f"{title}.names": list(names),
        f"{title}.data": [
            f"classes = {len(names)}",
            *(
                "train = train.txt",
                "valid = valid.txt",
                f"names = {title}.names",
                "backup = backup",
            ),
        ],
    }
    for part, count in counts.items():
        stems = [f"images/{part}_{number:03d}" for number in range(count)]
        files[f"{part}.txt"] = [f"{stem}.jpg" for stem in stems]
        for stem in stems:
            image, files[f"{stem}.txt"] = draw(random)
            cv2.imencode(".jpg", image)[1].tofile(folder / f"{stem}.jpg")
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    generate(Path(sys.argv[1]), *map(int, sys.argv[2:]))
