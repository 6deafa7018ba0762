"""A planned sample made into pixels and boxes: one augmented image, a mixup or a mosaic."""

from typing import NamedTuple

import cv2
import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.errors import FileError
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.graph.graph import Graph
from darknetpy.loader import transforms
from darknetpy.loader.cache import Decoded, ImageCache
from darknetpy.loader.plan import Draw, Sample
from darknetpy.loader.transforms import Crop
from darknetpy.loader.windows import Size, is_shown

MOST_BAD_IN_A_ROW = 20


class Augmented(NamedTuple):
    pixels: Image
    boxes: Boxes
    margins: tuple[int, ...]  # the padding at the left, right, top and bottom, in network pixels


class Composer:
    def __init__(self, graph: Graph, dataset: Dataset, images: ImageCache) -> None:
        self.net, self.head = graph.net, graph.last_head
        self.dataset, self.images = dataset, images
        self.problems: dict[str, str] = {}  # by the path of each image that has gone bad

    def render(self, sample: Sample, out: Image) -> Boxes:
        if sample.cut is not None:
            boxes = np.concatenate(
                [
                    self._place(self._augment(draw, sample.size, quarter), quarter, sample.cut, out)
                    for quarter, draw in enumerate(sample.draws)
                ]
            )
        elif len(sample.draws) == 2:
            first, second = (self._augment(draw, sample.size) for draw in sample.draws)
            cv2.addWeighted(first.pixels, 0.5, second.pixels, 0.5, 0, dst=out)
            boxes = np.concatenate([first.boxes, second.boxes])
        else:
            out[:], boxes, _ = self._augment(sample.draws[0], sample.size)
        return boxes

    def _readable(self, image: int) -> tuple[int, Decoded]:
        """This image or, if it has gone bad since the check, the next good one in the list."""
        paths = self.dataset.images
        for step in range(min(MOST_BAD_IN_A_ROW, len(paths))):
            candidate = (image + step) % len(paths)
            try:
                return candidate, self.images.get(paths[candidate])
            except FileError as error:
                failure = error
                self.problems.setdefault(paths[candidate], f"{error} It is skipped.")
        raise FileError(
            self.dataset.path,
            f"{step + 1} images in a row have become unreadable. Is their disk still there? "
            f"Add -resume to go on once it is. ({failure})",
        )

    def _augment(self, draw: Draw, net: Size, quarter: int | None = None) -> Augmented:
        image, (pixels, mean) = self._readable(draw.image)
        size = pixels.shape[1], pixels.shape[0]
        frame = net[::-1] if draw.transpose else net  # the net's size before the image is turned
        boxes = np.random.default_rng(draw.seed).permutation(self.dataset.boxes_of(image))
        if draw.window is None:
            crop = self._image_crop(draw, size, net, quarter)
        else:
            crop = self._window_crop(draw, size)
            boxes = boxes[is_shown(boxes, size, (crop.left, crop.top), crop.size_in(size))]
        boxes = transforms.crop_boxes(boxes, crop, size, draw.flip, frame)
        pixels = transforms.crop_pixels(pixels, mean, crop, draw.flip, frame)
        pixels, boxes = transforms.turn(pixels, boxes, draw)
        transforms.recolour(pixels, draw)
        if draw.blur:
            pixels = transforms.blur(pixels, boxes, draw.blur)
        if draw.noise:
            transforms.add_noise(pixels, draw)

        # Darknet scales margins by the image, not the crop. With any more padding that is far out.
        is_darknets = not (self.net.letter_box or self.net.tile or draw.transpose)
        scale = size if is_darknets else crop.size_in(size)
        margins = [max(-cut, 0) * frame[i // 2] // scale[i // 2] for i, cut in enumerate(crop)]
        across, down = margins[:2], margins[2:]
        across, down = (
            across[::-1] if draw.flip else across,
            down[::-1] if draw.flip_vertical else down,
        )
        return Augmented(pixels, boxes, tuple(down + across if draw.transpose else across + down))

    def _image_crop(self, draw: Draw, size: Size, net: Size, quarter: int | None) -> Crop:
        crop = transforms.choose_crop(draw, size, self.head.jitter, self.head.resize)
        if self.net.letter_box:
            crop = transforms.letter_boxed(crop, size, net[::-1] if draw.transpose else net)
        elif draw.transpose:
            crop = transforms.turned_crop(crop, size, net, draw.shift)
        if quarter is not None and draw.to_corner:
            bottom, right = divmod(quarter, 2)[:: -1 if draw.transpose else 1]
            crop = _to_corner(crop, right != draw.flip, bottom != draw.flip_vertical)
        return crop if crop.is_valid_in(size) else Crop(0, 0, 0, 0)

    def _window_crop(self, draw: Draw, size: Size) -> Crop:
        window = self.net.width, self.net.height
        jitter = transforms.choose_crop(draw, window, self.head.jitter, self.head.resize)
        return transforms.window_crop(draw, size, window, jitter, self.net.tile_overlap)

    def _place(self, tile: Augmented, quarter: int, cut: tuple[int, int], out: Image) -> Boxes:
        """A quarter shows the corner of its tile that touches the cut, less the tile's margins."""
        net = out.shape[1], out.shape[0]
        starts, stops, shifts = [], [], []
        for axis, is_after in enumerate((quarter % 2, quarter // 2)):
            side, middle, (before, after) = net[axis], cut[axis], tile.margins[2 * axis :][:2]
            starts.append(middle if is_after else 0)
            stops.append(side if is_after else middle)
            shifts.append(
                middle - min(before, middle) if is_after else min(middle + after - side, 0)
            )
        (left, top), (right, bottom), (dx, dy) = starts, stops, shifts
        out[top:bottom, left:right] = tile.pixels[top - dy : bottom - dy, left - dx : right - dx]

        scale = np.array(net, np.float32)
        centres, halves = (
            tile.boxes[:, 1:3] + np.array(shifts, np.float32) / scale,
            tile.boxes[:, 3:] / 2,
        )
        low, high = centres - halves, centres + halves
        # Without mosaic_bound, a box may reach a little way into the next quarter.
        if self.net.mosaic_bound:
            low = np.maximum(low, np.array(starts, np.float32) / scale)
            high = np.minimum(high, np.array(stops, np.float32) / scale)
        return transforms.clip_boxes(tile.boxes[:, :1], low, high, net)


def _to_corner(crop: Crop, right: bool, bottom: bool) -> Crop:
    """Slides a crop into one corner of its image."""
    across, down = crop.left + crop.right, crop.top + crop.bottom
    return Crop(*((across, 0) if right else (0, across)), *((down, 0) if bottom else (0, down)))
