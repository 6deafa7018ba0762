"""Where a run starts: from nothing, from given weights, or where an earlier run left off.

Each way of starting leaves its weights in the network, and changes no file.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from darknetpy.errors import FileError, UsageError
from darknetpy.formats.datafile import listed_names
from darknetpy.formats.resume import Checkpoint, TrainState
from darknetpy.formats.run_record import RunRecord
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.graph.weights import Floats, layers_filled
from darknetpy.model.network import Network
from darknetpy.model.parameters import fill_weights
from darknetpy.system import shell
from darknetpy.training.checkpoint.folder import BackupFolder
from darknetpy.training.checkpoint.restore import BackupReader
from darknetpy.training.initial import transfer
from darknetpy.training.initial.heads import ClassMixture, class_mixture
from darknetpy.training.options import TrainOptions
from darknetpy.zoo.backbones import backbone_for


@dataclass(frozen=True)
class Start:
    story: str
    state: TrainState
    optimiser_state: dict[str, Floats] = field(default_factory=dict)
    is_exact: bool = False  # it comes from a side file, with its momentum and seed
    is_resumed: bool = False  # by -resume
    is_finished: bool = False
    own_seen: int | None = None  # of the weights, if they are one of the folder's own backups
    first_random: int | None = None  # the first layer that no file has filled
    warnings: tuple[str, ...] = ()


def choose_start(
    network: Network,
    names: list[str] | None,
    folder: BackupFolder,
    savelast: int,
    options: TrainOptions,
) -> Start:
    starter = _Starter(network, names, folder, options)
    start = starter.resume(savelast) if options.resume else None
    if start is None:
        start = starter.begin()
        if options.resume:
            kind = "backup of a -finetune run" if options.finetune else "whole backup"
            story = f"There is no {kind} in {folder.path} to resume. {start.story}"
            start = replace(start, story=story)
    return replace(start, warnings=tuple(starter.warnings))


class _Starter:
    def __init__(
        self, network: Network, names: list[str] | None, folder: BackupFolder, options: TrainOptions
    ) -> None:
        self.warnings: list[str] = []
        self._network = network
        self._names = names
        self._graph = network.graph
        self._max_batches = network.graph.net.schedule.max_batches
        self._folder = folder
        self._options = options
        self._backups = BackupReader(network, folder, self.warnings)

    def resume(self, savelast: int) -> Start | None:
        backup = self._backups.newest(savelast)
        if backup is None:
            return None
        settings = backup.checkpoint.state.fingerprint if backup.checkpoint else {}
        if self._options.finetune and settings.get("finetune") != str(True):
            return None  # it is of the run that made the starting weights
        fill_weights(self._network, backup.weights, str(backup.path), False)
        story = f"Resuming at iteration {backup.iteration} from {backup.path}."
        start = self._at(backup.iteration, story, backup.checkpoint)
        is_over = start.state.is_over(self._max_batches, self._options.patience)
        is_finished = is_over and self._backups.has_final(min(backup.iteration, self._max_batches))
        return replace(start, is_resumed=True, is_finished=is_finished)

    def begin(self) -> Start:
        path = self._options.weights
        if path is None:
            return self._from_scratch()
        if self._options.finetune and self._is_backbone(path):
            raise FileError(
                path,
                "this is only a backbone, and -finetune needs a whole detector's weights. "
                "Leave out -finetune to train from it.",
            )
        is_transfer = self._options.transfer or self._old_names(path) is not None
        if is_transfer and not self._is_backbone(path):
            return self._by_transfer(path)
        if self._options.transfer_names is not None:
            self.warnings.append(f"-transfer_names has no effect: {path} has no heads.")
        return self._from_weights(path)

    def _at(self, iteration: int, story: str, checkpoint: Checkpoint | None = None) -> Start:
        if checkpoint:
            return Start(story, checkpoint.state, checkpoint.optimiser_state, is_exact=True)
        if iteration:
            story += " There is no side file for these weights, so momentum starts from zero."
        assert self._options.seed is not None
        return Start(story, TrainState(self._options.seed, iteration, scored_at=iteration))

    def _from_scratch(self) -> Start:
        story = "Starting from scratch, with random weights. A small dataset does much better from "
        if (backbone := backbone_for(self._graph)) is None:
            story += "pretrained weights: a backbone, or another detector's with -transfer."
        elif backbone.path.is_file():
            story += f"a pretrained backbone: add {shell.quote(str(backbone.path))} to the command."
        else:
            command = shell.join(["darknetpy", "download", self._graph.path])
            story += f"a pretrained backbone, which `{command}` fetches."
        return replace(self._at(0, story), first_random=self._network.weighted[0].spec.index)

    def _is_backbone(self, path: str) -> bool:
        try:
            count = layers_filled(self._network.graph, read_weights(path).values, path, True)
        except FileError:
            return False
        return count < len(self._network.weighted) and self._options.transfer_cfg is None

    def _by_transfer(self, path: str) -> Start:
        network = self._network
        values = read_weights(path).values
        donor = transfer.find_donor(values, path, self._graph, self._options.transfer_cfg)
        mixture = self._class_mixture(donor, path)
        reset = transfer.transfer(donor.network, network, mixture)
        if len(reset) == len(network.weighted):
            raise FileError(
                path,
                f"this is {donor}, and none of its layers fits {self._graph.path}. "
                "Use weights of the same model, or a cfg of theirs.",
            )
        if 2 * len(reset) > len(network.weighted):
            self.warnings.append(
                f"most layers of {self._graph.path} are not in {donor.name}, so {path} will "
                "help little. Weights of the same model would do better."
            )
        story = f"Starting at iteration 0 from {path}"
        story += transfer.story(donor, reset, network, by_name=mixture is not None)
        graph = self._graph
        feeders = {x.index for head in graph.heads for x in graph.feeders_of(head)[-1:]}
        if mixture is not None and self._names and feeders - {layer.index for layer in reset}:
            story += f" {transfer.class_story(self._names, mixture)}"
        return replace(self._at(0, story), first_random=reset[0].index if reset else None)

    def _old_names(self, path: str) -> str | Sequence[str] | None:
        """-finetune also finds them in the record of the run that made the weights."""
        recorded = RunRecord.beside(path).names
        if self._options.transfer_names is None and self._options.finetune and recorded.is_file():
            return str(recorded)
        return self._options.transfer_names

    def _class_mixture(self, donor: transfer.Donor, path: str) -> ClassMixture | None:
        given = self._old_names(path)
        if given is None:
            return None
        if self._names is None:
            raise UsageError(
                "-transfer_names needs the new names too: add names = FILE to the .data file."
            )
        classes = donor.network.graph.last_head.classes
        old = listed_names(given, classes) if isinstance(given, str) else list(given)
        if len(old) != classes:
            raise FileError(
                given if isinstance(given, str) else "transfer_names",
                f"there are {len(old)} names, but {path} is {donor}. Give the names that those "
                "weights were trained with, in their order.",
            )
        mixture = class_mixture(old, self._names)
        none_moved = len(old) == len(mixture) and mixture.trace() == mixture.sum()
        if self._options.transfer_names is None and none_moved:
            return np.eye(len(old), dtype=np.float32)  # at most some names were edited
        return mixture

    def _from_weights(self, path: str) -> Start:
        weights = read_weights(path)
        count = self._fill(weights, path)
        iteration = 0
        checkpoint = None
        options = self._options
        if weights.seen and not (options.clear or options.transfer or options.finetune):
            checkpoint = self._checkpoint_of(weights, Path(path))
            iteration = weights.seen // self._graph.net.counted_batch
            if checkpoint:
                iteration = checkpoint.state.iteration
        self._require_iterations_left(iteration, path)

        layers = self._network.weighted
        story = f"Starting at iteration {iteration} from {path}"
        if count == len(layers):
            start = self._at(iteration, f"{story}.", checkpoint)
        else:
            story += f", a backbone for {count} of {len(layers)} convolutions."
            start = self._at(iteration, story)
            state = replace(start.state, backbone=layers[count - 1].spec.index + 1)
            start = replace(start, state=state, first_random=layers[count].spec.index)
        is_own = any(Path(path).samefile(own) for own in self._folder.saved().values())
        return replace(start, own_seen=weights.seen) if is_own and iteration else start

    def _checkpoint_of(self, weights: Weights, path: Path) -> Checkpoint | None:
        """The side file beside these weights, if it was written with them."""
        checkpoint = self._backups.side_file(path.with_name(self._folder.side_file.name))
        if checkpoint and np.array_equal(checkpoint.weights, weights.values):
            return checkpoint
        return None

    def _require_iterations_left(self, iteration: int, path: str) -> None:
        if iteration < self._max_batches:
            return
        longer = f"-set max_batches={iteration + self._max_batches}"
        if self._options.epochs:
            longer = "more -epochs"
        raise FileError(
            path,
            f"these weights are at iteration {iteration}, and max_batches is {self._max_batches}. "
            "Add -finetune to train on gently, or -clear to count from 0 again at the full rate, "
            f"or go on with {longer}.",
        )

    def _fill(self, weights: Weights, path: str) -> int:
        try:
            return fill_weights(self._network, weights.values, path, backbone_allowed=True)
        except FileError as error:
            if (donor := transfer.recognise(weights.values, path, self._graph)) is None:
                raise
            raise FileError(
                path,
                f"these weights do not fit {self._graph.path}: they are {donor}. "
                "Add -transfer to keep the layers that fit, or -transfer_names with their names "
                "to keep what the heads know too.",
            ) from error
