"""What a run's result depends on, so that a resumed run can say what has changed."""

import hashlib
import os
from dataclasses import asdict

import torch

from darknetpy.dataset.index import Dataset
from darknetpy.graph.graph import Graph
from darknetpy.ops.backend import Backend

DIGESTS = {
    "layers": "the cfg's layers have changed",
    "train": "the training dataset has changed",
    "valid": "the validation dataset has changed",
}


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def dataset_digest(dataset: Dataset) -> str:
    """By the images' names and sizes, not their folders, so that a project can move."""
    files = (f"{os.path.basename(image)} {os.path.getsize(image)}" for image in dataset.images)
    return _digest(os.fsencode("\n".join(files)), dataset.starts.tobytes(), dataset.boxes.tobytes())


def recipe_of(graph: Graph, dataset: Dataset, backend: Backend) -> dict[str, str]:
    net = asdict(graph.net)
    del net["place"]
    layers = [(layer, layer.inputs, layer.stopbackward) for layer in graph.layers]
    return {
        **{f"the cfg's {key}": str(value) for key, value in (net.pop("schedule") | net).items()},
        "layers": _digest(repr(layers).encode()),
        "train": dataset_digest(dataset),
        "the precision": backend.precision,
        "the kernel path": backend.kernels.name + " with cuDNN" * backend.use_cudnn
        if backend.kernels
        else "torch",
        "the thread count": str(torch.get_num_threads()),
    }


def changes(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [
        DIGESTS.get(key, f"{key} has changed from {before[key]} to {value}")
        for key, value in now.items()
        if before.get(key, value) != value
    ]
