"""Which weights a run's user should take."""

from darknetpy import distributed
from darknetpy.errors import FileError
from darknetpy.formats.resume import Progress
from darknetpy.formats.weights import read_weights
from darknetpy.graph.net import Net
from darknetpy.training.folder import BackupFolder
from darknetpy.training.launches import counted_batch
from darknetpy.training.report import Report
from darknetpy.training.results import Ending, TrainingResult
from darknetpy.training.scorer import checksum


def conclude(
    folder: BackupFolder, net: Net, done: Progress, is_over: bool, report: Report
) -> TrainingResult:
    """Says the run's closing line. Every rank gets rank 0's result."""
    ended_by: Ending = "max_batches" if done.iteration >= net.schedule.max_batches else "patience"
    ended_by = ended_by if is_over else "on_iteration"
    path, mean = folder.weights("final" if is_over else "last"), None
    which = f"from iteration {done.iteration}"
    if distributed.is_leader() and (seen := _seen_by_best(folder, done)) is not None:
        path, mean = folder.weights("best"), done.best_map
        which = f"the best mAP, {mean:.2%}, at iteration {seen // counted_batch(net)}"
    report.say(f"The weights to use ({which}): {path}")
    result = TrainingResult(path, done.iteration, done.average_loss, mean, ended_by)
    return distributed.broadcast(result)


def _seen_by_best(folder: BackupFolder, done: Progress) -> int | None:
    """None unless the weights with the best score really are in their file."""
    if done.best_map is None:
        return None
    try:
        weights = read_weights(str(folder.weights("best")))
    except FileError:
        return None
    return weights.seen if checksum(weights) == done.best_checksum else None
