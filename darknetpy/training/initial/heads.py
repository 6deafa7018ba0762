"""Carrying a head's convolution over to other classes and anchors.

That convolution has a filter for each value of each anchor: the box, the objectness, and then the
classes. Each filter stands alone, so they can be picked and reordered.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from darknetpy.graph.heads import NEW_CLASS_LOGIT, GaussianYolo, Head, Yolo
from darknetpy.model.layers import Convolution

# For each class, its number in the other net, or None for a new one.
ClassSources = Sequence[int | None]


def carry_head(
    donor: Convolution, theirs: Head, target: Convolution, ours: Head, sources: ClassSources
) -> None:
    """Each anchor takes the filters of the nearest old one, adjusted to give the same boxes."""
    growth = (_anchors(theirs)[None] / _anchors(ours)[:, None]).log()
    misfits = growth.abs().sum(dim=2) - 1e-6 * torch.eye(*growth.shape[:2])
    nearest = misfits.argmin(dim=1)
    common = list(range(ours.VALUES))
    kept = [ours.VALUES + label for label, source in enumerate(sources) if source is not None]
    taken = [ours.VALUES + source for source in sources if source is not None]
    new = [ours.VALUES + label for label, source in enumerate(sources) if source is None]

    old = donor.state_dict()
    parts = {key: _by_anchor(part, ours) for key, part in target.state_dict().items()}
    for key, part in parts.items():
        part[:, common + kept] = _by_anchor(old[key], theirs)[nearest][:, common + taken]
    gains = parts.get("scales", parts["weights"])
    biases = parts["biases"]
    if kept:  # with none, the classes start as in any fresh head
        gains[:, new] = 0
        biases[:, new] = NEW_CLASS_LOGIT

    step = 2 if isinstance(ours, GaussianYolo) else 1  # whose values each have an uncertainty
    centre = [0, step]
    size = [2 * step, 3 * step]
    biases[:, size] += growth[range(len(nearest)), nearest]
    if isinstance(ours, Yolo) and isinstance(theirs, Yolo) and ours.scale_x_y != theirs.scale_x_y:
        factor = _centre_factor(theirs.scale_x_y, ours.scale_x_y)
        gains[:, centre] *= factor
        biases[:, centre] *= factor


def _anchors(head: Head) -> Tensor:
    return torch.tensor(head.anchors).view(-1, 2)[list(head.mask)]


def _by_anchor(part: Tensor, head: Head) -> Tensor:
    return part.view(len(head.mask), -1, *part.shape[1:])


def _centre_factor(old: float, new: float) -> float:
    """What the logits of x and y must be multiplied by for another scale_x_y, by least squares."""
    offsets = torch.linspace(0.05, 0.4, 8) * min(old, new, 1)  # from a cell's middle
    before, after = ((offsets / scale + 0.5).logit() for scale in (old, new))
    return float(before @ after / (before @ before))
