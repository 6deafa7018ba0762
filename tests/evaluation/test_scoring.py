"""What `detector map` adds to Darknet's: COCO's figures, the plots, shards and the loss."""

import json
import re
from dataclasses import asdict, astuple
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import make_backend, run_cli
from untrained import ALL_FILES, write_weights

import darknetpy
from darknetpy.api.inputs import read_data, read_graph
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.listing import label_of
from darknetpy.dataset.lists import ImageLists, ValidationSet
from darknetpy.evaluation.coco import CocoTally
from darknetpy.evaluation.mistakes import Review
from darknetpy.evaluation.precision import Scoring, summarise
from darknetpy.evaluation.validation import tally, validate
from darknetpy.formats.image import read_image
from darknetpy.inference.found import Found
from darknetpy.inference.network import make_predictor
from darknetpy.inference.resize import fit_image
from darknetpy.model.parameters import load_network


def by_pycocotools(truths, detections, classes, size):
    """Each image has rows of class, x, y, w, h, which for a detection end in its score."""

    def entries(images):
        for image, rows in enumerate(images):
            for label, x, y, w, h, *score in np.asarray(rows, float):
                box = (np.array([x - w / 2, y - h / 2, w, h]) * np.tile(size, 2)).tolist()
                entry = {"image_id": image, "category_id": int(label), "bbox": box, "iscrowd": 0}
                yield entry | {"area": box[2] * box[3], "score": sum(score)}

    labelled = COCO()
    labelled.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": label} for label in range(classes)],
        "annotations": [entry | {"id": i} for i, entry in enumerate(entries(truths), start=1)],
    }
    labelled.createIndex()
    scorer = COCOeval(labelled, labelled.loadRes(list(entries(detections))), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return [None if figure < 0 else figure for figure in scorer.stats[:6]]


def listed(truths, classes):
    starts = np.cumsum([0, *map(len, truths)])
    dataset = Dataset("list", list(map(str, starts[1:])), np.vstack(truths, dtype="f4"), starts)
    return ValidationSet(dataset, None, ["name"] * classes)


def found_of(rows, size=(1, 1)):
    rows = np.float32(rows).reshape(-1, 6)
    rows = rows[np.lexsort((-rows[:, 5], rows[:, 0]))]
    return Found(rows[:, 1:5], rows[:, 5], rows[:, 0].astype(int), size)


@pytest.mark.parametrize("largest", [0.1, 0.4])
def test_coco_figures_of_crowded_scenes(largest):
    random, size, truths, detections = np.random.default_rng(1), (640, 480), [], []
    for count in 0, 3, 10, 20, 60:  # the last has over 100 detections of a class
        places, sides = (
            random.uniform(0.4, 0.6, (count, 2)),
            random.uniform(0.02, largest, (count, 2)),
        )
        rows = np.hstack([random.integers(2, size=(count, 1)), places, sides]).round(6)
        near = rows.repeat(5, axis=0)
        near[:, 1:] += random.normal(0, 0.1, (len(near), 4)) * np.tile(near[:, 3:], 2)
        near = np.hstack([near, random.random((len(near), 1)).round(2)])  # with ties
        truths.append(rows)
        detections.append(
            np.float32([*near, [2, 0.5, 0.5, 0.1, 0.1, 0.9], [0, 0.1, 0.1, 0.1, 0.1, 1]])
        )
    coco = CocoTally(listed(truths, 3))
    for image, rows in enumerate(detections):
        coco.add(image, found_of(rows, size))
    ours = coco.scores()
    assert astuple(ours)[:6] == pytest.approx(by_pycocotools(truths, detections, 3, size), abs=1e-9)
    assert ours.ap > 0.02 and (ours.ap_large is None) == (largest == 0.1)
    assert ours.ap_by_class[2] is None


def test_coco_figures_on_bccd(shared_copy, monkeypatch, capsys):
    monkeypatch.chdir(shared_copy / "bccd")
    files = "obj.data yolo-fastest-bccd.cfg darknet-trained.weights"
    run_cli(capsys, f"detector map {files} -coco -json scores.json")
    run_cli(capsys, f"detector test {files} valid.txt -thresh 0.005 -out boxes.json")
    frames = json.loads(Path("boxes.json").read_text())
    truths = [np.loadtxt(f"labels/{Path(x['filename']).stem}.txt", ndmin=2) for x in frames]
    detections = [
        [
            (o["class_id"], *o["relative_coordinates"].values(), o["confidence"])
            for o in x["objects"]
        ]
        for x in frames
    ]
    ours = list(json.loads(Path("scores.json").read_text())["coco"].values())[:6]
    assert ours == pytest.approx(by_pycocotools(truths, detections, 3, (640, 480)), abs=1e-4)


def test_each_mistake_has_its_cell():
    box, other, third = [0.2, 0.2, 0.2, 0.2], [0.7, 0.7, 0.2, 0.2], [0.2, 0.7, 0.2, 0.2]
    images = listed([[[0, *box], [0, *other], [1, *third]], [[1, *box]]], 2)
    first = [[0, *box, 0.9], [0, *box, 0.8], [1, *other, 0.7], [1, *third, 0.1]]
    found = enumerate(map(found_of, (first, [[1, *box, 0.9]])))
    review = Review(images, Scoring(), 9)
    for image, each in found:
        review.add(image, each)
    assert review.confusion.tolist() == [[1, 1, 0], [0, 1, 1], [1, 0, 0]]
    assert [verdict.mistakes for verdict in review.worst] == [4]


def test_the_json_and_the_plots(project):
    write_weights()
    project.edit("shapes.names", "circle", r"$\circle$")
    flags = "-iou_thresh .1 -coco -json scores.json -plots new/plots"
    result = project.run(f"detector map {ALL_FILES} {flags}")
    figures = json.loads(Path("scores.json").read_text())
    assert f"at -thresh {figures['best_thresh']}\n" in result.err and "COCO AP75" in result.out
    assert np.trace(figures["confusion"]) == figures["true_positives"] > 0
    assert [cv2.imread(path).std() > 10 for path in Path("new/plots").iterdir()] == [True] * 4

    files = "shapes.data", "tiny.cfg", "tiny.weights"
    best = darknetpy.evaluate(*files, iou_thresh=0.1, thresh=figures["best_thresh"], device="cpu")
    assert asdict(best).keys() == figures.keys() and best.map == figures["map"]
    assert best.f1 == pytest.approx(figures["best_f1"]) and best.f1 >= figures["f1"]
    assert f"{figures['held_out_f1']:.4f}" in result.err
    counted = sum(each["counted"] for each in figures["counts"]["classes"])
    assert counted == figures["true_positives"] + figures["false_positives"]


def detector_and_images(**overrides):
    write_weights()
    data, graph = read_data("shapes.data"), read_graph("tiny.cfg", overrides, training=False)
    detector = make_predictor(load_network(graph, "tiny.weights"), make_backend("torch"))
    detector.runtime.batch = 1
    return detector, ImageLists(data, 3).validation()


@pytest.mark.parametrize("parts", [3, 6])
def test_shards_score_as_the_whole_does(project, parts):
    (detector, images), scoring = detector_and_images(), Scoring(iou_thresh=0.1)
    shards = [tally(detector, images, scoring, bool, (i, parts), True) for i in range(parts)]
    whole = validate(detector, images, scoring, with_loss=True)
    assert summarise(shards, scoring) == whole and whole.mean_average_precision > 0
    assert validate(detector, images, scoring).loss is None


def test_the_validation_loss_follows_the_letter_box(project):
    detector, images = detector_and_images(letter_box=1, width=128)
    pixels = np.stack([fit_image(read_image(x, 3), (128, 64), True) for x in images.truths.images])
    boxes = [images.truths.boxes_of(i) * (1, 0.5, 1, 0.5, 1) + (0, 0.25, 0, 0, 0) for i in range(4)]
    model = darknetpy.load("tiny.cfg", "tiny.weights")
    expected = model.loss(model(torch.from_numpy(pixels).permute(0, 3, 1, 2)), boxes).item()
    loss = validate(detector, images, Scoring(), with_loss=True).loss
    assert loss == pytest.approx(expected, rel=1e-5)


def test_the_mean_over_the_scored_classes(project):
    write_weights()
    for image in Path("valid.txt").read_text().split():
        labels = Path(label_of(image))
        labels.write_text(re.sub(r"(?m)^2 .*\n", "", labels.read_text()))
    result = project.run(f"detector map {ALL_FILES} -iou_thresh .1 -json scores.json")
    figures = json.loads(Path("scores.json").read_text())
    assert figures["scored_map"] == pytest.approx(1.5 * figures["map"]) and figures["map"] > 0
    assert f"{100 * figures['scored_map']:.2f} %" in result.err
    assert "scored classes" not in result.out
