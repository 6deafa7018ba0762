"""A scripted labeller, who starts from bare photos in `review` and knows the true boxes.

It waits for each fit, whereas a person would label a few more images with the former model.
"""

from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.planting import label_files, read_boxes
from darknetpy.api.reviewing import open_model, prepare_project
from darknetpy.editor.annotations import Annotation, NamedBox, read_annotation, save_annotation
from darknetpy.editor.catalogue import Catalogue
from darknetpy.editor.learning import next_fit_at
from darknetpy.editor.proposals import Proposer
from darknetpy.inference.found import ious
from darknetpy.project.project import Project

GOOD = 0.7  # the IoU from which a proposal is left as it is
WORTH_MOVING = 0.3  # and under which it is deleted


def label_all(truth, folder, pretrained, fit):
    """Labels the training images of the project `truth`. `fit` takes a share of all the time.

    Returns each kind of action, as a share of the draws that labelling from nothing takes.
    """
    source = Project(truth)
    names = source.names
    truths = {path.stem: read_boxes(path) for path in label_files(truth)}
    photos = [entry.image for entry in source.images("train")]
    catalogue = Catalogue(prepare_project(photos, folder, names, skip_bad=False))
    proposer = Proposer(open_model, pretrained)
    keys = list(catalogue.entries())
    fits = [next_fit_at(0)]
    while next_fit_at(fits[-1]) < len(keys):
        fits.append(next_fit_at(fits[-1]))
    actions = Counter()
    drawn = 0
    for done, key in enumerate(keys, 1):
        with catalogue.editing(key) as (project, entry):
            true = truths[Path(entry.image).stem]
            true = [NamedBox(names[int(label)], tuple(box)) for label, *box in true.tolist()]
            boxes = corrected(proposer.propose(project, entry.image), true, actions)
            version = read_annotation(project, entry).version()
            save_annotation(project, entry, Annotation(boxes, [], True), version, is_checked=True)
        drawn += len(true)
        if done in fits:
            score = fit(1 / len(fits)).score
            print(f"{done} images: {actions.total()} actions for {drawn} boxes; mAP {score:.3f}")
    kinds = "draws", "moves", "deletions", "changes of class"
    return {"all actions": actions.total() / drawn} | {x: actions[x] / drawn for x in kinds}


def corrected(proposals, true, actions):
    """The image's boxes once the labeller has done. What that took is added to `actions`."""
    overlaps = ious(*(np.reshape([x.box for x in each], (-1, 4)) for each in (true, proposals)))
    overlaps[overlaps < WORTH_MOVING] = 0
    pairs = [x for x in zip(*linear_sum_assignment(-overlaps), strict=True) if overlaps[x]]
    boxes = list(true)
    for row, column in pairs:
        actions["changes of class"] += proposals[column].name != true[row].name
        if overlaps[row, column] < GOOD:
            actions["moves"] += 1
        else:
            boxes[row] = NamedBox(true[row].name, proposals[column].box)
    actions["draws"] += len(true) - len(pairs)
    actions["deletions"] += len(proposals) - len(pairs)
    return boxes
