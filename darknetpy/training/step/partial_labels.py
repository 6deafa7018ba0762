"""Keeping an image from teaching that the classes nobody labelled in it are background.

A slot that matches no box is taught an objectness of 0. In such an image it may instead see an
object of an unlabelled class. So its gradient is weighted by the chance that it does not, given
that it has no box: (1 - p) s / (1 - p s), where p is its objectness, and s is the labelled classes'
share of its class scores. Each class still learns its background from its own images.

With joint_score, and in an anchor-free head, each class has its own term in such a slot, and an
unlabelled one's is dropped.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.graph.heads import AnchorFree, Head, HeadLayout, Region, Yolo
from darknetpy.loader.plan import Planner

QUARTERS = 4  # of a mosaic. Any other image has the same row for each
TINY = 1e-30


class PartialLabels:
    def __init__(self, labelled: NDArray[np.bool_], planner: Planner) -> None:
        self._labelled = labelled
        self._planner = planner
        self._table: Tensor | None = None  # it keeps its address, for CUDA graphs

    def table_for(self, iteration: int, slots: Sequence[int]) -> NDArray[np.float32]:
        """For each slot: where its quarters meet, and then the labelled classes of each."""
        draws = self._planner.draws(iteration, slots)
        firsts = draws.starts[:-1]
        own = self._labelled[draws.images]
        quarters = np.logical_and.reduceat(own, firsts)[:, None].repeat(QUARTERS, axis=1)
        quarters[draws.in_mosaic[firsts]] = own[draws.in_mosaic].reshape(-1, *quarters.shape[1:])
        cuts = draws.cuts[:, firsts].T / draws.size
        return np.hstack([cuts, quarters.reshape(len(firsts), -1)]).astype(np.float32)

    def use(self, table: Tensor) -> None:
        if self._table is None:
            self._table = torch.empty_like(table)
        self._table.copy_(table)

    def weigh(self, head: Head, x: Tensor, gradient: Tensor, start: int) -> None:
        """Changes the gradient of `x`, a head's input for this rank's slots from `start` on."""
        layout = head.layout
        shape = *x.shape[:3], layout.slots, -1
        objectness, scores = _activated(head, x.reshape(shape))
        is_unlabelled = 1 - self._labelled_at(start, *x.shape[:3])[:, :, :, None]
        slots = gradient.view(shape)
        if isinstance(head, AnchorFree) or (isinstance(head, Yolo) and head.joint_score):
            _drop_terms(layout, slots, objectness, scores, is_unlabelled)
            return
        share = (scores * is_unlabelled).sum(dim=4) / scores.sum(dim=4).clamp(min=TINY)
        excused = share / (1 - objectness + objectness * share).clamp(min=TINY)
        is_background = (slots[..., layout.first_class :] == 0).all(dim=4)
        push = slots[..., layout.box]
        push.mul_(1 - excused * (is_background & (push > 0)))

    def _labelled_at(self, start: int, images: int, rows: int, columns: int) -> Tensor:
        """Images x rows x columns x classes."""
        assert self._table is not None
        device = self._table.device
        owners = torch.arange(images, device=device)
        # A trial of the memory may have more images than the rank has slots.
        table = self._table[(start + owners) % len(self._table)]
        is_right = (torch.arange(columns, device=device) + 0.5) / columns >= table[:, 0:1]
        is_lower = (torch.arange(rows, device=device) + 0.5) / rows >= table[:, 1:2]
        quarters = 2 * is_lower[:, :, None] + is_right[:, None, :]
        return table[:, 2:].view(images, QUARTERS, -1)[owners[:, None, None], quarters]


def _drop_terms(
    layout: HeadLayout, slots: Tensor, objectness: Tensor, scores: Tensor, is_unlabelled: Tensor
) -> None:
    """A slot without a box has no gradient for its place and size."""
    kept = 1 - is_unlabelled * (slots[..., : layout.box] == 0).all(dim=4, keepdim=True)
    slots[..., layout.first_class :] *= kept
    if layout.has_objectness:
        # What each class adds to the gradient of the objectness, but for a factor that all share.
        pushes = scores / (1 - objectness[..., None] * scores).clamp(min=TINY)
        dropped = (pushes * (1 - kept)).sum(dim=4) / pushes.sum(dim=4).clamp(min=TINY)
        slots[..., layout.box] *= 1 - dropped


def _activated(head: Head, slots: Tensor) -> tuple[Tensor, Tensor]:
    """The objectness, which means nothing in a head without one, and the class scores."""
    values = slots[..., head.layout.first_class - 1 :]
    if isinstance(head, Region) and head.softmax:
        return values[..., 0].sigmoid(), values[..., 1:].softmax(dim=-1)
    # With new_coords the convolution has applied the logistic.
    if not (isinstance(head, Yolo) and head.new_coords):
        values = values.sigmoid()
    return values[..., 0], values[..., 1:]
