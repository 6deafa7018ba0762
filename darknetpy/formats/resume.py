"""The side file that lets a run go on exactly: a zip of plain arrays and JSON, with no pickle.

It holds its own copy of the weights. Two files could not be replaced in one step, and a run that
was killed between them would be left with weights and momentum from different iterations.
"""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import FileError
from darknetpy.formats.atomic import atomic_file
from darknetpy.formats.versioned import refuse_newer

FORMAT = 3
# Formats 1 and 2 call the fingerprint `recipe`, and key it by the words of their messages.
OLD_KEYS = {
    "the precision": "precision",
    "the kernel path": "kernels",
    "the thread count": "threads",
    "the number of ranks": "ranks",
    "-freeze": "freeze",
    "-iou_thresh": "iou_thresh",
}


@dataclass
class TrainState:
    seed: int
    iteration: int = 0
    average_loss: float | None = None
    scored_at: int = 0  # the iteration of the last mAP
    best_map: float | None = None
    best_checksum: int | None = None  # of the weights that scored it
    # For -patience. Unlike best_map, these never run ahead of `iteration` after a kill.
    peak_map: float | None = None
    stale_scores: int = 0  # since it
    starting_map: float | None = None  # of the weights that -finetune began with
    backbone: int | None = None  # the layers that a backbone file filled at the start
    fingerprint: dict[str, str] = field(default_factory=dict)  # for reporting what has changed
    step: dict[str, float] = field(default_factory=dict)  # what one step leaves to the next

    def is_over(self, max_batches: int, patience: int | None) -> bool:
        """By its length, or by early stopping."""
        is_spent = patience is not None and self.stale_scores >= patience
        return is_spent or self.iteration >= max_batches


@dataclass(frozen=True)
class Checkpoint:
    state: TrainState
    weights: NDArray[np.float32]  # as in a .weights file
    optimiser_state: dict[str, NDArray[np.float32]]


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    header = json.dumps({"format": FORMAT, **asdict(checkpoint.state)}).encode()
    entries: dict[str, Any] = {
        "progress": np.frombuffer(header, np.uint8),
        "weights": checkpoint.weights,
        **checkpoint.optimiser_state,
    }
    with atomic_file(path) as file:
        np.savez(file, **entries)


def read_checkpoint(path: Path) -> Checkpoint:
    """The zip's checksums tell whether the file is whole."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["progress"].tobytes())
            refuse_newer(str(path), header.pop("format"), FORMAT)
            if "recipe" in header:
                header["fingerprint"] = _migrate(header.pop("recipe"))
            names = {"velocities", *arrays} - {"progress", "weights"}
            others = {name: arrays[name] for name in sorted(names)}
            return Checkpoint(TrainState(**header), arrays["weights"], others)
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
    ) as error:
        raise FileError(str(path), f"this side file is damaged ({error}).") from error


def _migrate(recipe: dict[str, str]) -> dict[str, str]:
    return {OLD_KEYS.get(key, key.replace("the cfg's ", "net.")): recipe[key] for key in recipe}
