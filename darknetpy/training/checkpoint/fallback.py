"""An older checkpoint that has proved healthy, for a run that diverges to roll back to.

A blow-up takes some iterations to show, and a checkpoint may be written in the meantime. So the
side file is kept under a second name before it is replaced, if it has proved itself by then.
"""

import os
import shutil
from contextlib import suppress

from darknetpy.errors import FileError
from darknetpy.formats.resume import Checkpoint, TrainState, read_checkpoint
from darknetpy.training.checkpoint.folder import BackupFolder

PROBATION = 10  # good iterations after a checkpoint
MOST_RISE = 3  # of its average loss, over that of the fallback


class Fallback:
    def __init__(self, folder: BackupFolder) -> None:
        self._folder = folder
        self._kept: TrainState | None = None
        self.newest: TrainState | None = None  # in the side file, once this run has written it

    def adopt(self, state: TrainState) -> None:
        """Takes over the fallback of the run that this one goes on with, and drops any other."""
        checkpoint = self.read()
        kept = checkpoint.state if checkpoint else None
        if kept and kept.seed == state.seed and kept.iteration <= state.iteration:
            self._kept = kept
        else:
            self.discard()

    def is_newest_healthy(self, good_until: int) -> bool:
        """Whether the side file is the one to trust, in a run that was good to that iteration."""
        if self.newest is None:
            return False
        if self._kept is None or self._kept.iteration == self.newest.iteration:
            return True
        before = self._kept.average_loss
        now = self.newest.average_loss
        has_risen = before is not None and now is not None and now > MOST_RISE * before
        return good_until - self.newest.iteration >= PROBATION and not has_risen

    def before_replacing(self, iteration: int) -> None:
        """The side file is about to give way to that of this iteration."""
        if not self.is_newest_healthy(iteration):
            return
        self.discard()
        with suppress(OSError):  # a disk with no room for it is no reason to lose the checkpoint
            try:
                os.link(self._folder.side_file, self._folder.fallback)
            except OSError:  # this mount has no hard links
                shutil.copyfile(self._folder.side_file, self._folder.fallback)
            self._kept = self.newest

    def read(self) -> Checkpoint | None:
        with suppress(FileError):
            return read_checkpoint(self._folder.fallback)
        return None

    def discard(self) -> None:
        self._kept = None
        with suppress(OSError):
            self._folder.fallback.unlink()
