"""darknetpy detector valid"""

import os
from argparse import Namespace

from darknetpy import progress
from darknetpy.cli.compute import load_predictor
from darknetpy.cli.inputs import input_files, output_file, read_both
from darknetpy.dataset.listing import read_listing
from darknetpy.dataset.problems import Problems
from darknetpy.errors import FileError, Place
from darknetpy.evaluation.submission import voc_paths, write_coco, write_voc
from darknetpy.formats.outputs import COCO_RESULTS, VOC_RESULTS, prepare_outputs
from darknetpy.inference.selection import Selection

FORMATS = {"voc": "comp4_det_test_", "coco": "coco_results"}  # with their files' names


def run(values: Namespace) -> None:
    data, graph = read_both(values, training=False)
    names = data.names(graph.last_head.classes, graph.last_head.classes_place)
    if (kind := data.text("eval", "voc").lower()) not in FORMATS:
        place = data.require("eval", "voc").place
        raise FileError(place, f"eval = {kind} is not supported. Use voc or coco.")
    sources = data.coco_ids(len(names)) if kind == "coco" else []
    # A test set has no labels, so only the images are checked.
    (path, listed), problems, images = read_listing(data, "valid"), Problems(), []
    for entry in listed:
        if os.path.isfile(entry.image):
            images.append(entry.image)
        else:
            problems.add_missing(entry.image, Place(path, entry.line))
    problems.settle(values.skip_bad)
    named = data.file("results")
    stem = os.path.join(named.value if named else "results", values.out or FORMATS[kind])
    if kind == "coco":
        output_file(values, f"{stem}.json", COCO_RESULTS)
    else:
        prepare_outputs(voc_paths(names, stem), VOC_RESULTS, input_files(values))

    results = []
    selection = Selection(0.001, nms_thresh=0.6, in_pixels=True, box_voting=graph.net.box_voting)
    detections = load_predictor(values, graph).detect_many(images, selection)
    with progress.bar("detecting", len(images)) as bar:
        for image, found in zip(images, detections, strict=True):
            if not isinstance(found, FileError):
                results.append((image, found))
            elif values.skip_bad:
                progress.warn(f"{found} It is left out, because of -skip_bad.")
            else:
                raise FileError(image, f"{found.args[1]} Replace it, or add -skip_bad.")
            bar.advance()
    if kind == "coco":
        first, *others = write_coco(results, names, stem, sources)
    else:
        first, *others = write_voc(results, names, stem)
    count = sum(len(found.scores) for _, found in results)
    more = f" and {len(others)} more, a file for each class" * bool(others)
    progress.aside(f"Wrote {count} detections in {len(results)} images to {first}{more}.")
