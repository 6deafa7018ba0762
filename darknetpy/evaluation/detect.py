"""From images to the boxes that survive the threshold and NMS."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.errors import FileError
from darknetpy.evaluation.resize import Floats, Size, fit_image, unfit_boxes
from darknetpy.formats.image import Image, read_image
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.nms import Suppression, nms

NMS_THRESH = 0.45
BATCH_PIXELS = 8 * 416 * 416


@dataclass(frozen=True)
class Detections:
    """One image's, by class and then by falling score."""

    boxes: Floats  # x, y, w, h, relative to the image
    scores: Floats
    classes: NDArray[np.int64]


class Detector:
    def __init__(self, network: Network, backend: Backend) -> None:
        graph = network.graph
        self.network, self.net, self.head = network, graph.net, graph.last_head
        self.size = self.net.width, self.net.height
        self.batch = max(1, BATCH_PIXELS // (self.net.width * self.net.height))
        self.run = Pass(backend, *self.size)

    def detect(self, image: Image, thresh: float) -> Detections:
        return self._detect_batch([self._prepare(image)], thresh)[0]

    def detect_files(self, paths: Sequence[str], thresh: float) -> Iterator[Detections | FileError]:
        """In batches. Threads read the next batch while the network has this one."""
        count = self.batch
        with ThreadPoolExecutor(torch.get_num_threads(), "reader") as pool:
            ahead = pool.map(self._read, paths[:count])
            for start in range(count, len(paths) + count, count):
                batch, ahead = list(ahead), pool.map(self._read, paths[start : start + count])
                readable = [item for item in batch if not isinstance(item, FileError)]
                found = iter(self._detect_batch(readable, thresh) if readable else ())
                yield from (item if isinstance(item, FileError) else next(found) for item in batch)

    def _read(self, path: str) -> tuple[Floats, Size] | FileError:
        try:
            return self._prepare(read_image(path, self.net.channels))
        except FileError as error:
            return error

    def _prepare(self, image: Image) -> tuple[Floats, Size]:
        return fit_image(image, self.size, self.net.letter_box), (image.shape[1], image.shape[0])

    def predictions(self, images: Tensor) -> Tensor:
        """Images x slots x (box, objectness, class scores)."""
        with torch.inference_mode(), self.run.backend.library_settings():
            outputs = zip(self.network.heads, self.network(images, self.run), strict=True)
            shape = len(images), -1, 5 + self.head.classes
            return torch.cat([head.decode(x, self.run).view(shape) for head, x in outputs], dim=1)

    def _detect_batch(self, batch: list[tuple[Floats, Size]], thresh: float) -> list[Detections]:
        backend = self.run.backend
        inputs, sizes = zip(*batch, strict=True)
        predictions = self.predictions(torch.from_numpy(np.stack(inputs)).to(backend.device))
        images, slots, classes = torch.where(predictions[..., 5:] > thresh)
        scores, groups = (
            predictions[images, slots, 5 + classes],
            images * self.head.classes + classes,
        )
        order = scores.argsort(descending=True, stable=True)
        order = order[groups[order].argsort(stable=True)]
        images, slots, classes, scores = (part[order] for part in (images, slots, classes, scores))

        # NMS comes after the letter box is undone, since DIoU depends on the boxes' proportions.
        found = predictions[images, slots, :4].cpu().numpy()
        spans = list(pairwise(np.searchsorted(images.cpu().numpy(), range(len(batch) + 1))))
        for (start, stop), size in zip(spans, sizes, strict=True):
            found[start:stop] = unfit_boxes(found[start:stop], size, self.size, self.net.letter_box)
        counts = torch.unique_consecutive(groups[order], return_counts=True)[1]
        starts = torch.cat([counts.new_zeros(1), counts.cumsum(0)]).int()
        beta = self.head.nms_beta
        rule = Suppression(NMS_THRESH, beta is not None, beta or 0)
        keep = nms(backend, torch.from_numpy(found).to(backend.device), starts, rule).cpu().numpy()
        columns = found, scores.cpu().numpy(), classes.cpu().numpy()
        return [
            Detections(*(column[start:stop][keep[start:stop]] for column in columns))
            for start, stop in spans
        ]
