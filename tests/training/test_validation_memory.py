"""Validation's retreat when memory runs out."""

from pathlib import Path

import pytest
import torch

from darknetpy.model.network import Network
from darknetpy.training.step.stepper import Stepper

FLAGS = "-map -seed 1 -kernels torch -precision fp32 -set max_batches=2"


def limit_validation(monkeypatch, fits):
    forward = Network.forward

    def limited(network, images, run, *rest):
        if run.clock is None and not fits(images):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
        return forward(network, images, run, *rest)

    monkeypatch.setattr(Network, "forward", limited)


def test_it_is_repeated_in_smaller_batches_with_the_same_score(project, monkeypatch):
    roomy = project.train(f"{FLAGS} -backup roomy")
    limit_validation(monkeypatch, lambda images: len(images) == 1)
    short = project.train(FLAGS)
    assert short.err.count("validation ran out of memory") == 2
    for figure in r"validation loss = ([\d.]+)", r"detections_count = (\d+)":
        assert short.number(figure) == pytest.approx(roomy.number(figure), rel=1e-5)


def test_a_cuda_graph_gives_up_its_memory_first(project, monkeypatch):
    releases = []
    monkeypatch.setattr(Stepper, "release_graph", lambda self: releases.append(self))
    limit_validation(monkeypatch, lambda images: bool(releases))
    result = project.train(FLAGS)
    assert len(releases) == 1 and "mAP@0.50" in result.out and "memory" not in result.err


def test_where_one_image_does_not_fit_the_run_is_saved(project, monkeypatch):
    limit_validation(monkeypatch, lambda images: False)
    result = project.run(f"detector train shapes.data tiny.cfg -nogpu {FLAGS}")
    assert result.status and "leave out -map, and add -resume" in result.err
    assert Path("backup/tiny_last.weights").exists()
