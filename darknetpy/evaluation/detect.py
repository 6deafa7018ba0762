"""From images to the boxes that survive the threshold and NMS."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from darknetpy.errors import FileError
from darknetpy.evaluation import tiles
from darknetpy.evaluation.found import Found, Window
from darknetpy.evaluation.resize import Size, unfit_boxes
from darknetpy.evaluation.views import View, view_of
from darknetpy.formats.image import Image, read_image
from darknetpy.formats.labels import Boxes
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.head import Truths
from darknetpy.ops.nms import Suppression, nms

BATCH_PIXELS = 8 * 416 * 416
LONG_TRAINED = 1 << 40  # images seen, for a head whose loss has a warm-up


class Selection(NamedTuple):
    """Which boxes stay."""

    thresh: float
    nms_thresh: float = 0.45
    by_objectness: bool = False  # as one class, and by plain IoU
    in_pixels: bool = False  # NMS sees boxes in the image's proportions, not in a square's


class _Picture(NamedTuple):
    size: Size
    windows: list[Window]
    views: Iterable[View]


class Detector:
    def __init__(self, network: Network, backend: Backend) -> None:
        graph = network.graph
        self.network, self.net, self.head = network, graph.net, graph.last_head
        self.size = self.net.width, self.net.height
        self.batch = max(1, BATCH_PIXELS // (self.net.width * self.net.height))
        self.run = Pass(backend, *self.size)
        self.tiled = self.net.tile

    def detect(self, image: Image, selection: Selection) -> Found:
        return next(self._detect_pictures([self._prepare(image, None)], selection))

    def detect_many(
        self,
        images: Sequence[str | Image],
        selection: Selection,
        labels: Callable[[int], Boxes] | None = None,
    ) -> Iterator[Found | FileError]:
        """In batches. Threads read the next batch while the network has this one.

        `labels` gives the boxes of the image at a position, and so asks for its loss too.
        """

        def read(position: int) -> _Picture | FileError:
            image = images[position]
            try:
                image = read_image(image, self.net.channels) if isinstance(image, str) else image
            except FileError as error:
                return error
            return self._prepare(image, labels(position) if labels else None)

        count, positions = 1 if self.tiled else self.batch, range(len(images))
        with ThreadPoolExecutor(torch.get_num_threads(), "reader") as pool:
            ahead = pool.map(read, positions[:count])
            for start in range(count, len(images) + count, count):
                batch, ahead = list(ahead), pool.map(read, positions[start : start + count])
                readable = [item for item in batch if not isinstance(item, FileError)]
                found = self._detect_pictures(readable, selection)
                yield from (item if isinstance(item, FileError) else next(found) for item in batch)

    def predictions(self, images: Tensor) -> Tensor:
        """Images x slots x (box, objectness, class scores)."""
        with torch.inference_mode(), self.run.backend.library_settings():
            return decode(self.network, self.network(images, self.run), self.run)

    def _windows(self, size: Size) -> list[Window]:
        return tiles.windows_of(size, self.net) if self.tiled else [Window(0, 0, *size)]

    def _join(self, parts: list[Found], windows: list[Window], size: Size) -> Found:
        return tiles.merge(parts, windows, size) if self.tiled else parts[0]

    def _prepare(self, image: Image, labels: Boxes | None) -> _Picture:
        size = image.shape[1], image.shape[0]
        windows = self._windows(size)
        # A large image's windows would take gigabytes as floats, so each is made when it is due.
        views = (view_of(image, window, labels, self.net) for window in windows)
        return _Picture(size, windows, views if self.tiled else list(views))

    def _detect_pictures(self, pictures: list[_Picture], selection: Selection) -> Iterator[Found]:
        views = chain.from_iterable(picture.views for picture in pictures)
        batches = iter(lambda: list(islice(views, self.batch)), [])
        found = chain.from_iterable(self._detect_batch(batch, selection) for batch in batches)
        for size, windows, _ in pictures:
            parts = list(islice(found, len(windows)))
            yield replace(
                self._join(parts, windows, size),
                size=size,
                highest=max(part.highest for part in parts),
                loss=sum(part.loss for part in parts) / len(parts),
            )

    def _detect_batch(self, views: list[View], selection: Selection) -> list[Found]:
        backend = self.run.backend
        images = torch.from_numpy(np.stack([view.pixels for view in views])).to(backend.device)
        with torch.inference_mode(), backend.library_settings():
            outputs = self.network(images, self.run)
            losses = [self._loss(outputs, i, view.labels) for i, view in enumerate(views)]
            found = self._select(decode(self.network, outputs, self.run), views, selection)
        return [replace(part, loss=loss) for part, loss in zip(found, losses, strict=True)]

    def _loss(self, outputs: list[Tensor], image: int, labels: Boxes | None) -> float:
        """An image at a time, since a batch's IoU loss is a mean that would depend on the batch."""
        if labels is None:
            return 0
        device = self.run.backend.device
        run = replace(self.run, clock=torch.tensor([0, LONG_TRAINED], device=device))
        truths, heads = Truths.of([labels], device), zip(self.network.heads, outputs, strict=True)
        costs = [head.loss(x[image : image + 1], truths, run).cost for head, x in heads]
        return float(torch.stack(costs).mean())

    def _select(self, predictions: Tensor, views: list[View], selection: Selection) -> list[Found]:
        backend = self.run.backend
        table = predictions[..., 4:5] if selection.by_objectness else predictions[..., 5:]
        images, slots, classes = torch.where(table > selection.thresh)
        scores, groups = table[images, slots, classes], images * table.shape[2] + classes
        order = scores.argsort(descending=True, stable=True)
        order = order[groups[order].argsort(stable=True)]
        images, slots, classes, scores = (part[order] for part in (images, slots, classes, scores))

        # NMS comes after the letter box is undone, since DIoU depends on the boxes' proportions.
        boxes = predictions[images, slots, :4].cpu().numpy()
        edges = np.searchsorted(images.cpu().numpy(), range(len(views) + 1))
        spans = [slice(start, stop) for start, stop in pairwise(edges)]
        scales = np.ones_like(boxes)
        for span, view in zip(spans, views, strict=True):
            boxes[span] = unfit_boxes(boxes[span], view.size, self.size, self.net.letter_box)
            scales[span] = np.tile(view.size, 2) if selection.in_pixels else 1
        counts = torch.unique_consecutive(groups[order], return_counts=True)[1]
        starts = torch.cat([counts.new_zeros(1), counts.cumsum(0)]).int()
        beta = None if selection.by_objectness else self.head.nms_beta
        rule = Suppression(selection.nms_thresh, beta is not None, beta or 0)
        compared = torch.from_numpy(boxes * scales).to(backend.device)
        keep = nms(backend, compared, starts, rule).cpu().numpy()

        found = Found(boxes, scores.cpu().numpy(), classes.cpu().numpy())
        highest = zip(*(part.tolist() for part in table.amax(dim=1).max(dim=1)), strict=True)
        return [
            replace(found.only(span.start + np.flatnonzero(keep[span])), highest=best)
            for span, best in zip(spans, highest, strict=True)
        ]


def decode(network: Network, outputs: Sequence[Tensor], run: Pass) -> Tensor:
    """From the heads' inputs to images x slots x (box, objectness, class scores)."""
    shape = len(outputs[0]), -1, 5 + network.graph.last_head.classes
    heads = zip(network.heads, outputs, strict=True)
    return torch.cat([head.decode(x, run).view(shape) for head, x in heads], dim=1)
