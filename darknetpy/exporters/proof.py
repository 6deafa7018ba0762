"""Running an export against our own net, before anyone relies on it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from darknetpy.evaluation.latency import scene
from darknetpy.formats.image import Image
from darknetpy.inference.found import Found, ious
from darknetpy.inference.network import NetworkRuntime
from darknetpy.inference.resize import Floats, fit_planes
from darknetpy.inference.voting import voted
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend

Runner = Callable[[Floats], Sequence[Floats]]  # as Session.run

BEST_SLOTS = 50  # whose boxes are compared: the others' mean nothing, and may be infinite
VOTED_SHARE = 0.9  # of voted boxes must agree, since rounding can add a voter or take one away


class Tolerance(NamedTuple):
    """Of a score, and of a box as a share of the input, or of itself if it is larger."""

    most: float
    share: float = 1  # of the values, which must keep to it


FP32 = Tolerance(2e-3)
FP16 = Tolerance(0.1)
INT8 = Tolerance(0.15, share=0.75)  # only a sanity check, since its mAP is measured


def runner(network: Network, backend: Backend) -> Runner:
    """Our own net, with an export's input and outputs."""
    runtime = NetworkRuntime(network, backend)

    def run(planes: Floats) -> Sequence[Floats]:
        pixels = torch.from_numpy(planes).permute(0, 2, 3, 1).contiguous()
        predictions = runtime.predictions(pixels).numpy()
        return predictions[..., :4], predictions[..., 5:]

    return run


def difference(
    export: Runner, network: Network, backend: Backend, images: Sequence[Image], share: float
) -> float:
    """On these images, or on a generated one. `share` of the values differ by no more."""
    net, original = network.graph.net, runner(network, backend)
    errors = []
    for image in images or [scene(net.channels, (net.width, net.height))]:
        planes = fit_planes(image, (net.width, net.height), net.letter_box)[None]
        boxes, scores = (output[0] for output in original(planes))
        theirs = [output[0] for output in export(planes)]
        if len(theirs) > 1:
            errors.append(_of_slots(boxes, scores, *theirs))
        else:
            errors.append(_of_detections(boxes, scores, theirs[0], net.box_voting))
    return float(
        np.quantile(np.nan_to_num(np.concatenate(errors), nan=np.inf), share, method="higher")
    )


def _of_slots(boxes: Floats, scores: Floats, their_boxes: Floats, their_scores: Floats) -> Floats:
    if (their_boxes.shape, their_scores.shape) != (boxes.shape, scores.shape):
        return np.full(1, np.inf, np.float32)
    best = np.argsort(-np.maximum(scores, their_scores).max(axis=1))[:BEST_SLOTS]
    of_scores = np.abs(scores - their_scores)[best].max(axis=1)
    return np.asarray(
        np.maximum(of_scores, _box_errors(boxes[best], their_boxes[best])), np.float32
    )


def _of_detections(boxes: Floats, scores: Floats, rows: Floats, quorum: int) -> Floats:
    """Each of the best that the model's NMS kept must be one of ours, our very best included."""
    of_rows, of_scores_alone = [], []
    best = rows[rows[:, 4] > 0][:BEST_SLOTS]
    least = float(np.partition(scores, -len(rows), axis=None)[-len(rows)])  # that enters NMS
    a_vote = scores / quorum if quorum > 1 else np.zeros_like(scores)  # is worth at most this
    for label in np.unique(best[:, 5]).astype(int):
        own = _voted(boxes, scores[:, label], least, quorum)
        for row in best[best[:, 5] == label]:
            of_scores = np.abs(own.scores - row[4])
            of_rows.append(np.maximum(of_scores, _box_errors(own.boxes, row[:4])).min())
            is_near = _is_near(own.boxes, row[:4])
            of_scores_alone.append((of_scores - a_vote[:, label])[is_near].clip(0).min())
    errors = np.array(of_rows, np.float32)
    if quorum:
        excused = errors.argsort()[round(VOTED_SHARE * len(errors)) :]
        errors[excused] = np.array(of_scores_alone)[excused]
    slot, label = np.unravel_index(scores.argmax(), scores.shape)
    own = _voted(boxes, scores[:, label], least, quorum)
    # With a quorum, the box with the best score of its own may no longer be the first.
    is_there = (rows[:, 4] > 0) & _is_near(rows[:, :4], own.boxes[slot])
    tops = rows[is_there] if quorum > 1 else rows[:1]
    of_top = np.abs(tops[:, 4] - own.scores[slot]).min(initial=np.inf) - a_vote[slot, label]
    return np.append(errors, np.float32(max(of_top, 0)))


def _voted(boxes: Floats, scores: Floats, least: float, quorum: int) -> Found:
    """Each slot's box and score for one class, when only scores of `least` or more take part."""
    everyone = Found(boxes.copy(), scores.copy(), np.zeros(len(scores), np.int64))
    if quorum:
        slots = np.flatnonzero(scores >= least)
        found = voted(everyone.only(slots), everyone.only(slots), quorum)
        everyone.boxes[slots], everyone.scores[slots] = found.boxes, found.scores
    return everyone


def _is_near(boxes: Floats, box: Floats) -> NDArray[np.bool_]:
    """Those that overlap `box`, and the closest in any case."""
    errors = _box_errors(boxes, box)
    return np.asarray((ious(box[None], boxes)[0] > 0) | (errors == errors.min()))


def _box_errors(ours: Floats, theirs: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        errors = np.where(ours == theirs, 0, np.abs(ours - theirs) / np.maximum(np.abs(ours), 1))
    return np.asarray(np.nan_to_num(errors, nan=np.inf).max(axis=1), np.float32)
