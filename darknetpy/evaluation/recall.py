"""Darknet's recall: how many labelled boxes have a proposal near them, of whatever class."""

from collections.abc import Iterator

from darknetpy.dataset.index import Dataset
from darknetpy.evaluation.validation import detect_list
from darknetpy.inference.found import ious
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.selection import Selection

PROPOSALS = Selection(thresh=0.001, nms_thresh=0.4, by_objectness=True)
IOU_THRESH = 0.5


def recall_lines(predictor: Predictor, truths: Dataset) -> Iterator[str]:
    """After each image, the figures so far, in Darknet's form."""
    correct, total, proposals, overlap = 0, 0, 0, 0.0
    for done, (image, found) in enumerate(detect_list(predictor, truths, PROPOSALS)):
        best = ious(truths.boxes_of(image)[:, 1:], found.boxes).max(axis=1, initial=0)
        correct, total = correct + int((best > IOU_THRESH).sum()), total + len(best)
        proposals, overlap = proposals + len(found.boxes), overlap + float(best.sum())
        yield (
            f"{done:5} {correct:5} {total:5}\tRPs/Img: {proposals / (done + 1):.2f}\t"
            f"IOU: {overlap / max(total, 1):.2%}\tRecall:{correct / max(total, 1):.2%}"
        )
