"""What a run's result depends on, so that a resumed run can say what has changed."""

import hashlib
import os
from dataclasses import asdict

import torch

from darknetpy import distributed
from darknetpy.dataset.index import Dataset
from darknetpy.errors import TrainingError
from darknetpy.graph.graph import Graph
from darknetpy.ops.backend import Backend

DIGESTS = {
    "layers": "the cfg's layers",
    "train": "the training dataset",
    "valid": "the validation dataset",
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
        "the number of ranks": str(distributed.size()),
    }


def changes(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [
        f"{DIGESTS[key]} {'have' if key == 'layers' else 'has'} changed"
        if key in DIGESTS
        else f"{key} has changed from {before[key]} to {value}"
        for key, value in now.items()
        if before.get(key, value) != value
    ]


def check_ranks(recipe: dict[str, str]) -> None:
    """Machines read their own copies of the files, and must train one and the same run."""
    shared = {k: v for k, v in recipe.items() if k in DIGESTS or k.startswith(("the cfg", "-"))}
    first, *others = distributed.gather(shared)
    for rank, other in enumerate(others, start=1):
        if keys := [key for key in first | other if first.get(key) != other.get(key)]:
            raise TrainingError(
                f"ranks 0 and {rank} differ in {', '.join(DIGESTS.get(key, key) for key in keys)}. "
                "Give every machine the same files and flags."
            )
