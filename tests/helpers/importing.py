"""Fixtures for the tests of `init`."""

import cv2
import numpy as np
import pytest
from exports import Picture
from imported import SIZE
from support import run_cli

from darknetpy.recipe import clustering


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder, random, made = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0), []
    for number in range(10):
        path = folder / f"p{number}.{'png' if number == 1 else 'jpg'}"
        cv2.imwrite(str(path), random.integers(0, 255, (*SIZE[::-1], 3), np.uint8))
        corners = random.integers(0, 50, (3 * (number != 2), 4)) + np.array([0, 0, 70, 70])
        boxes = [(label, *box) for label, box in enumerate(corners.tolist())]
        made.append(Picture(path, SIZE, boxes, "valid" if number > 6 else "train"))
    return made


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(clustering, "STARTS", 2)

    def run(line, status=0):
        result = run_cli(capsys, f"init {line}")
        assert result.status == status, result.err
        return result.err if status else result.out

    return run
