"""Scoring a network on a project's validation list, and Darknet's report of it."""

from collections.abc import Callable, Iterator, Sequence

from darknetpy import progress
from darknetpy.dataset.project import ValidationSet
from darknetpy.errors import FileError
from darknetpy.evaluation.detect import Detections, Detector
from darknetpy.evaluation.precision import Scores, Scoring, score

LOWEST_SCORE = 0.005


def validate(
    detector: Detector,
    images: ValidationSet,
    scoring: Scoring,
    should_stop: Callable[[], bool] = bool,
) -> Scores:
    def detect() -> Iterator[tuple[int, Detections]]:
        with progress.bar("mAP", len(images.truths)) as bar:
            for image, found in enumerate(
                detector.detect_files(images.truths.images, LOWEST_SCORE)
            ):
                if should_stop():
                    return
                if isinstance(found, FileError):
                    progress.warn(f"{found} It is left out of this mAP.")
                else:
                    yield image, found
                bar.advance()

    return score(detect(), images.truths, images.difficult, len(images.names), scoring)


def report(scores: Scores, names: Sequence[str]) -> list[str]:
    """Scripts parse these lines, so they keep Darknet's form to the space."""
    scoring, mean = scores.scoring, scores.mean_average_precision
    method = f"{scoring.points} Recall-points"
    at_thresh = f" for conf_thresh = {scoring.thresh:.2f},"
    return [
        f" detections_count = {scores.detections}, unique_truth_count = {scores.truths}  ",
        *(
            f"class_id = {label}, name = {name}, ap = {own.average_precision:.2%}   \t "
            f"(TP = {own.true_positives}, FP = {own.false_positives}) "
            for label, (name, own) in enumerate(zip(names, scores.classes, strict=True))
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
