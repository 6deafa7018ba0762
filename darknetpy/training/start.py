"""Where a run starts: from nothing, from given weights, or where an earlier run left off."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from darknetpy.errors import FileError
from darknetpy.formats.resume import NewerFormatError, Progress, State, read_state
from darknetpy.formats.weights import Weights, read_seen, read_weights
from darknetpy.model.network import Network
from darknetpy.model.parameters import fill_weights, layers_filled
from darknetpy.training import transfer
from darknetpy.training.folder import BackupFolder
from darknetpy.training.launches import counted_batch
from darknetpy.training.options import Options
from darknetpy.training.scorer import is_patience_spent
from darknetpy.zoo.backbones import backbone_for

NO_MOMENTUM = " There is no side file for these weights, so momentum starts from zero."


@dataclass
class Start:
    story: str
    iteration: int = 0
    state: State | None = None
    continues: bool = False  # the run whose backups are in the folder
    is_resumed: bool = False
    is_finished: bool = False
    first_random: int | None = None  # the first layer that no file has filled
    backbone: int | None = None  # the layers that the run's backbone file filled

    def progress(self, seed: int) -> Progress:
        fresh = Progress(seed, self.iteration, scored_at=self.iteration, backbone=self.backbone)
        return self.state.progress if self.state else fresh


class Starter:
    """Each way of starting leaves its weights in the network, and changes no file."""

    def __init__(
        self, network: Network, folder: BackupFolder, savelast: int, options: Options
    ) -> None:
        self.network, self.folder, self.savelast, self.options = network, folder, savelast, options
        net = network.graph.net
        self.batch, self.last = counted_batch(net), net.schedule.max_batches
        self.warnings: list[str] = []

    def choose(self) -> Start:
        options = self.options
        if options.resume and (start := self._resume()):
            return start
        if options.weights is None:
            start = self._from_scratch()
        elif options.transfer and not self._is_backbone(options.weights):
            start = self._by_transfer(options.weights)
        else:
            start = self._from_weights(options.weights)
        if options.resume:
            start.story = f"There is no whole backup in {self.folder.path} to resume. {start.story}"
        return start

    def make_room(self, start: Start, history: list[Path]) -> None:
        """Sets aside the files that this run would overwrite, and could not make again."""
        folder, saved = self.folder, self.folder.saved()
        if start.is_resumed:
            return
        if start.continues:
            files = [
                path
                for name, path in saved.items()
                if name != "best" and read_seen(path) // self.batch > start.iteration
            ]
            files += [folder.state] * (start.state is None and folder.state.is_file())
            if files:
                start.story += f"\nMoved the later backups to {folder.set_aside(files, history)}."
        elif saved or folder.state.is_file():
            records = folder.state, folder.log, folder.tensorboard, *history
            files = [*saved.values(), *filter(Path.exists, records)]
            start.story += f"\nMoved the earlier run's backups to {folder.set_aside(files)}."

    def _from_scratch(self) -> Start:
        graph = self.network.graph
        story = "Starting from scratch, with random weights. A small dataset does much better from "
        if (backbone := backbone_for(graph)) is None:
            story += "pretrained weights: a backbone, or another detector's with -transfer."
        elif backbone.path.is_file():
            story += f"a pretrained backbone: add {shlex.quote(str(backbone.path))} to the command."
        else:
            command = shlex.join(["darknetpy", "download", graph.path])
            story += f"a pretrained backbone, which `{command}` fetches."
        return Start(story, first_random=self.network.weighted[0].spec.index)

    def _is_backbone(self, path: str) -> bool:
        try:
            count = layers_filled(self.network, read_weights(path).values, path, True)
        except FileError:
            return False
        return count < len(self.network.weighted) and self.options.transfer_cfg is None

    def _by_transfer(self, path: str) -> Start:
        network, values = self.network, read_weights(path).values
        source = transfer.find_source(values, path, network.graph, self.options.transfer_cfg)
        reset = transfer.transfer(source.network, network)
        if len(reset) == len(network.weighted):
            raise FileError(
                path,
                f"this is {source}, and none of its layers fits {network.graph.path}. "
                "Use weights of the same model, or a cfg of theirs.",
            )
        if 2 * len(reset) > len(network.weighted):
            self.warnings.append(
                f"most layers of {network.graph.path} are not in {source.name}, so {path} will "
                "help little. Weights of the same model would do better."
            )
        story = f"Starting at iteration 0 from {path}{transfer.story(source, reset, network)}"
        return Start(story, first_random=reset[0].index if reset else None)

    def _from_weights(self, path: str) -> Start:
        weights, layers, clear = read_weights(path), self.network.weighted, self.options.clear
        clear |= self.options.transfer
        count = self._fill(weights, path)
        done, state = 0 if clear else weights.seen // self.batch, None
        if weights.seen and not clear:
            state = self._state(Path(path).with_name(self.folder.state.name))
            state = state if state and np.array_equal(state.weights, weights.values) else None
            done = state.progress.iteration if state else done
        if done >= self.last:
            longer = (
                "more -epochs" if self.options.epochs else f"-set max_batches={done + self.last}"
            )
            raise FileError(
                path,
                f"these weights are at iteration {done}, and max_batches is {self.last}. Add "
                f"-clear to count from 0 again, or go on with {longer}.",
            )
        is_own = any(Path(path).samefile(own) for own in self.folder.saved().values())
        start = Start(f"Starting at iteration {done} from {path}", done, state, is_own and done > 0)
        if count < len(layers):
            start.story += f", a backbone for {count} of {len(layers)} convolutions"
            start.backbone = layers[count - 1].spec.index + 1
            start.first_random = layers[count].spec.index
        elif state:
            start.backbone = state.progress.backbone
        start.story += "." + NO_MOMENTUM * (done > 0 and not state)
        return start

    def _fill(self, weights: Weights, path: str) -> int:
        graph = self.network.graph
        try:
            return fill_weights(self.network, weights.values, path, backbone_allowed=True)
        except FileError as error:
            if (source := transfer.recognise(weights.values, path, graph)) is None:
                raise
            raise FileError(
                path,
                f"these weights do not fit {graph.path}: they are {source}. "
                "Add -transfer to keep the layers that fit.",
            ) from error

    def _resume(self) -> Start | None:
        """From the newest whole backup, if there is one."""
        state, bare = self._state(self.folder.state), self._newest_weights()
        if state:
            layers_filled(self.network, state.weights, str(self.folder.state), False)
        # Weights are written before their side file. If they are just ahead, replaying is exact.
        if bare and (state is None or self._is_far_ahead(bare[1], state)):
            path, values, done = bare[0], bare[1].values, bare[1].seen // self.batch
            state = None
        elif state:
            path, values, done = self.folder.state, state.weights, state.progress.iteration
        else:
            return None
        fill_weights(self.network, values, str(path), False)
        story = f"Resuming at iteration {done} from {path}." + NO_MOMENTUM * (state is None)
        start = Start(story, done, state, continues=True, is_resumed=True)
        start.backbone = state.progress.backbone if state else None
        if done >= self.last or (
            state and is_patience_spent(state.progress, self.options.patience)
        ):
            final = self._whole(self.folder.weights("final"))
            start.is_finished = bool(final and final.seen // self.batch >= min(done, self.last))
        return start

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
