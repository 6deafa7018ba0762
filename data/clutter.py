"""Generates a harder Darknet project: twelve letters, of any size and colour, on busy backgrounds.

    python data/clutter.py FOLDER [TRAINING_IMAGES VALIDATION_IMAGES]

Its lists are relative to FOLDER, so run darknetpy there.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from shapes import write_project

Image = NDArray[np.uint8]

NAMES = tuple("AEHKMOSTUVXY")  # none mirrors into another
SIDE = 256
SMALLEST, LARGEST = 12, 160  # a letter's size in pixels, drawn evenly on a log scale


def draw_background(random: np.random.Generator) -> Image:
    blotches = random.integers(0, 256, (6, 6, 3), dtype=np.uint8)
    image = np.asarray(cv2.resize(blotches, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC), np.uint8)
    for kind in random.integers(3, size=30):
        start, reach = random.integers(SIDE, size=2), random.integers(-40, 41, size=2)
        colour, thickness = random.integers(0, 256, 3).tolist(), int(random.integers(1, 4))
        if kind == 0:
            cv2.line(image, start.tolist(), (start + 2 * reach).tolist(), colour, thickness)
        elif kind == 1:
            cv2.rectangle(image, start.tolist(), (start + reach).tolist(), colour, cv2.FILLED)
        else:
            cv2.circle(image, start.tolist(), abs(int(reach[0])) // 2, colour, cv2.FILLED)
    return image


def draw_letter(letter: str, random: np.random.Generator) -> NDArray[np.float32]:
    """Its ink from 0 to 1, cut to its bounds."""
    canvas = np.zeros((160, 160), np.uint8)
    cv2.putText(canvas, letter, (40, 120), cv2.FONT_HERSHEY_SIMPLEX, 3, 255, 3)
    canvas = np.asarray(cv2.dilate(canvas, np.ones((int(random.integers(3, 9)),) * 2)), np.uint8)
    turn = cv2.getRotationMatrix2D((80, 80), random.uniform(-15, 15), 1)
    turned = cv2.warpAffine(canvas, turn, (160, 160))
    left, top, width, height = cv2.boundingRect(turned)
    size, stretch = np.exp(random.uniform(np.log([SMALLEST, 0.75]), np.log([LARGEST, 1.33])))
    shape = round(size * stretch), round(size / stretch)
    ink = turned[top : top + height, left : left + width]
    return cv2.resize(ink, shape, interpolation=cv2.INTER_AREA).astype(np.float32) / np.float32(255)


def draw_scene(random: np.random.Generator) -> tuple[Image, list[str]]:
    image, taken, labels = draw_background(random), np.zeros((SIDE, SIDE), bool), []
    for kind in random.integers(len(NAMES), size=random.integers(2, 12)):
        ink = draw_letter(NAMES[kind], random)[..., None]
        height, width, _ = ink.shape
        left, top = random.integers(SIDE - width), random.integers(SIDE - height)
        place = np.s_[top : top + height, left : left + width]
        if taken[place].mean() > 0.1 or taken[place].sum() > SMALLEST**2 / 2:
            continue
        taken[place] = True
        # Far enough from the colour behind it to be seen.
        colour = (image[place].mean(axis=(0, 1)) + random.uniform(80, 176, 3)) % 256
        image[place] = ink * colour + (1 - ink) * image[place]
        box = np.array([left + width / 2, top + height / 2, width, height]) / SIDE
        labels.append(" ".join([str(kind), *(f"{value:.6f}" for value in box)]))
    return image, labels


def generate(folder: Path, training: int = 600, validation: int = 200) -> None:
    write_project(folder, "clutter", NAMES, draw_scene, {"train": training, "valid": validation})


if __name__ == "__main__":
    generate(Path(sys.argv[1]), *map(int, sys.argv[2:]))
