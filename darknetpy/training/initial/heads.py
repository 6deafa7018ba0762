"""Carrying the convolution that gives a head its classes over to other classes and anchors.

For each slot it has a filter for each class, after any for the box and the objectness. Each filter
stands alone, so they can be picked, reordered and mixed.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.formats.names import match_classes
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Anchored, Head, Yolo
from darknetpy.model.layers import Convolution

# New classes x old ones: each row sums to 1, or for a class that is new, to 0.
ClassMixture = NDArray[np.float32]


def class_mixture(old_names: Sequence[str], new_names: Sequence[str]) -> ClassMixture:
    """Each class takes after the old one of its name."""
    mixture = np.zeros((len(new_names), len(old_names)), np.float32)
    for label, source in enumerate(match_classes(old_names, new_names)):
        if source is not None:
            mixture[label, source] = 1
    return mixture


def carry_head(
    donor: Convolution, theirs: Head, target: Convolution, ours: Head, mixture: ClassMixture
) -> None:
    """Each anchor takes the filters of the nearest old one, adjusted to give the same boxes."""
    nearest = _nearest_anchors(theirs, ours) if isinstance(ours, Anchored) else torch.tensor([0])
    is_kept = torch.from_numpy(mixture.any(axis=1))
    shares = torch.from_numpy(mixture)[is_kept]
    old = donor.state_dict()
    parts = {key: _by_slot(part, ours) for key, part in target.state_dict().items()}
    for key, part in parts.items():
        rows = _by_slot(old[key], theirs)[nearest]
        part[:, : -ours.classes] = rows[:, : -theirs.classes]
        part[:, -ours.classes :][:, is_kept] = shares @ rows[:, -theirs.classes :]
    gains = parts.get("scales", parts["weights"])
    biases = parts["biases"]
    # If a head with anchors keeps no class, they all start as in any fresh head.
    if is_kept.any() or not isinstance(ours, Anchored):
        gains[:, -ours.classes :][:, ~is_kept] = 0
        biases[:, -ours.classes :][:, ~is_kept] = ours.new_class_logit
    if isinstance(ours, Anchored):
        _keep_boxes(theirs, ours, nearest, gains, biases)


def unlearnt_classes(values: NDArray[np.float32], graph: Graph) -> list[int]:
    """Those whose filters in these weights are zeros, as before a class's first step."""
    head = graph.last_head
    if not (feeders := graph.feeders_of(head)) or feeders[-1].share_index is not None:
        return []
    feeder = feeders[-1]
    count = feeder.weight_count(graph.input_channels(feeder))
    filters = values[: graph.stored_floats(feeder.index + 1)][-count:]
    by_slot = filters.reshape(head.layout.slots, -1, count // feeder.filters)
    return list(np.flatnonzero(~by_slot[:, -head.classes :].any(axis=(0, 2))).tolist())


def _nearest_anchors(theirs: Head, ours: Head) -> Tensor:
    growth = (_anchors(theirs)[None] / _anchors(ours)[:, None]).log()
    return (growth.abs().sum(dim=2) - 1e-6 * torch.eye(*growth.shape[:2])).argmin(dim=1)


def _keep_boxes(theirs: Head, ours: Head, nearest: Tensor, gains: Tensor, biases: Tensor) -> None:
    step = ours.layout.box // 4  # a Gaussian head's values each have an uncertainty
    centre = [0, step]
    size = [2 * step, 3 * step]
    biases[:, size, 0] += (_anchors(theirs)[nearest] / _anchors(ours)).log()
    if isinstance(ours, Yolo) and isinstance(theirs, Yolo) and ours.scale_x_y != theirs.scale_x_y:
        factor = _centre_factor(theirs.scale_x_y, ours.scale_x_y)
        gains[:, centre] *= factor
        biases[:, centre] *= factor


def _anchors(head: Head) -> Tensor:
    return torch.tensor(head.anchors).view(-1, 2)[list(head.mask)]


def _by_slot(part: Tensor, head: Head) -> Tensor:
    """Slots x filters x each filter's values."""
    return part.view(head.layout.slots, len(part) // head.layout.slots, -1)


def _centre_factor(old: float, new: float) -> float:
    """What the logits of x and y must be multiplied by for another scale_x_y, by least squares."""
    offsets = torch.linspace(0.05, 0.4, 8) * min(old, new, 1)  # from a cell's middle
    before, after = ((offsets / scale + 0.5).logit() for scale in (old, new))
    return float(before @ after / (before @ before))
