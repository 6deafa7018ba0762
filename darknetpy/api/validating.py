"""Darknet's `detector valid` and `detector recall`."""

import os
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, read_data
from darknetpy.api.models import read_model
from darknetpy.dataset.files import project_files
from darknetpy.dataset.index import index_list
from darknetpy.dataset.listing import read_listing
from darknetpy.dataset.problems import Problems
from darknetpy.errors import FileError, Place
from darknetpy.evaluation.recall import recall_lines
from darknetpy.evaluation.submission import voc_paths, write_coco, write_voc
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.outputs import COCO_RESULTS, VOC_RESULTS, prepare_output, prepare_outputs
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.selection import Selection

if TYPE_CHECKING:
    import torch

FORMATS = {"voc": "comp4_det_test_", "coco": "coco_results"}  # with their files' names
FOR_RESULTS = Selection(0.001, nms_thresh=0.6, in_pixels=True)


def write_results(
    data: PathLike,
    cfg: PathLike,
    weights: PathLike,
    *,
    out: str | None = None,
    valid: PathLike | None = None,
    skip_bad: bool = False,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    overrides: Overrides | None = None,
    verbose: bool = False,
) -> None:
    """The validation list's detections, as the files that VOC's or COCO's scorer takes."""
    with progress.quiet(not verbose):
        file = read_data(data)
        model = read_model(cfg, weights, overrides, threads)
        inputs = [os.fspath(cfg), os.fspath(weights), *project_files(file)]
        if valid:
            file.use_valid(os.fspath(valid))
            inputs += project_files(file)
        names, classes = model.naming(file)
        if (kind := file.text("eval", "voc").lower()) not in FORMATS:
            place = file.require("eval", "voc").place
            raise FileError(place, f"eval = {kind} is not supported. Use voc or coco.")
        sources = file.coco_ids(len(names)) if kind == "coco" else []
        images = _images_of(file, skip_bad)
        folder = file.file("results")
        stem = os.path.join(folder.value if folder else "results", out or FORMATS[kind])
        if kind == "coco":
            prepare_output(f"{stem}.json", COCO_RESULTS, inputs)
        else:
            prepare_outputs(voc_paths(names, stem), VOC_RESULTS, inputs)

        with model.running(device, threads, precision, kernels, classes=classes) as predictor:
            results = _detect_all(predictor, images, skip_bad)
        if kind == "coco":
            first, *others = write_coco(results, names, stem, sources)
        else:
            first, *others = write_voc(results, names, stem)
        count = sum(len(found.scores) for _, found in results)
        more = f" and {len(others)} more, a file for each class" * bool(others)
        progress.aside(f"Wrote {count} detections in {len(results)} images to {first}{more}.")


def print_recall(
    data: PathLike,
    cfg: PathLike,
    weights: PathLike,
    *,
    valid: PathLike | None = None,
    skip_bad: bool = False,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    overrides: Overrides | None = None,
    verbose: bool = True,
) -> None:
    """How many labelled boxes have a proposal, of whatever class, after each image."""
    with progress.quiet(not verbose):
        file = read_data(data)
        model = read_model(cfg, weights, overrides, threads)
        if warning := file.classes_warning(model.classes):
            progress.warn(warning)
        if valid:
            file.use_valid(os.fspath(valid))
        problems = Problems()
        truths = index_list(file, "valid", model.classes, problems)
        problems.settle(skip_bad)
        if len(truths.boxes) == 0:
            raise FileError(truths.path, "no usable image here has a box. Check the label files.")
        with model.running(device, threads, precision, kernels) as predictor:
            for line in recall_lines(predictor, truths):
                progress.say(line)


def _images_of(data: DataFile, skip_bad: bool) -> list[str]:
    """A test set has no labels, so only the images are checked."""
    path, listed = read_listing(data, "valid")
    problems = Problems()
    images = []
    for entry in listed:
        if os.path.isfile(entry.image):
            images.append(entry.image)
        else:
            problems.add_missing(entry.image, Place(path, entry.line))
    problems.settle(skip_bad)
    return images


def _detect_all(predictor: Predictor, images: list[str], skip_bad: bool) -> list[tuple[str, Found]]:
    selection = FOR_RESULTS._replace(box_voting=predictor.selection.box_voting)
    results = []
    with progress.bar("detecting", len(images)) as bar:
        for image, found in zip(images, predictor.detect_many(images, selection), strict=True):
            if not isinstance(found, FileError):
                results.append((image, found))
            elif skip_bad:
                progress.warn(f"{found} It is left out, because of -skip_bad.")
            else:
                raise FileError(image, f"{found.args[1]} Replace it, or add -skip_bad.")
            bar.advance()
    return results
