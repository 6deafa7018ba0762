"""Darknet's augmentations, against a recording of a loader that used OpenCV for each image."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from augmenting import CASES, QUANTILES, graph_for, statistics, waves

from darknetpy.loader.batches import Loader
from darknetpy.loader.plan import Draws

RECORDING = Path(__file__).with_name("opencv-loader.npz")


def recorded(case):
    with np.load(RECORDING) as file:
        return {key.split("/")[1]: file[key] for key in file if key.startswith(f"{case}/")}


def in_order(boxes):
    return boxes[np.argsort(boxes @ [10, 1, np.e, np.pi, 2**0.5])]


@pytest.mark.parametrize("case", CASES)
def test_the_same_choices_give_the_same_boxes_and_pixels(case, tmp_path, monkeypatch):
    expected = recorded(case)
    choices = {field.name: expected.get(field.name) for field in fields(Draws)}
    draws = Draws(**choices | {"size": (40, 24)})
    loader = Loader(graph_for(case), waves(tmp_path), 0, 1)
    monkeypatch.setattr(loader.planner, "draws", lambda *_: draws)
    (batch,) = loader.batches([1])

    assert list(map(len, batch.boxes)) == expected["counts"].tolist()
    theirs = np.split(expected["boxes"], expected["counts"].cumsum()[:-1])
    for ours, rows in zip(batch.boxes, theirs, strict=True):
        assert in_order(ours) == pytest.approx(in_order(rows), abs=2e-6)
    # OpenCV rounds a hue to 2 degrees, and its shift too. Each moves a channel by up to 255 / 60.
    errors = np.abs(batch.images[: len(expected["pixels"])].astype(int) - expected["pixels"])
    assert errors.max() <= 2 * 255 / 60 + 3 and errors.mean() < 1


@pytest.mark.parametrize("case", ["jitter", "mixup", "turned_mosaic", "windows"])
def test_boxes_and_colours_keep_their_distributions(case, tmp_path):
    expected = recorded(case)
    loader = Loader(graph_for(case, batch=100), waves(tmp_path), 3, 1)
    batches = list(loader.batches(range(1, 41)))
    counts = [len(rows) for batch in batches for rows in batch.boxes]
    error = np.std(counts) * np.sqrt(2 / len(counts))
    assert np.mean(counts) == pytest.approx(expected["boxes_per_image"], abs=3.3 * error)
    # Kolmogorov and Smirnov's bound for two samples of 4,000, at p = 0.001.
    bound = 1.95 * np.sqrt(2 / 4000)
    for values, quantiles in zip(statistics(batches), expected["quantiles"], strict=True):
        assert ((values[:, None] < quantiles - 1e-6).mean(axis=0) < QUANTILES + bound).all()
        assert ((values[:, None] < quantiles + 1e-6).mean(axis=0) > QUANTILES - bound).all()
