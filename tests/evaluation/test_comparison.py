"""`compare`, and scoring another split."""

from pathlib import Path

import numpy as np
import pytest
from scripted import scripted
from untrained import ALL_FILES, write_weights

import darknetpy
from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.comparison import Renumbered, compare_rankings, rank_detections

BOX = [0, 0.5, 0.5, 0.2, 0.2]


@pytest.mark.parametrize(("more", "is_clear"), [(1, False), (15, True)])
def test_a_gain_on_one_image_is_luck_and_on_many_is_not(tmp_path, more, is_clear):
    rankings = []
    for found in 20, 20 + more:
        rows = [[[*BOX, 0.9]] if image < found else [] for image in range(40)]
        predictor, truths = scripted(tmp_path, [[BOX]] * 40, rows)
        images = ValidationSet(truths, None, ["a"])
        rankings.append(rank_detections(Renumbered(predictor, ["a"], ["a"]), images, 0.5))
    mean = compare_rankings(*rankings, images).mean
    assert (mean.first, mean.second, mean.is_clear) == (0.5, (20 + more) / 40, is_clear)
    # The change is the mean of 40 coin flips.
    error = np.sqrt(more / 40 * (1 - more / 40) / 40)
    assert mean.interval[1] == pytest.approx(more / 40 + 1.96 * error, abs=0.02)


def test_its_figures_are_those_of_map_on_the_split(project):
    write_weights()
    project.train()
    Path("test.txt").write_text("".join(Path("train.txt").read_text().splitlines(True)[:6]))
    models = ("tiny.cfg", "tiny.weights"), ("tiny.cfg", "backup/tiny_final.weights")
    result = darknetpy.compare("shapes.data", *models, split="test", iou_thresh=0.2)
    scored = darknetpy.evaluate("shapes.data", *models[0], split="test", iou_thresh=0.2)
    assert scored.map > 0 and (scored.images, Path(scored.image_list).name) == (6, "test.txt")
    assert [x.first for x in result.classes] == pytest.approx(
        [x.ap for x in scored.classes], abs=1e-6
    )
    assert "cannot tell them apart" in project.run(f"compare {ALL_FILES} tiny.weights").out
    assert "train.txt" in project.run(f"detector map {ALL_FILES} -split train").err
