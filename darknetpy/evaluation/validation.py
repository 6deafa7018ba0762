"""Scoring a network on a project's validation list, and Darknet's report of it."""

from collections.abc import Iterator

from darknetpy import progress
from darknetpy.dataset.index import index_list
from darknetpy.errors import FileError
from darknetpy.evaluation.detect import Detections, Detector
from darknetpy.evaluation.precision import Scores, Scoring, score
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import Graph

LOWEST_SCORE = 0.005


class Validation:
    def __init__(self, data: DataFile, graph: Graph) -> None:
        head = graph.last_head
        self.names = data.names(head.classes, head.classes_place)
        entry = data.get("valid")
        if entry is None:
            entry = data.require("train", "train.txt")
            progress.warn(f"{data.path} has no valid list, so mAP is of the training images.")
        self.truths = index_list(entry, head.classes)
        self.difficult = None
        if entry := data.get("difficult"):
            # Its lines stand for label files; Darknet's VOC script makes no such images.
            self.difficult = index_list(entry, head.classes, need_images=False)
            if len(self.difficult) != len(self.truths):
                raise FileError(
                    entry.place,
                    f"{entry.value} has {len(self.difficult)} lines, but {self.truths.path} has "
                    f"{len(self.truths)}. Give it one line for each validation image, in order.",
                )

    def score(self, detector: Detector, scoring: Scoring) -> Scores:
        return score(self._detect(detector), self.truths, self.difficult, len(self.names), scoring)

    def _detect(self, detector: Detector) -> Iterator[Detections]:
        with progress.bar("mAP", len(self.truths)) as bar:
            for detections in detector.detect_files(self.truths.images, LOWEST_SCORE):
                yield detections
                bar.advance()

    def report(self, scores: Scores) -> list[str]:
        """Scripts parse these lines, so they keep Darknet's form to the space."""
        scoring, mean = scores.scoring, scores.mean_average_precision
        method = f"{scoring.points} Recall-points"
        at_thresh = f" for conf_thresh = {scoring.thresh:.2f},"
        return [
            f" detections_count = {scores.detections}, unique_truth_count = {scores.truths}  ",
            *(
                f"class_id = {label}, name = {name}, ap = {own.average_precision:.2%}   \t "
                f"(TP = {own.true_positives}, FP = {own.false_positives}) "
                for label, (name, own) in enumerate(zip(self.names, scores.classes, strict=True))
            ),
            "",
            f"{at_thresh} precision = {scores.precision:.2f}, recall = {scores.recall:.2f}, "
            f"F1-score = {scores.f1:.2f} ",
            f"{at_thresh} TP = {scores.true_positives}, FP = {scores.false_positives}, "
            f"FN = {scores.truths - scores.true_positives}, "
            f"average IoU = {100 * scores.mean_iou:.2f} % ",
            "",
            f" IoU threshold = {100 * scoring.iou_thresh:2.0f} %, "
            f"used {method if scoring.points else 'Area-Under-Curve for each unique Recall'} ",
            f" mean average precision (mAP@{scoring.iou_thresh:.2f}) = {mean:f}, "
            f"or {100 * mean:.2f} % ",
        ]
