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

FORMAT = 2


class NewerFormatError(FileError):
    pass


@dataclass
class Progress:
    seed: int
    iteration: int = 0
    average_loss: float | None = None
    scored_at: int = 0  # the iteration of the last mAP
    best_map: float | None = None
    best_checksum: int | None = None  # of the weights that scored it
    # For -patience. Unlike best_map, these never run ahead of `iteration` after a kill.
    peak_map: float | None = None
    stale_scores: int = 0  # since it
    backbone: int | None = None  # the layers that a backbone file filled at the start
    recipe: dict[str, str] = field(default_factory=dict)  # for reporting what has changed
    step: dict[str, float] = field(default_factory=dict)  # what one step leaves to the next


@dataclass(frozen=True)
class State:
    progress: Progress
    weights: NDArray[np.float32]  # as in a .weights file
    arrays: dict[str, NDArray[np.float32]]  # the optimiser's, by name


def write_state(path: Path, state: State) -> None:
    header = json.dumps({"format": FORMAT, **asdict(state.progress)}).encode()
    progress = np.frombuffer(header, np.uint8)
    entries: dict[str, Any] = {"progress": progress, "weights": state.weights, **state.arrays}
    with atomic_file(path) as file:
        np.savez(file, **entries)


def read_state(path: Path) -> State:
    """The zip's checksums tell whether the file is whole."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["progress"].tobytes())
            if header.pop("format") > FORMAT:
                raise NewerFormatError(str(path), "a newer darknetpy wrote this. Upgrade this one.")
            names = {"velocities", *arrays} - {"progress", "weights"}
            others = {name: arrays[name] for name in sorted(names)}
            return State(Progress(**header), arrays["weights"], others)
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
