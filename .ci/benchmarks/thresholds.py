"""How the threshold and NMS that `fit` would store do on images that did not choose them."""

from statistics import fmean

import numpy as np

from darknetpy.dataset.lists import ImageLists
from darknetpy.evaluation.operating_point import choose_operating_point
from darknetpy.evaluation.precision import Scoring, match_all, threshold_curve
from darknetpy.evaluation.shortlist import LEAST_SCORE, Shortlist
from darknetpy.formats.datafile import DataFile, project_names
from darknetpy.graph.graph import load_graph
from darknetpy.inference.network import make_predictor
from darknetpy.inference.selection import Selection
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_weights
from darknetpy.ops.devices import Hardware, choose_backend

HALVINGS = 10


def held_out_f1(folder):
    """A random half of the validation images chooses, and the other half is scored."""
    data = DataFile(str(folder / "obj.data"))
    project = ImageLists(data, len(project_names(data)))
    training = project.training()
    valid = project.validation()
    network = Network(load_graph(str(folder / "model.cfg")), seed=None)
    load_weights(network, str(folder / "model.weights"), backbone_allowed=False)
    predictor = make_predictor(network, choose_backend(Hardware(gpu=-1), training=False))
    candidates = list(predictor.candidates_of(valid.truths.images, Selection(LEAST_SCORE)))

    def shortlist_of(images):
        shortlist = Shortlist(predictor, valid.truths)
        for image in sorted(images.tolist()):
            shortlist.add(image, candidates[image])
        return shortlist

    reached = []
    best = []
    for seed in range(HALVINGS):
        order = np.random.default_rng(seed).permutation(len(candidates))
        choosing, scored = map(shortlist_of, np.array_split(order, 2))
        point = choose_operating_point(choosing, valid, training, Scoring())
        nms = point.selection._replace(thresh=LEAST_SCORE)
        found = scored.detections(nms)
        tally = match_all(found, valid.truths, valid.difficult, len(valid.names), Scoring())
        curve = threshold_curve(tally)
        reached.append(np.interp(point.thresh, curve.thresholds, curve.f1))
        best.append(curve.f1.max())
    return {"held_out_f1": fmean(reached), "best_f1": fmean(best)}
