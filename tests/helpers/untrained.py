"""Weights for the tiny cfg that find something in any image, without a training run."""

import torch

import darknetpy

FILES = "tiny.cfg tiny.weights"
ALL_FILES = f"shapes.data {FILES} -nogpu"


def write_weights(cfg="tiny.cfg", path="tiny.weights", channels=3):
    model = darknetpy.load(cfg)
    model(torch.rand(2, channels, 64, 64))  # which sets batch norm's statistics
    model.save(path)
