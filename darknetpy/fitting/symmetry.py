"""Which flips and turns a dataset allows, from how a pretrained backbone sees its objects.

Each object is matched with the most similar one in another image. Where objects have a right way
up, turned ones find poorer matches. Where a change makes one class look like another, as a mirror
does to left and right arrows, their matches are of the wrong class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.formats.depth import PixelRange
from darknetpy.formats.image import Image, decode_image, read_bytes
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import materialise

SIDE = 64  # of a crop
MARGIN = 1.2  # a crop's side, over its box's longer one
STRIDE = 16  # of the features
MOST_CROPS, MOST_IMAGES = 400, 120
ENOUGH_PIXELS = 1024  # a larger JPEG is decoded smaller
AT_ONCE = 50
LEAST_OF_A_CLASS = 8  # crops, to say anything of it
CLOSE = 0.75  # of an object's similarity to its own match
CONFUSED = 0.3  # the share of a class that turns into others, beyond what chance explains

Features = NDArray[np.float32]
Change = Callable[[Image], Image]
CHANGES: dict[str, Change] = {
    "flip": lambda crops: crops[:, :, ::-1],
    "flip_vertical": lambda crops: crops[:, ::-1],
    "rotate90": lambda crops: np.rot90(crops, axes=(1, 2)),
}


@dataclass(frozen=True)
class Symmetry:
    familiarity: float  # how well the changed objects match, where the plain ones are at 1
    confused: int | None  # a class that the change hides, or turns into another


def measure_symmetries(
    dataset: Dataset, network: Network, backend: Backend, pixel_range: PixelRange | None
) -> dict[str, Symmetry]:
    """By the key of [net] that makes each change."""
    rows, images = _sample(dataset)
    labels = dataset.boxes[rows, 0].astype(np.int64)
    crops = _crops(dataset, rows, images, pixel_range)
    plain = _features(crops, network, backend)
    centre = plain.mean(axis=0)
    spread = plain.std(axis=0) + 1e-3
    gallery = _unit((plain - centre) / spread)
    is_of_other_image = images[:, None] != images
    counts = np.bincount(labels).clip(1)

    def matches(features: Features) -> tuple[Features, NDArray[np.bool_]]:
        """Each one's similarity to its match, and whether that is of another class."""
        table = np.where(is_of_other_image, _unit((features - centre) / spread) @ gallery.T, 0)
        return table.max(axis=1), labels[table.argmax(axis=1)] != labels

    similarity, is_wrong = matches(plain)
    symmetries = {}
    for key, change in CHANGES.items():
        new_similarity, is_now_wrong = matches(_features(change(crops), network, backend))
        # A poor match only shows that the change gives a new look, which can be learnt.
        is_swapped = is_now_wrong & ~is_wrong & (new_similarity >= CLOSE * similarity)
        losses = np.bincount(labels, is_swapped) / counts - CONFUSED - counts**-0.5 / 2
        excess = np.where(counts >= LEAST_OF_A_CLASS, losses, -1)
        symmetries[key] = Symmetry(
            familiarity=float(new_similarity.mean() / max(similarity.mean(), 1e-6)),
            confused=int(excess.argmax()) if excess.max() > 0 else None,
        )
    return symmetries


def _sample(dataset: Dataset) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Boxes from few images, as evenly spread over the classes as can be, and their images."""
    owners = np.arange(len(dataset)).repeat(np.diff(dataset.starts))
    labels = dataset.boxes[:, 0].astype(np.int64)
    random = np.random.default_rng(0)
    rarest_first = np.argsort(random.random(len(labels)) * np.bincount(labels)[labels])
    images = list(islice(dict.fromkeys(owners[rarest_first].tolist()), MOST_IMAGES))
    rows = np.sort(rarest_first[np.isin(owners[rarest_first], images)][:MOST_CROPS])
    return rows, owners[rows]


def _crops(
    dataset: Dataset,
    rows: NDArray[np.intp],
    images: NDArray[np.intp],
    pixel_range: PixelRange | None,
) -> Image:
    crops = []
    for image in np.unique(images):
        path = dataset.images[image]
        pixels = decode_image(read_bytes(path), path, 3, ENOUGH_PIXELS, pixel_range)
        size = np.array(pixels.shape[1::-1])
        for box in dataset.boxes[rows[images == image]]:
            side = max(round(MARGIN * (box[3:] * size).max()), 1)
            crop = cv2.getRectSubPix(pixels, (side, side), (box[1:3] * size - 0.5).tolist())
            method = cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR
            crops.append(cv2.resize(crop, (SIDE, SIDE), interpolation=method))
    return np.stack(crops)


def _features(crops: Image, network: Network, backend: Backend) -> Features:
    """The backbone's last output at STRIDE, which still says where in the crop each part is."""
    graph = network.graph
    shapes = graph.shapes_at(SIDE, SIDE)
    last = max(x for x in range(graph.backbone_end()) if shapes[x].width >= SIDE // STRIDE)
    run = Pass(backend, SIDE, SIDE)
    parts = []
    with torch.inference_mode(), backend.library_settings():
        for part in torch.from_numpy(crops.copy()).split(AT_ONCE):
            output = next(islice(network.outputs(part.to(backend.device), run), last, None))
            parts.append(materialise(backend, output, torch.float32).flatten(1).cpu())
    return torch.cat(parts).numpy()


def _unit(rows: Features) -> Features:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12))
