"""The owner of the backup folder: its lock, the checkpoints and the best weights.

Other machines may not have the folder, so on every rank but the first its methods do nothing.
"""

import zlib
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from darknetpy.errors import FileError, TrainingError
from darknetpy.formats.resume import Checkpoint, TrainState, write_checkpoint
from darknetpy.formats.weights import Weights, read_seen, read_weights, write_weights
from darknetpy.system import shell
from darknetpy.training import distributed
from darknetpy.training.checkpoint.fallback import Fallback
from darknetpy.training.checkpoint.fingerprint import Fingerprint, scores_hold
from darknetpy.training.checkpoint.folder import BackupFolder
from darknetpy.training.checkpoint.lock import LockedError, RunLock
from darknetpy.training.checkpoint.writer import SIDE_FILE, BackgroundWriter, Files
from darknetpy.training.initial.weights import Start
from darknetpy.training.logs.console import Console
from darknetpy.training.step.stepper import Stepper
from darknetpy.training.validation import Validator


class FolderTakenError(TrainingError):
    pass


class BestWeights(NamedTuple):
    """The _best file that a run finds in its folder."""

    map: float | None = None
    checksum: int | None = None
    story: str = ""


class Checkpointer:
    def __init__(
        self, folder: BackupFolder, keep: int | None, console: Console, needs_tile: bool
    ) -> None:
        self._needs_tile = needs_tile
        self.is_active = distributed.is_leader()
        self._folder = folder
        self._console = console
        self._lock = RunLock(folder.lock)
        self._fallback = Fallback(folder)
        self._writer = BackgroundWriter(folder, self._fallback, keep, console)
        self._unsaved: Files = {}
        self._is_folder_new = self.is_active and not folder.path.exists()
        if self.is_active:
            folder.create()
            self._lock.acquire()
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
            if not start.is_exact:
                later += filter(Path.is_file, (folder.side_file, folder.fallback))
            if later:
                aside = folder.set_aside(later, copied=[*history, *folder.record])
                return f"Moved the later backups to {aside}."
        elif saved or folder.side_file.is_file():
            records = folder.side_file, folder.fallback, folder.log, folder.tensorboard, *history
            files = [*saved.values(), *filter(Path.exists, (*records, *folder.record))]
            return f"Moved the earlier run's backups to {folder.set_aside(files)}."
        return ""

    def restore_best(
        self, state: TrainState, fingerprint: Fingerprint, validator: Validator | None
    ) -> BestWeights:
        """The score of the _best file that is really there: the state's if that holds, or a new."""
        path = self._folder.weights("best")
        if not self.is_active or validator is None or not path.exists():
            return BestWeights()
        try:
            checksum = _checksum(read_weights(str(path)))
            score = state.best_map if scores_hold(state.fingerprint, fingerprint) else None
            if score is None or checksum != state.best_checksum:
                score = validator.score_file(path)
        except FileError as error:
            return BestWeights(story=f"{error} It will be replaced.")
        story = f"{path} has a mAP of {score:.2%}, and stays until that is matched."
        return BestWeights(score, checksum, story)

    def begin(self, state: TrainState, stepper: Stepper) -> None:
        """Writes the side file, so that even a run that dies at once resumes with its seed."""
        if self.is_active:
            self._fallback.adopt(state)
        self.after_step([SIDE_FILE], state, stepper, is_sound=True)
        self._writer.collect(wait=True)

    def has_lost_folder(self) -> bool:
        return self.is_active and not self._lock.is_held()

    def reclaim(self, state: TrainState, stepper: Stepper) -> bool:
        """Makes the folder and its lock again if they were deleted, and says whether they were."""
        if not self.has_lost_folder():
            return False
        self._writer.collect(wait=True)
        try:
            self._folder.create()
            self._lock.acquire()
        except LockedError:
            self._console.log = None  # it is the other run's now
            raise FolderTakenError(
                f"{self._folder.path} was emptied, and another run now writes there. This run is "
                f"saved at iteration {state.iteration}: go on with -resume -backup "
                f"{shell.quote(str(self._save_elsewhere(state, stepper)))}"
            ) from None
        except (FileError, OSError):
            return False  # as on a drive that has gone. Each backup that fails says so
        if not self._folder.side_file.exists():
            self._fallback.newest = None
            self._fallback.discard()
        self._console.warn(
            f"{self._folder.path} was emptied or deleted during the run. It is made again, with a "
            "new backup, but the files that were deleted are lost."
        )
        return True

    def has_best(self) -> bool:
        """Whether _best is in the folder, or on its way there."""
        if not self.is_active or "best" in self._unsaved or self._writer.is_pending("best"):
            return self.is_active
        return self._folder.weights("best").exists()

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
            if name == "final":
                self._fallback.discard()

    def roll_back(self, state: TrainState, good_until: int, counted_batch: int) -> str:
        """After a divergence: leaves a healthy checkpoint as the newest, and says which."""
        if not self.is_active:
            return ""
        self._writer.collect(wait=True, advice="")
        folder = self._folder
        newest = self._fallback.newest
        healthy = None if self._fallback.is_newest_healthy(good_until) else self._fallback.read()
        if healthy is None:
            if newest is None:
                return "Nothing was saved."
            return (
                f"These weights were not saved. The last backup is of iteration {newest.iteration}."
            )
        iteration = healthy.state.iteration
        seen = iteration * counted_batch
        saved = folder.saved()
        if state.best_map:  # weights that found something are sound
            saved.pop("best", None)
        later = [path for path in saved.values() if read_seen(path) > seen]
        aside = folder.set_aside(later, copied=[folder.side_file])
        write_checkpoint(folder.side_file, healthy)
        write_weights(folder.weights("last"), Weights(seen, healthy.weights, self._needs_tile))
        return (
            f"The last healthy backup, of iteration {iteration}, is now {folder.weights('last')}. "
            f"The later ones may be damaged, and were moved to {aside}."
        )

    def seen_by_best(self, state: TrainState) -> int | None:
        """None unless the weights with the state's best score really are in their file."""
        if not self.is_active or state.best_checksum is None:
            return None
        try:
            weights = read_weights(str(self._folder.weights("best")))
        except FileError:
            return None
        return weights.seen if _checksum(weights) == state.best_checksum else None

    def close(self) -> None:
        try:
            self._writer.close()
        finally:
            self._lock.release()
            if self._is_folder_new:
                with suppress(OSError):  # it is empty only if the run never began
                    self._folder.path.rmdir()

    def _save_elsewhere(self, state: TrainState, stepper: Stepper) -> Path:
        spare = BackupFolder(self._folder.set_aside([]), self._folder.stem, self._folder.named_at)
        writer = BackgroundWriter(spare, Fallback(spare), None, self._console)
        self._take(["last"], state, stepper)
        with closing(writer):
            writer.save_at_end(self._unsaved, vital="last")
        return spare.path

    def _take(self, names: list[str], state: TrainState, stepper: Stepper) -> Weights:
        """Copies the weights, to be saved under these names."""
        weights = replace(stepper.weights(state.iteration), needs_tile=self._needs_tile)
        self._unsaved |= dict.fromkeys(names, weights)
        if {SIDE_FILE, "last", "final"} & set(names):
            state = replace(state, step=stepper.state())
            self._unsaved[SIDE_FILE] = Checkpoint(state, weights.values, stepper.optimiser_state())
        return weights


def _checksum(weights: Weights) -> int:
    return zlib.crc32(weights.values.data)
