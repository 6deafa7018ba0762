"""What the heads share: labelled boxes, kernel launches, and reference helpers.

A head has no autograd Function. Darknet's deltas are not the derivative of its cost, so a loss
returns the input's gradient itself, for torch.autograd.backward to take from there.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.native import Kernels
from darknetpy.ops.backend import Backend
from darknetpy.ops.boxes import BoxPair

Parameters = TypeVar("Parameters")


class Truths(NamedTuple):
    """Rows of class, x, y, w, h. Image i owns the rows from starts[i] up to starts[i + 1]."""

    boxes: Tensor
    starts: Tensor

    @staticmethod
    def of(boxes: Sequence[NDArray[np.float32]], device: torch.device) -> "Truths":
        starts = np.cumsum([0, *map(len, boxes)], dtype=np.int32)
        rows = np.concatenate(boxes, dtype=np.float32)
        return Truths(torch.from_numpy(rows).to(device), torch.from_numpy(starts).to(device))


class Loss(NamedTuple):
    gradient: Tensor  # minus Darknet's delta
    cost: Tensor  # not divided by the batch


class Losses(NamedTuple):
    """Of all of a network's heads."""

    gradients: list[Tensor]  # one for each head
    costs: list[Tensor]


class Reference(Protocol):
    """A head's slots in plain PyTorch. Each tensor has a row per slot."""

    boxes: Tensor
    objectness: Tensor
    scores: Tensor

    def loss(self, truths: "Labelled") -> Loss: ...


@dataclass(frozen=True)
class HeadOp(Generic[Parameters]):
    name: str  # has the kernels <name>_decode and <name>_loss
    reference: Callable[[Tensor, Parameters], Reference]

    def decode(self, backend: Backend, x: Tensor, head: Parameters) -> Tensor:
        """Per anchor: x, y, w, h relative to the image, objectness, and that times each class."""
        if backend.kernels is None:
            slots = self.reference(x, head)
            objectness = slots.objectness[:, None]
            return torch.cat([slots.boxes, objectness, objectness * slots.scores], 1).view(x.shape)
        out = backend.kernels.empty(x.shape)
        backend.kernels.call(f"{self.name}_decode", x, head, out)
        return out

    def loss(
        self, backend: Backend, x: Tensor, head: Parameters, truths: Truths, groups: int = 1
    ) -> Loss:
        """The CUDA kernels take several subdivisions as `groups`, and give a cost for each."""
        if backend.kernels is None:
            return self.reference(x, head).loss(Labelled(truths, *x.shape[1:3]))
        return launch_loss(backend.kernels, self.name, x, head, truths, groups)


def launch_loss(
    kernels: Kernels, name: str, x: Tensor, head: object, truths: Truths, groups: int
) -> Loss:
    loss = Loss(kernels.empty(x.shape), kernels.empty((groups,) if groups > 1 else ()))
    kernels.call(f"{name}_loss", x, head, truths, *loss)
    return loss


class Labelled:
    """A mini-batch's boxes on a head's grid, for the references. A slot is an anchor of a cell."""

    def __init__(self, truths: Truths, height: int, width: int) -> None:
        starts = truths.starts.long()
        rows = truths.boxes[int(starts[0]) : int(starts[-1])]
        self.starts = starts - starts[0]
        self.images = torch.repeat_interleave(starts.diff())
        self.labels, self.boxes = rows[:, 0].long(), rows[:, 1:]
        self.grid = rows.new_tensor([width, height])
        self.corners = (self.boxes[:, :2] * self.grid).floor().minimum(self.grid - 1)
        columns, lines = self.corners.long().unbind(1)
        self.cells = (self.images * height + lines) * width + columns

    def best_fits(self, predicted: Tensor) -> tuple[Tensor, Tensor]:
        """For each slot of images x slots x 4, its best IoU with a box, and that box's row."""
        places = torch.arange(len(self.images), device=predicted.device) - self.starts[self.images]
        padded = predicted.new_zeros(len(predicted), int(self.starts.diff().max()) + 1, 4)
        padded[self.images, places] = self.boxes
        # In slices, since the pairs of a crowded batch could take gigabytes.
        slices = torch.split(predicted, max(1, 2**21 // padded[..., 0].numel()), dim=1)
        fits = [BoxPair(part[:, :, None], padded[:, None]).iou().max(dim=2) for part in slices]
        ious, best = (torch.cat(parts, dim=1) for parts in zip(*fits, strict=True))
        return ious.flatten(), (best + self.starts[:-1, None]).flatten()


def cell_corners(x: Tensor) -> Tensor:
    """The column and row of each cell, as height x width x 1 x 2."""
    rows, columns = (torch.arange(size, device=x.device) for size in x.shape[1:3])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)[:, :, None].float()


def turns(slots: Tensor) -> Iterator[Tensor]:
    """Indexes into `slots`: those that are first to their slot, then those that are second, ..."""
    ordered, order = slots.sort(stable=True)
    ranks = torch.arange(len(slots), device=slots.device) - torch.searchsorted(ordered, ordered)
    for rank in range(int(ranks.max()) + 1 if len(slots) else 0):
        yield order[ranks == rank]


def focal_factor(true_scores: Tensor) -> Tensor:
    p = true_scores + 1e-15
    return -0.5 * (1 - p) * (2 * p * p.log() + p - 1)
