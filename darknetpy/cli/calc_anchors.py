"""darknetpy detector calc_anchors"""

from argparse import Namespace
from pathlib import Path

import numpy as np

from darknetpy import limits, progress
from darknetpy.anchors import fit_anchors
from darknetpy.cli.inputs import read_data
from darknetpy.dataset.project import Project
from darknetpy.errors import FileError, UsageError
from darknetpy.formats.atomic import write_atomically


def run(values: Namespace) -> None:
    count, width, height = values.num_of_clusters, values.width, values.height
    if width is None or height is None:
        raise UsageError("give the network's size, as in -width 416 -height 416.")
    data = read_data(values)
    project = Project(data, classes=None)
    dataset = project.training(decode=False)
    project.settle(values.skip_bad)
    sizes = dataset.boxes[:, 3:] * np.array([width, height], np.float32)
    different = len(np.unique(sizes.view(np.int64)))
    if different < count:
        raise FileError(
            dataset.path,
            f"its images have only {different} different box sizes, too few for {count} anchors. "
            "Label more boxes, or lower -num_of_clusters.",
        )
    progress.say(f" num_of_clusters = {count}, width = {width}, height = {height} ")
    progress.say(f" read labels from {len(dataset)} images, with {len(sizes)} boxes")
    anchors = fit_anchors(sizes, count, values.seed or 0)

    counts = np.bincount(
        dataset.boxes[:, 0].astype(int), minlength=min(data.count("classes", 1), limits.CHANNELS)
    )
    counters = f"counters_per_class = {', '.join(map(str, counts))}"
    # A width up to 32 is a grid, for [region], whose anchors are fractions of cells.
    form, least = ("{:3.0f},{:3.0f}", 1) if width > 32 else ("{:2.4f},{:2.4f}", 1e-4)
    text = ", ".join(form.format(*size) for size in anchors.sizes.clip(least))
    progress.say(f"\n{counters}\n\n avg IoU = {100 * anchors.mean_iou:2.2f} % \n")
    progress.say(f"Saving anchors to the file: anchors.txt \nanchors = {text}")
    write_atomically(Path("counters_per_class.txt"), counters.encode())
    write_atomically(Path("anchors.txt"), text.encode())
