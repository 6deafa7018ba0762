"""The anchor-free head. csrc/math/anchor_free.h has its loss, and assignment.h its targets."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.ops.backend import Backend
from darknetpy.ops.boxes import ASPECT_SCALE, BoxPair
from darknetpy.ops.head import Losses, Truths, cell_corners

CELL_FLOATS, PICK_FLOATS = 8, 3  # of the kernels' scratch memory
LEAST_TARGET, LEAST_IOU = 0.1, 1e-9
PAIRS = 1 << 21  # of boxes and cells, that the reference compares at once


class AnchorFreeParameters(NamedTuple):
    bins: int
    objectness: bool
    classes: int


class AlignedLoss(NamedTuple):
    head: AnchorFreeParameters
    net_w: int
    net_h: int
    top_k: int
    least_w: float
    least_h: float
    score_power: float
    iou_power: float
    cls_normalizer: float
    iou_normalizer: float
    dfl_normalizer: float


def anchor_free_decode(backend: Backend, x: Tensor, head: AnchorFreeParameters) -> Tensor:
    """As HeadOp.decode. A head without objectness has its best score in that place."""
    shape = *x.shape[:3], 5 + head.classes
    if backend.kernels is not None:
        out = backend.kernels.empty(shape)
        backend.kernels.call("anchor_free_decode", x, head, out)
        return out
    cells = _Cells([x], head)
    scores = cells.log_scores.exp()
    objectness = cells.objectness.sigmoid() if head.objectness else scores.amax(2, keepdim=True)
    return torch.cat([cells.boxes() / cells.grids.repeat(1, 2), objectness, scores], 2).view(shape)


def anchor_free_loss(
    backend: Backend, xs: Sequence[Tensor], rule: AlignedLoss, truths: Truths, groups: int = 1
) -> Losses:
    """Of all scales at once. Only the CUDA kernels take `groups`, and give a cost for each."""
    if kernels := backend.kernels:
        gradients = [kernels.empty(x.shape) for x in xs]
        cost = kernels.empty((groups,) if groups > 1 else ())
        cells = kernels.empty((sum(x.shape[:3].numel() for x in xs), CELL_FLOATS))
        picks = kernels.empty((len(truths.boxes), rule.top_k, PICK_FLOATS))
        scales = tuple(zip(xs, gradients, strict=True))
        kernels.call("anchor_free_loss", scales, rule, truths, cells, picks, cost)
        return Losses(gradients, [cost])
    with torch.inference_mode(False), torch.enable_grad():
        leaves = [x.detach().clone().requires_grad_() for x in xs]
        cost = _cost(_Cells(leaves, rule.head), rule, truths)
        return Losses(list(torch.autograd.grad(cost, leaves)), [cost.detach()])


class _Cells:
    """The cells of all scales in a row: images x cells x values, or cells x values."""

    def __init__(self, xs: Sequence[Tensor], head: AnchorFreeParameters) -> None:
        self.bins = head.bins
        values = torch.cat([x.flatten(1, 2) for x in xs], dim=1)
        widths = [4 * max(head.bins, 1), int(head.objectness), head.classes]
        self.box, self.objectness, self.classes = torch.split(values, widths, dim=2)
        corners = [cell_corners(x).view(-1, 2) for x in xs]
        self.corners = torch.cat(corners)
        self.grids = torch.cat([(own[-1] + 1).expand_as(own) for own in corners])
        self.log_objectness = F.logsigmoid(self.objectness).sum(dim=2, keepdim=True)
        self.log_scores = self.log_objectness + F.logsigmoid(self.classes)

    def log_misses(self) -> Tensor:
        """The logarithm of one minus each score."""
        wrong_class = self.log_objectness + F.logsigmoid(-self.classes)
        if not self.objectness.numel():
            return wrong_class
        return wrong_class.logaddexp(F.logsigmoid(-self.objectness))

    def boxes(self, log_limit: float | None = None) -> Tensor:
        """In cells. A size that is held to the limit still has its gradient."""
        if self.bins:
            chances = self.box.view(*self.box.shape[:2], 4, -1).softmax(dim=3)
            sides = (chances * torch.arange(self.bins, device=chances.device)).sum(dim=3)
            before, after = sides.chunk(2, dim=2)
            return torch.cat([self.corners + 0.5 + (after - before) / 2, before + after], dim=2)
        offsets, logs = self.box.chunk(2, dim=2)
        if log_limit:
            logs = logs + (logs.clamp(-log_limit, log_limit) - logs).detach()
        return torch.cat([self.corners + offsets, logs.exp()], dim=2)


def _cost(cells: _Cells, rule: AlignedLoss, truths: Truths) -> Tensor:
    size = cells.grids.new_tensor([rule.net_w, rule.net_h])
    strides = size / cells.grids
    boxes = cells.boxes(10) * strides.repeat(1, 2) + size.new_tensor([0, 0, 1e-4, 1e-4])
    owners = torch.full(boxes.shape[:2], -1, device=boxes.device)
    targets = boxes.new_zeros(owners.shape)
    for image, (start, stop) in enumerate(pairwise(truths.starts.tolist())):
        if stop > start:
            with torch.no_grad():
                taken, rows, own = _assign(cells, image, boxes, rule, truths.boxes[start:stop])
            owners[image, taken], targets[image, taken] = start + rows, own
    images, places = torch.where(owners >= 0)
    rows, own = truths.boxes[owners[images, places]], targets[images, places]
    labels, wanted = rows[:, 0].long(), rows[:, 1:] * size.repeat(2)

    scores = torch.zeros_like(cells.log_scores).index_put_((images, places, labels), own)
    entropies = -scores * cells.log_scores - (1 - scores) * cells.log_misses()
    misses = rule.iou_normalizer * (1 - _ciou(BoxPair(boxes[images, places], wanted)))
    if cells.bins:
        truth = wanted / strides[places].repeat(1, 2)
        logits = cells.box[images, places].view(-1, 4, cells.bins)
        misses = misses + rule.dfl_normalizer * _dfl(logits, cells.corners[places] + 0.5, truth)
    cost = rule.cls_normalizer * entropies.sum() + (own * misses).sum()
    return cost / (targets.sum() / len(targets)).clamp(min=1)


def _assign(
    cells: _Cells, image: int, boxes: Tensor, rule: AlignedLoss, truths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The cells that learn a box, each one's row of `truths`, and its target."""
    slices = torch.split(truths, max(1, PAIRS // boxes.shape[1]))
    picks = [_pick(cells, image, boxes, rule, part) for part in slices]
    places, alignments, ious = (torch.cat(parts) for parts in zip(*picks, strict=True))
    is_narrow = (truths[:, 3:4] < rule.least_w) | (truths[:, 4:5] < rule.least_h)
    claims = torch.where(alignments > -torch.inf, ious + is_narrow, -1).flatten()
    # Each cell keeps its strongest claim, and of equals the first.
    order = claims.argsort(descending=True, stable=True)
    order = order[places.flatten()[order].argsort(stable=True)]
    is_first = places.flatten()[order].diff(prepend=places.new_tensor([-1])) != 0
    is_won = torch.zeros_like(is_first).index_put_((order,), is_first) & (claims >= 0)
    is_won = is_won.view_as(places)

    best = alignments.where(is_won, -torch.inf).amax(dim=1, keepdim=True)
    largest = ious.where(is_won, 0).amax(dim=1, keepdim=True).clamp(min=LEAST_TARGET)
    return places[is_won], torch.where(is_won)[0], (largest * (alignments - best).exp())[is_won]


def _pick(
    cells: _Cells, image: int, boxes: Tensor, rule: AlignedLoss, truths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For each box, top_k cells with their alignments' logarithms, or -inf, and their IoUs."""
    centres, sides = truths[:, None, 1:3], truths[:, None, 3:]
    reach = sides.maximum(sides.new_tensor([rule.least_w, rule.least_h])) / 2
    low, high = ((centres + step) * cells.grids - 0.5 for step in (-reach, reach))
    is_inside = ((cells.corners >= low) & (cells.corners < high)).all(dim=2)
    wanted = truths[:, None, 1:] * truths.new_tensor([rule.net_w, rule.net_h] * 2)
    ious = BoxPair(boxes[image], wanted).iou().clamp(min=LEAST_IOU)
    log_scores = cells.log_scores[image].T[truths[:, 0].long()]
    alignments = rule.iou_power * ious.log() + rule.score_power * log_scores
    alignments = alignments.where(is_inside, -torch.inf)
    places = alignments.argsort(dim=1, descending=True, stable=True)[:, : rule.top_k]
    return places, alignments.gather(1, places), ious.gather(1, places)


def _ciou(pair: BoxPair) -> Tensor:
    ours, theirs = (box[:, 2].atan2(box[:, 3]) for box in (pair.a, pair.b))
    aspect = ASPECT_SCALE * (ours - theirs).square()
    alpha = aspect / (1 - pair.iou() + aspect + 1e-6)
    return pair.diou(1) - alpha.detach() * aspect


def _dfl(logits: Tensor, centres: Tensor, boxes: Tensor) -> Tensor:
    """Each true distance is shared between the two bins round it. Lengths are in cells."""
    offsets, halves = boxes[:, :2] - centres, boxes[:, 2:] / 2
    bins = torch.arange(logits.shape[2], device=logits.device)
    distances = torch.cat([halves - offsets, halves + offsets], dim=1).clamp(0, len(bins) - 1)
    shares = (1 - (distances[..., None] - bins).abs()).clamp(min=0)
    return -(shares * logits.log_softmax(dim=2)).sum(dim=2).mean(dim=1)
