"""Finding the checkpoint that a run resumes from. Damaged files are passed over, with a warning."""

from pathlib import Path
from typing import NamedTuple

from darknetpy.errors import FileError
from darknetpy.formats.resume import Checkpoint, read_checkpoint
from darknetpy.formats.versioned import NewerFormatError
from darknetpy.formats.weights import Weights, read_seen, read_weights
from darknetpy.graph.weights import Floats, layers_filled
from darknetpy.model.network import Network
from darknetpy.training.checkpoint.folder import BackupFolder


class Backup(NamedTuple):
    path: Path
    iteration: int
    weights: Floats
    checkpoint: Checkpoint | None  # a bare .weights file has none


class BackupReader:
    def __init__(self, network: Network, folder: BackupFolder, warnings: list[str]) -> None:
        self._network = network
        self._net = network.graph.net
        self._folder = folder
        self._warnings = warnings

    def newest(self, savelast: int) -> Backup | None:
        """The newest whole backup, if there is one."""
        path = self._folder.side_file
        checkpoint = self.side_file(path)
        bare = self._newest_weights()
        if checkpoint is None:
            return bare
        layers_filled(self._network.graph, checkpoint.weights, str(path), False)
        state = checkpoint.state
        # After a change of batch, `seen` no longer tells the iteration.
        is_same_batch = state.fingerprint.get("net.batch") == str(self._net.batch)
        # Weights are written before their side file. If they are just ahead, replaying is exact.
        if bare and is_same_batch and bare.iteration > state.iteration + savelast:
            return bare
        return Backup(path, state.iteration, checkpoint.weights, checkpoint)

    def has_final(self, iteration: int) -> bool:
        """Whether _final is whole, and of this iteration or a later one."""
        final = self._whole(self._folder.weights("final"))
        return final is not None and final.seen // self._net.counted_batch >= iteration

    def side_file(self, path: Path) -> Checkpoint | None:
        try:
            return read_checkpoint(path) if path.exists() else None
        except NewerFormatError:
            raise
        except FileError as error:
            self._warnings.append(f"{error} It is passed over.")
            return None

    def _newest_weights(self) -> Backup | None:
        for path in sorted(self._folder.saved().values(), key=read_seen, reverse=True):
            if weights := self._whole(path):
                return Backup(path, weights.seen // self._net.counted_batch, weights.values, None)
        return None

    def _whole(self, path: Path) -> Weights | None:
        if not path.exists():
            return None
        try:
            weights = read_weights(str(path))
            layers_filled(self._network.graph, weights.values, str(path), False)
        except FileError as error:
            self._warnings.append(f"passing over {error}")
            return None
        return weights
