"""A picture of a run's first images with their boxes, as the network will see them."""

import math
import os
from collections.abc import Sequence

import cv2
import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.drawing.captions import caption, class_captions
from darknetpy.drawing.colours import Colour, colour_of
from darknetpy.drawing.text import lettering, put
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.graph.graph import Graph
from darknetpy.loader.batches import Loader
from darknetpy.loader.custom import Augment
from darknetpy.system import machine

COLUMNS, COUNT = 4, 16
LEAST_SIDE, MOST_SIDE = 320, 640  # of a cell; between them an image keeps its own pixels
GAP, LINE = 6, 18  # pixels between cells, and of a line of text
WHITE = (255, 255, 255)


def draw_sheet(
    graph: Graph,
    dataset: Dataset,
    names: Sequence[str] | None,
    seed: int = 0,
    augment: Augment | None = None,
) -> Image:
    """RGB. A legend names the classes, and under each image stand the files that it is from."""
    slots = range(min(graph.net.batch, COUNT))
    iterations = range(1, math.ceil(COUNT / len(slots)) + 1)
    loader = Loader(graph, dataset, seed, machine.cores(), 0, augment)
    pairs: list[tuple[Image, Boxes]] = []
    for batch in loader.batches(iterations, slots):
        assert isinstance(batch.images, np.ndarray)
        pairs += zip(batch.images, batch.boxes, strict=True)
    pairs = pairs[:COUNT]
    plans = [loader.planner.draws(iteration, slots) for iteration in iterations]
    sources = [of.tolist() for plan in plans for of in np.split(plan.images, plan.starts[1:-1])]

    captions = class_captions(names) if names else None
    labels = np.unique(np.concatenate([boxes[:, 0] for _, boxes in pairs])).astype(int).tolist()
    titles = {label: captions[label] if captions else f"class {label}" for label in labels}
    # By rank among the classes that are here, since the first colours differ the most.
    colours = {label: colour_of(rank) for rank, label in enumerate(labels)}

    first = np.array(pairs[0][0].shape[1::-1])
    width, height = np.maximum(first * first.max().clip(LEAST_SIDE, MOST_SIDE) // first.max(), 1)
    rows = [_legend(titles, colours, COLUMNS * (width + GAP))]
    for start in range(0, COUNT, COLUMNS):
        row = slice(start, start + COLUMNS)
        cells = [_cell(*pair, (width, height), titles, colours) for pair in pairs[row]]
        rows += [np.hstack(cells), _file_names(dataset, sources[row], width)]
    return np.vstack(rows)


def _cell(
    image: Image,
    boxes: Boxes,
    size: tuple[int, int],
    titles: dict[int, str],
    colours: dict[int, Colour],
) -> Image:
    width, height = size
    cell = np.full((height, width + GAP, 3), 255, np.uint8)
    picture = np.ascontiguousarray(cell[:, :width])
    picture[:] = cv2.resize(image, size).reshape(height, width, -1)
    centres, halves = boxes[:, 1:3], boxes[:, 3:] / 2
    corners = np.hstack([centres - halves, centres + halves]) * ((width - 1, height - 1) * 2)
    rows = list(zip(boxes[:, 0].astype(int), np.rint(corners).astype(int).tolist(), strict=True))
    for label, (left, top, right, bottom) in rows:
        for out in (0, 1):  # thickened outwards, so that a small object stays visible
            ends = (left - out, top - out), (right + out, bottom + out)
            cv2.rectangle(picture, *ends, colours[label])
    for label, (left, top, right, _) in rows:
        # No tag is wider than its box, so that tags do not bury a crowd of small objects.
        tags = (lettering(0, text) for text in (titles[label], str(label)))
        tag = next((tag for tag in tags if tag.shape[1] <= right - left), None)
        if tag is not None:
            put(picture, tag, max(left - 1, 0), max(top - len(tag), 0), colours[label])
    cell[:, :width] = picture
    return cell


def _file_names(dataset: Dataset, sources: list[list[int]], width: int) -> Image:
    """For a row of cells. A mosaic's four are in reading order."""
    height = LINE * max(map(len, sources)) + GAP
    strip = np.full((height, COLUMNS * (width + GAP), 3), 255, np.uint8)
    for column, images in enumerate(sources):
        place = strip[:, column * (width + GAP) :][:, :width]
        for line, image in enumerate(images):
            name = os.path.basename(dataset.images[image])
            text = caption(name, f"image {image + 1} of the list", max(width // 8, 9))
            put(place, lettering(LINE - 3, text), 0, line * LINE, WHITE)
    return strip


def _legend(titles: dict[int, str], colours: dict[int, Colour], width: int) -> Image:
    lines = [np.full((LINE + GAP, width, 3), 255, np.uint8)]
    left = 0
    for label, title in titles.items():
        number = [] if title == f"class {label}" else [f"{label}: "]
        entry = lettering(LINE, " ", *number, title, " ")
        if left and left + entry.shape[1] > width:
            lines.append(np.full_like(lines[0], 255))
            left = 0
        put(lines[-1], entry, left, GAP // 2, colours[label])
        left += entry.shape[1] + GAP
    return np.vstack(lines)
