"""Where a run starts: from nothing, from given weights, or where an earlier run left off."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from darknetpy.errors import FileError
from darknetpy.formats.resume import NewerFormatError, State, read_state
from darknetpy.formats.weights import Weights, read_seen, read_weights
from darknetpy.model.network import Network
from darknetpy.model.parameters import fill_weights, layers_filled
from darknetpy.training.folder import BackupFolder
from darknetpy.training.step import counted_batch

NO_MOMENTUM = " There is no side file for these weights, so momentum starts from zero."


@dataclass
class Start:
    iteration: int = 0
    state: State | None = None
    continues: bool = False  # the run whose backups are in the folder
    is_finished: bool = False
    story: str = "Starting from random weights."
    warnings: list[str] = field(default_factory=list)


class Starter:
    """Each way of starting leaves its weights in the network."""

    def __init__(self, network: Network, folder: BackupFolder, savelast: int) -> None:
        self.network, self.folder, self.savelast = network, folder, savelast
        self.batch, self.last = (
            counted_batch(network.graph.net),
            network.graph.net.schedule.max_batches,
        )
        self.warnings: list[str] = []

    def resume(self) -> Start | None:
        """From the newest whole backup, if there is one."""
        state, bare = self._state(self.folder.state), self._newest_weights()
        if state:
            layers_filled(self.network, state.weights, str(self.folder.state), False)
        # Weights are written before their side file. If they are just ahead, replaying is exact.
        if bare and (state is None or self._is_far_ahead(bare[1], state)):
            path, weights = bare
            fill_weights(self.network, weights.values, str(path), False)
            done = weights.seen // self.batch
            start = Start(
                done, None, True, story=f"Resuming at iteration {done} from {path}." + NO_MOMENTUM
            )
        elif state:
            fill_weights(self.network, state.weights, str(self.folder.state), False)
            done = state.progress.iteration
            start = Start(
                done, state, True, story=f"Resuming at iteration {done} from {self.folder.state}."
            )
        else:
            return None
        final = self._whole(self.folder.weights("final")) if start.iteration >= self.last else None
        start.is_finished = final is not None and final.seen // self.batch >= self.last
        return start

    def from_weights(self, path: str, clear: bool) -> Start:
        weights, total = read_weights(path), len(self.network.convolutions)
        count = fill_weights(self.network, weights.values, path, backbone_allowed=True)
        done, state = 0 if clear else weights.seen // self.batch, None
        if weights.seen and not clear:
            state = self._state(Path(path).with_name(self.folder.state.name))
            state = state if state and np.array_equal(state.weights, weights.values) else None
            done = state.progress.iteration if state else done
        if done >= self.last:
            raise FileError(
                path,
                f"these weights are at iteration {done}, and max_batches is {self.last}. Add "
                f"-clear to count from 0 again, or go on with -set max_batches={done + self.last}.",
            )
        is_own = any(Path(path).samefile(own) for own in self.folder.saved().values())
        story = f"Starting at iteration {done} from {path}"
        story += f", a backbone for {count} of {total} convolutions." if count < total else "."
        return Start(
            done,
            state,
            is_own and done > 0,
            story=story + NO_MOMENTUM * (done > 0 and not state),
        )

    def displaced(self, start: Start, resumed: bool) -> list[Path]:
        """The files that this run would overwrite, and could not make again."""
        folder, saved = self.folder, self.folder.saved()
        if not start.continues:
            files = [*saved.values(), *filter(Path.is_file, [folder.state])]
            return files + [folder.log] * (bool(files) and folder.log.is_file())
        if resumed:
            return []
        later = [
            x
            for name, x in saved.items()
            if name != "best" and read_seen(x) // self.batch > start.iteration
        ]
        return later + [folder.state] * (start.state is None and folder.state.is_file())

    def _is_far_ahead(self, weights: Weights, state: State) -> bool:
        ahead = weights.seen // self.batch > state.progress.iteration + self.savelast
        # After a change of batch, `seen` no longer tells the iteration.
        same_batch = state.progress.recipe.get("the cfg's batch") == str(
            self.network.graph.net.batch
        )
        return ahead and same_batch

    def _state(self, path: Path) -> State | None:
        try:
            return read_state(path) if path.exists() else None
        except NewerFormatError:
            raise
        except FileError as error:
            self.warnings.append(f"{error} It is passed over.")
            return None

    def _newest_weights(self) -> tuple[Path, Weights] | None:
        for path in sorted(self.folder.saved().values(), key=read_seen, reverse=True):
            if weights := self._whole(path):
                return path, weights
        return None

    def _whole(self, path: Path) -> Weights | None:
        if not path.exists():
            return None
        try:
            weights = read_weights(str(path))
            layers_filled(self.network, weights.values, str(path), False)
        except FileError as error:
            self.warnings.append(f"passing over {error}")
            return None
        return weights
