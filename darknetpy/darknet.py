"""The functions of AlexeyAB's darknet.py, for programs that begin with `import darknet`.

Write `from darknetpy import darknet` instead. As in Darknet, an image is stretched to the net's
size, and NMS is by plain IoU within each class, whatever the cfg says.
"""

import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from darknetpy.api.detector import Detector
from darknetpy.api.inputs import read_data
from darknetpy.errors import UsageError
from darknetpy.formats.datafile import project_names
from darknetpy.formats.image import Image, read_image
from darknetpy.inference.resize import fit_image

__all__ = [
    *("bbox2points", "class_colors", "copy_image_from_bytes", "detect_image", "draw_boxes"),
    *("free_image", "free_network_ptr", "load_image", "load_network", "make_image"),
    *("network_height", "network_width", "print_detections"),
]

Box = Sequence[float]  # centre x, centre y, width and height, in pixels
Detection = tuple[str, str, Box]  # the class's name, its confidence in per cent, and the box
Colour = tuple[int, int, int]


@dataclass
class IMAGE:
    w: int
    h: int
    c: int
    pixels: Image  # as they were loaded, which may be at another size


@dataclass
class LoadedNetwork:
    detector: Detector | None
    width: int
    height: int


def load_network(
    config_file: str, data_file: str, weights: str, batch_size: int = 1
) -> tuple[LoadedNetwork, list[str], dict[str, Colour]]:
    plain = {"letter_box": 0, "tile": 0, "nms_agnostic": 0, "box_voting": 0}
    cfg, data, trained = map(os.fsdecode, (config_file, data_file, weights))
    detector = Detector(cfg, trained, project_names(read_data(data)), overrides=plain)
    runtime = detector._predictor.runtime
    runtime.nms_beta = None
    return LoadedNetwork(detector, *runtime.size), detector.names, class_colors(detector.names)


def free_network_ptr(network: LoadedNetwork) -> None:
    network.detector = None


def network_width(net: LoadedNetwork) -> int:
    return net.width


def network_height(net: LoadedNetwork) -> int:
    return net.height


def make_image(w: int, h: int, c: int) -> IMAGE:
    return IMAGE(w, h, c, np.zeros((h, w, c), np.uint8))


def copy_image_from_bytes(image: IMAGE, data: bytes) -> None:
    values = np.frombuffer(data, np.uint8)
    if len(values) != image.h * image.w * image.c:
        raise UsageError(
            f"an image of {image.w} x {image.h} x {image.c} cannot take {len(values):,} bytes. "
            "Resize the frame to the size that make_image was given."
        )
    image.pixels = values.reshape(image.h, image.w, image.c).copy()


def load_image(filename: bytes | str, w: int = 0, h: int = 0) -> IMAGE:
    pixels = read_image(os.fsdecode(filename), 3)
    return IMAGE(w, h, 3, pixels) if w and h else IMAGE(pixels.shape[1], len(pixels), 3, pixels)


def free_image(image: IMAGE) -> None:
    """Python frees it when the program lets go of it."""


def detect_image(
    network: LoadedNetwork,
    class_names: Sequence[str],
    image: IMAGE,
    thresh: float = 0.5,
    hier_thresh: float = 0.5,
    nms: float = 0.45,
) -> list[Detection]:
    """Darknet sorts them by the confidence's text, so that "9.5" comes after "80.1"."""
    if network.detector is None:
        raise UsageError("this network has been freed. Load it again.")
    pixels = image.pixels
    size = image.w, image.h
    if size not in (pixels.shape[1::-1], (network.width, network.height)):
        pixels = (255 * fit_image(pixels, size, letter_box=False)).round().astype(np.uint8)
    found = network.detector(pixels, thresh=thresh, nms_thresh=nms or 1)
    edges = found.boxes.reshape(-1, 2, 2) * np.divide(size, found.size)
    boxes = np.hstack([edges.mean(axis=1), edges[:, 1] - edges[:, 0]]).tolist()
    rows = zip(found.classes.tolist(), found.scores.tolist(), boxes, strict=True)
    detections = [
        (class_names[n], str(round(100 * score, 2)), tuple(box)) for n, score, box in rows
    ]
    return sorted(detections, key=lambda detection: detection[1])


def bbox2points(bbox: Box) -> tuple[int, int, int, int]:
    """Left, top, right and bottom."""
    x, y, w, h = bbox
    return round(x - w / 2), round(y - h / 2), round(x + w / 2), round(y + h / 2)


def class_colors(names: Sequence[str]) -> dict[str, Colour]:
    """From the `random` module, which a program may have seeded."""
    levels = (random.randint(0, 255) for _ in range(3 * len(names)))
    return dict(zip(names, zip(levels, levels, levels, strict=True), strict=True))


def draw_boxes(
    detections: Sequence[Detection], image: Image, colors: Mapping[str, Colour]
) -> Image:
    for name, confidence, box in detections:
        points = bbox2points(box)
        caption = f"{name} [{float(confidence):.2f}]"
        above = points[0], points[1] - 5
        cv2.rectangle(image, points[:2], points[2:], colors[name], 1)
        cv2.putText(image, caption, above, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colors[name], 2)
    return image


def print_detections(detections: Sequence[Detection], coordinates: bool = False) -> None:
    """What Darknet calls left_x and top_y here is the box's centre."""
    place = "    (left_x: {:.0f}   top_y:  {:.0f}   width:   {:.0f}   height:  {:.0f})"
    lines = (
        f"{x}: {sure}%{place.format(*box) if coordinates else ''}" for x, sure, box in detections
    )
    print("", "Objects:", *lines, sep="\n")
