"""A picture of a run's first images with their boxes, as the network will see them."""

import colorsys
import math
from collections.abc import Sequence

import cv2
import numpy as np

from darknetpy import machine
from darknetpy.dataset.index import Dataset
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.graph.graph import Graph
from darknetpy.loader.batches import Loader
from darknetpy.loader.custom import Augment

COLUMNS, COUNT = 4, 16
LEAST_SIDE, MOST_SIDE = 320, 640  # of a cell; between them an image keeps its own pixels
GAP, LINE = 6, 26  # pixels between cells, and of a line of the legend
FONT, SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.55


def draw_sheet(
    graph: Graph,
    dataset: Dataset,
    names: Sequence[str] | None,
    seed: int = 0,
    augment: Augment | None = None,
) -> Image:
    """RGB. A legend names the classes, since labels would hide small objects."""
    slots = range(min(graph.net.batch, COUNT))
    loader = Loader(graph, dataset, seed, machine.cores(), 0, augment)
    batches = loader.batches(range(1, math.ceil(COUNT / len(slots)) + 1), slots)
    pairs = [pair for batch in batches for pair in zip(batch.images, batch.boxes, strict=True)]
    pairs = pairs[:COUNT]
    first = np.array(pairs[0][0].shape[1::-1])
    width, height = np.maximum(first * first.max().clip(LEAST_SIDE, MOST_SIDE) // first.max(), 1)
    cells = [_cell(image, boxes, width, height) for image, boxes in pairs]
    sheet = np.vstack([np.hstack(cells[i : i + COLUMNS]) for i in range(0, COUNT, COLUMNS)])
    labels = np.unique(np.concatenate([boxes[:, 0] for _, boxes in pairs])).astype(int).tolist()
    titles = {label: names[label] if names else f"class {label}" for label in labels}
    return np.vstack([_legend(titles, sheet.shape[1]), sheet])


def _colour(label: int) -> list[float]:
    return [255 * part for part in colorsys.hsv_to_rgb(label * 0.618 % 1, 1, 1)]


def _cell(image: Image, boxes: Boxes, width: int, height: int) -> Image:
    cell = np.full((height + GAP, width + GAP, 3), 255, np.uint8)
    cell[:height, :width] = cv2.resize(image, (width, height)).reshape(height, width, -1)
    centres, halves = boxes[:, 1:3], boxes[:, 3:] / 2
    corners = np.rint(
        np.hstack([centres - halves, centres + halves]) * ((width - 1, height - 1) * 2)
    )
    for label, (left, top, right, bottom) in zip(boxes[:, 0], corners.astype(int), strict=True):
        for out in (0, 1):  # thickened outwards, so that a small object stays visible
            cv2.rectangle(
                cell, (left - out, top - out), (right + out, bottom + out), _colour(int(label))
            )
    return cell


def _legend(titles: dict[int, str], width: int) -> Image:
    lines, left = [np.full((LINE, width, 3), 255, np.uint8)], GAP
    for label, title in titles.items():
        length = 2 * LINE + cv2.getTextSize(title, FONT, SCALE, 1)[0][0]
        if left + length > width and left > GAP:
            lines, left = [*lines, np.full_like(lines[0], 255)], GAP
        cv2.rectangle(
            lines[-1], (left, 5), (left + LINE - 10, LINE - 5), _colour(label), cv2.FILLED
        )
        cv2.putText(
            lines[-1], title, (left + LINE - 4, LINE - 7), FONT, SCALE, (0, 0, 0), 1, cv2.LINE_AA
        )
        left += length
    return np.vstack(lines)
