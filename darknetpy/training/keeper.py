"""All that a run leaves in its backup folder. Of several ranks, only the first has a Keeper."""

from dataclasses import replace

import numpy as np

from darknetpy.errors import TrainingError
from darknetpy.formats.resume import Progress, State
from darknetpy.model.parameters import snapshot
from darknetpy.training.backups import STATE, Backups, Files
from darknetpy.training.history import History
from darknetpy.training.launches import counted_batch
from darknetpy.training.scorer import checksum
from darknetpy.training.step import Stepper

DIVERGED = (
    "These weights were not saved, and earlier backups are untouched. The likely causes are too "
    "high a learning_rate, too short a burn_in, anchors far from the boxes' sizes, or no max_delta "
    "in the heads. Change one, and add -resume to go on from the last backup."
)


class Keeper:
    def __init__(self, backups: Backups, history: History, stepper: Stepper) -> None:
        self.backups, self.history, self.stepper = backups, history, stepper
        self._unsaved: Files = {}

    def take(self, names: list[str], done: Progress) -> None:
        """Copies the weights, to be saved under these names."""
        stepper = self.stepper
        weights = snapshot(stepper.network, done.iteration * counted_batch(stepper.net))
        if not np.isfinite(weights.values).all():
            raise TrainingError(
                f"the weights are not finite at iteration {done.iteration}. {DIVERGED}"
            )
        if "best" in names:
            done.best_checksum = checksum(weights)
        self._unsaved |= dict.fromkeys(names, weights)
        if {STATE, "last", "final"} & set(names):
            progress = replace(done, step=stepper.stored())
            self._unsaved[STATE] = State(progress, weights.values, stepper.optimiser.state())

    def save(self, names: list[str], done: Progress, is_sound: bool) -> None:
        self.backups.collect()
        if names:
            self.take(names, done)
        # Weights that gave a bad step may be its cause, so they wait for a good one to clear them.
        if self._unsaved and is_sound:
            self.backups.save(self._unsaved)
            self._unsaved = {}

    def save_at_end(self, name: str, done: Progress) -> None:
        self.take([name], done)
        self.backups.save_at_end(self._unsaved, vital=name)

    def close(self) -> None:
        self.backups.close()
        self.history.close()
