"""What a run's result depends on, so that a resumed run can say what has changed."""

import hashlib
import os
from dataclasses import asdict, fields

import torch

from darknetpy.dataset.index import Dataset
from darknetpy.errors import TrainingError
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import Layer
from darknetpy.graph.net import SELECTION_KEYS, Schedule
from darknetpy.ops.backend import Backend
from darknetpy.training import distributed
from darknetpy.training.plan import RunPlan

# The side file stores it. A key of [net] is here as net.batch, for example.
Fingerprint = dict[str, str]

DIGESTS = {
    "layers": "the cfg's layers",
    "train": "the training dataset",
    "valid": "the validation dataset",
    "difficult": "the list of difficult boxes",
}
FLAGS = ("freeze", "finetune", "iou_thresh")
OF_THE_MACHINE = {
    "precision": "the precision",
    "kernels": "the kernel path",
    "threads": "the thread count",
    "ranks": "the number of ranks",
}
# A change in any other key, a future one included, has _best scored again.
_NET_KEYS = [
    *(key.name for key in fields(Schedule)),
    *("batch", "subdivisions", "momentum", "decay", "ema_alpha", "remeasure_bn"),
    *("adam", "adamw", "muon", "b1", "b2", "eps"),
    *("flip", "flip_vertical", "rotate90", "hue", "saturation", "exposure", "mosaic", "mixup"),
    *("window", "window_focus", "zoom", "close_mosaic"),
]
OF_TRAINING_ALONE = {
    "train",
    "freeze",
    "finetune",
    *OF_THE_MACHINE,
    *(f"net.{key}" for key in _NET_KEYS),
}


def fingerprint_of(plan: RunPlan) -> Fingerprint:
    net = asdict(plan.graph.net)
    for key in ("place", "box_voting", *SELECTION_KEYS):
        del net[key]
    schedule = net.pop("schedule")
    if schedule["policy"] != "sgdr":
        del schedule["sgdr_cycle"]  # which follows max_batches, and then has no effect
    fingerprint = {
        **{f"net.{key}": str(value) for key, value in (schedule | net).items()},
        "layers": layers_digest(plan.graph),
        "train": _dataset_digest(plan.dataset),
        "precision": plan.backend.precision,
        "kernels": _kernel_path(plan.backend),
        "threads": str(torch.get_num_threads()),
        "ranks": str(distributed.size()),
        "freeze": str(plan.frozen.layers),
        "finetune": str(plan.options.finetune),
    }
    if plan.validation:
        fingerprint["valid"] = _dataset_digest(plan.validation.truths)
        fingerprint["iou_thresh"] = str(plan.options.iou_thresh)
        if difficult := plan.validation.difficult:
            fingerprint["difficult"] = _digest(
                difficult.starts.tobytes(), difficult.boxes.tobytes()
            )
    return fingerprint


def layers_digest(graph: Graph) -> str:
    """Side files store it. A setting at its default is left out, so a new one needs a default."""

    def text(layer: Layer) -> str:
        values = ((item, getattr(layer, item.name)) for item in fields(layer) if item.compare)
        words = (f"{item.name}={value!r}" for item, value in values if value != item.default)
        return f"({type(layer).__name__}({', '.join(words)}), {layer.inputs}, {layer.stopbackward})"

    return _digest(f"[{', '.join(map(text, graph.layers))}]".encode())


def changes(before: Fingerprint, now: Fingerprint) -> list[str]:
    """A clause for each. A key that `before` lacks was not recorded, and so has not changed."""
    clauses = []
    for key, value in now.items():
        if before.get(key, value) == value:
            continue
        verb = "have" if key == "layers" else "has"
        values = "" if key in DIGESTS else f" from {before[key]} to {value}"
        clauses.append(f"{_describe(key)} {verb} changed{values}")
    return clauses


def scores_hold(before: Fingerprint, now: Fingerprint) -> bool:
    """Whether the same weights are sure to get the same mAP under both."""
    keys = (before.keys() | now.keys()) - OF_TRAINING_ALONE
    return all(before.get(key) == now.get(key) for key in keys)


def check_ranks(fingerprint: Fingerprint) -> None:
    """Machines read their own copies of the files, and must train one and the same run."""
    shared = {key: value for key, value in fingerprint.items() if key not in OF_THE_MACHINE}
    first, *others = distributed.gather(shared)
    for rank, other in enumerate(others, start=1):
        if keys := [key for key in first | other if first.get(key) != other.get(key)]:
            raise TrainingError(
                f"ranks 0 and {rank} differ in {', '.join(map(_describe, keys))}. "
                "Give every machine the same files and flags."
            )


def _describe(key: str) -> str:
    if key in FLAGS:
        return f"-{key}"
    return (DIGESTS | OF_THE_MACHINE).get(key) or f"the cfg's {key.removeprefix('net.')}"


def _kernel_path(backend: Backend) -> str:
    if backend.kernels is None:
        return "torch"
    return f"{backend.kernels.name} with cuDNN" if backend.use_cudnn else backend.kernels.name


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _dataset_digest(dataset: Dataset) -> str:
    """By the images' names and sizes, not their folders, so that a project can move."""
    files = (f"{os.path.basename(image)} {os.path.getsize(image)}" for image in dataset.images)
    tables = (x for x in (dataset.starts, dataset.boxes, dataset.labelled) if x is not None)
    return _digest(os.fsencode("\n".join(files)), *(table.tobytes() for table in tables))
