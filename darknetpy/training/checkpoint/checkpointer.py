"""The owner of the backup folder: its lock, the checkpoints and the best weights.

Other machines may not have the folder, so on every rank but the first its methods do nothing.
"""

import zlib
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknetpy import distributed
from darknetpy.errors import FileError, TrainingError
from darknetpy.formats.resume import Checkpoint, TrainState
from darknetpy.formats.weights import Weights, read_seen, read_weights
from darknetpy.training.checkpoint.folder import BackupFolder
from darknetpy.training.checkpoint.lock import exclusive
from darknetpy.training.checkpoint.writer import SIDE_FILE, BackgroundWriter, Files
from darknetpy.training.initial.weights import Start
from darknetpy.training.logs.console import Console
from darknetpy.training.step.stepper import Stepper
from darknetpy.training.validation import Validator

DIVERGED = (
    "These weights were not saved, and earlier backups are untouched. The likely causes are too "
    "high a learning_rate, too short a burn_in, anchors far from the boxes' sizes, or no max_delta "
    "in the heads. Change one, and add -resume to go on from the last backup."
)


class BestWeights(NamedTuple):
    """The _best file that a run finds in its folder."""

    map: float | None = None
    checksum: int | None = None
    story: str = ""


class Checkpointer:
    def __init__(self, folder: BackupFolder, keep: int | None, console: Console) -> None:
        self.is_active = distributed.is_leader()
        self._folder = folder
        self._writer = BackgroundWriter(folder, keep, console)
        self._unsaved: Files = {}
        self._held = ExitStack()
        if self.is_active:
            folder.create()
            self._held.enter_context(exclusive(folder.lock))
            folder.remove_leftovers()

    def make_room(self, start: Start, history: list[Path]) -> str:
        """Sets aside the files that this run would overwrite, and says where they went."""
        if not self.is_active or start.is_resumed:
            return ""
        folder = self._folder
        saved = folder.saved()
        if start.own_seen is not None:
            later = [
                path
                for name, path in saved.items()
                if name != "best" and read_seen(path) > start.own_seen
            ]
            if not start.is_exact and folder.side_file.is_file():
                later.append(folder.side_file)
            if later:
                return f"Moved the later backups to {folder.set_aside(later, history)}."
        elif saved or folder.side_file.is_file():
            records = folder.side_file, folder.log, folder.tensorboard, *history
            files = [*saved.values(), *filter(Path.exists, records)]
            return f"Moved the earlier run's backups to {folder.set_aside(files)}."
        return ""

    def restore_best(self, state: TrainState, validator: Validator | None) -> BestWeights:
        """The score of the _best file that is really there, from the state or else anew."""
        path = self._folder.weights("best")
        if not self.is_active or validator is None or not path.exists():
            return BestWeights()
        try:
            checksum = _checksum(read_weights(str(path)))
            score = state.best_map
            if score is None or checksum != state.best_checksum:
                score = validator.score_file(path)
        except FileError as error:
            return BestWeights(story=f"{error} It will be replaced.")
        story = f"{path} has a mAP of {score:.2%}, and stays until that is matched."
        return BestWeights(score, checksum, story)

    def begin(self, state: TrainState, stepper: Stepper) -> None:
        """Writes the side file, so that even a run that dies at once resumes with its seed."""
        self.after_step([SIDE_FILE], state, stepper, is_sound=True)
        self._writer.collect(wait=True)

    def keep_best(self, state: TrainState, stepper: Stepper) -> int | None:
        """Takes the present weights for _best, and returns their checksum."""
        if not self.is_active:
            return None
        return _checksum(self._take(["best"], state, stepper))

    def after_step(
        self, due: list[str], state: TrainState, stepper: Stepper, is_sound: bool
    ) -> None:
        if not self.is_active:
            return
        self._writer.collect()
        if due:
            self._take(due, state, stepper)
        # Weights that gave a bad step may be its cause, so they wait for a good one to clear them.
        if self._unsaved and is_sound:
            self._writer.save(self._unsaved)
            self._unsaved = {}

    def finish(self, name: str, state: TrainState, stepper: Stepper) -> None:
        """Saves the run's last weights, and raises if it cannot."""
        if self.is_active:
            self._take([name], state, stepper)
            self._writer.save_at_end(self._unsaved, vital=name)

    def seen_by_best(self, state: TrainState) -> int | None:
        """None unless the weights with the state's best score really are in their file."""
        if not self.is_active or state.best_map is None:
            return None
        try:
            weights = read_weights(str(self._folder.weights("best")))
        except FileError:
            return None
        return weights.seen if _checksum(weights) == state.best_checksum else None

    def close(self) -> None:
        with self._held:
            self._writer.close()

    def _take(self, names: list[str], state: TrainState, stepper: Stepper) -> Weights:
        """Copies the weights, to be saved under these names."""
        weights = stepper.weights(state.iteration)
        if not np.isfinite(weights.values).all():
            raise TrainingError(
                f"the weights are not finite at iteration {state.iteration}. {DIVERGED}"
            )
        self._unsaved |= dict.fromkeys(names, weights)
        if {SIDE_FILE, "last", "final"} & set(names):
            state = replace(state, step=stepper.state())
            self._unsaved[SIDE_FILE] = Checkpoint(state, weights.values, stepper.optimiser_state())
        return weights


def _checksum(weights: Weights) -> int:
    return zlib.crc32(weights.values.data)
