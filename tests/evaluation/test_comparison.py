"""The leading score: which images it is of, and setting two models' side by side."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scripted import holdout, scripted
from untrained import ALL_FILES, write_weights

import darknetpy
from darknetpy.dataset.listing import label_of
from darknetpy.evaluation.assessment import assess, beats
from darknetpy.evaluation.comparison import compare_headlines

BOX = [0, 0.5, 0.5, 0.2, 0.2]
NAMES = ["a", "b"]


def finding(folder, images, count=40, **lists):
    """A model that finds the one box in these images."""
    rows = [[[*BOX, 0.9]] if image in images else [] for image in range(count)]
    predictor, truths = scripted(folder, [[BOX]] * count, rows)
    return assess(predictor, holdout(truths, ["a"], **lists))


@pytest.mark.parametrize(("more", "is_clear"), [(1, False), (15, True)])
def test_a_gain_on_one_image_is_luck_and_on_many_is_not(tmp_path, more, is_clear):
    first, second = (finding(tmp_path, range(found)).headline for found in (20, 20 + more))
    mean = compare_headlines(first, second, [[0], [0]]).mean
    assert (mean.first, mean.second, mean.is_clear) == (0.5, (20 + more) / 40, is_clear)
    # The change is the mean of 40 coin flips.
    error = np.sqrt(more / 40 * (1 - more / 40) / 40)
    assert mean.interval[1] == pytest.approx(more / 40 + 1.96 * error, abs=0.02)


def test_a_new_model_must_win_whichever_fold_is_left_out(tmp_path):
    old = finding(tmp_path, range(10, 30))
    assert beats(finding(tmp_path, range(5, 35)), old) and not beats(old, old)
    # It has one box more, but only for the last fold's sake.
    assert not beats(finding(tmp_path, [*range(11, 30), 38, 39]), old)


def test_learning_a_new_class_wins_though_a_rare_class_is_unlucky(tmp_path):
    other = [1, *BOX[1:]]
    labels = [[BOX]] + [[other]] * 39

    def seeing(images):
        rows = [[[*own[0], 0.9]] if image in images else [] for image, own in enumerate(labels)]
        predictor, truths = scripted(tmp_path, labels, rows)
        return assess(predictor, holdout(truths, NAMES))

    old, new = seeing([0]), seeing(range(1, 35))
    assert beats(new, old, unlearnt=[1]) and not beats(new, old)
    assert not beats(seeing([]), old, unlearnt=[1])


@pytest.mark.parametrize(("still_found", "wins"), [(32, True), (16, False)])
def test_a_little_of_a_new_class_does_not_buy_an_old_ones_loss(tmp_path, still_found, wins):
    other = [1, 0.2, 0.2, 0.1, 0.1]

    def seeing(olds, news):
        rows = [[[*BOX, 0.9]] * (x < olds) + [[*other, 0.9]] * (x < news) for x in range(40)]
        predictor, truths = scripted(tmp_path, [[BOX, other]] * 40, rows)
        return assess(predictor, holdout(truths, NAMES))

    assert beats(seeing(still_found, 4), seeing(40, 0), unlearnt=[1]) == wins


def test_the_score_counts_every_box_at_the_models_nms_and_only_classes_with_boxes(tmp_path):
    grid = [[0, x / 13, y / 13, 0.05, 0.05] for x in range(1, 13) for y in range(1, 13)]
    rows = [[*box, 0.8] for box in grid] + [[0, 1 / 13 + 0.022, 1 / 13, 0.05, 0.05, 0.7]]
    rows[1][-1] = 0.6
    predictor, truths = scripted(tmp_path, [grid], [rows])
    assert assess(predictor, holdout(truths, ["a", "b"])).headline.score < 1
    predictor.selection = predictor.selection._replace(nms_thresh=0.3)
    figures = assess(predictor, holdout(truths, ["a", "b"])).figures()
    assert figures["score"] == 1 and figures["map"] < 0.5 and figures["ap50"] < 0.71


def test_twins_of_training_images_do_not_count(tmp_path):
    leaky = finding(tmp_path, range(30), twins=range(20))
    assert (leaky.headline.score, leaky.at_thresh.recall, leaky.figures()["map"]) == (
        0.5,
        0.5,
        0.75,
    )
    assert "20" in leaky.headline.line() and "40" in leaky.headline.line()
    assert "twins" in finding(tmp_path, range(30), twins=range(40)).headline.line()


def test_the_test_list_leads_unless_it_lacks_a_class(tmp_path):
    other = [1, *BOX[1:]]
    predictor, every = scripted(tmp_path, [[other]] * 10 + [[BOX]] * 4, [[[*BOX, 0.9]]] * 13 + [[]])
    rows = np.arange(14)
    test = every.only(rows >= 12)
    result = assess(predictor, holdout(every.only((rows >= 10) & (rows < 12)), NAMES, test=test))
    assert (result.headline.score, result.on_validation.score) == (0.5, 1)
    result = assess(predictor, holdout(every.only(rows < 12), NAMES, test=test))
    assert result.headline is result.on_validation


def test_compare_and_the_report_lead_with_the_same_score(project):
    write_weights()
    training = Path("train.txt").read_text().split()
    copy = shutil.copy(training[-1], Path(training[-1]).with_stem("again"))
    shutil.copy(label_of(training[-1]), label_of(str(copy)))
    Path("train.txt").write_text("\n".join(training[5:]))
    Path("held.txt").write_text("\n".join([*training[:5], str(copy)]))
    Path("shapes.data").write_text(Path("shapes.data").read_text() + "\ntest = held.txt\n")
    project.edit("tiny.cfg", "[net]", "[net]\nnms_thresh=0.3\nbox_voting=2")
    model = "tiny.cfg", "tiny.weights"
    result = darknetpy.compare("shapes.data", model, model, iou_thresh=0.1)
    assert (result.images, Path(result.image_list).name) == (5, "held.txt")
    scored = darknetpy.evaluate("shapes.data", *model, iou_thresh=0.1, report="r.html")
    assert result.mean.first == pytest.approx(scored.score) and scored.score > 0
    assert Path(scored.image_list).name == "valid.txt"
    assert "valid" in project.run(f"compare {ALL_FILES} tiny.weights -split valid").out
    assert "train.txt" in project.run(f"detector map {ALL_FILES} -split train").err


def test_an_exports_classes_are_matched_by_name(project):
    write_weights()
    Path("train.txt").write_text("")  # so that every image counts
    project.run("export tiny.cfg tiny.weights -names shapes.names -out tiny.onnx")
    before = darknetpy.evaluate("shapes.data", "tiny.onnx", iou_thresh=0.1)
    pair = darknetpy.compare(
        "shapes.data", ("tiny.cfg", "tiny.weights"), "tiny.onnx", iou_thresh=0.1
    )
    assert pair.mean.second == pytest.approx(before.scored_map)

    Path("shapes.names").write_text("\n".join(each.name for each in before.classes[::-1]))
    for image in Path("valid.txt").read_text().split():
        labels = Path(label_of(image))
        lines = labels.read_text().splitlines(True)
        labels.write_text("".join(f"{2 - int(line[0])}{line[1:]}" for line in lines))
    after = darknetpy.evaluate("shapes.data", "tiny.onnx", iou_thresh=0.1)
    assert after.classes == before.classes[::-1] and before.map > 0
    again = darknetpy.compare("shapes.data", "tiny.onnx", "tiny.onnx", iou_thresh=0.1)
    assert again.mean.first == pytest.approx(pair.mean.second)
