"""One iteration: forward and backward over each micro-batch, the all-reduce, then the update.

The host only launches. Whether a step is finite is decided on the device, and read later.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from darknetpy.errors import DeviceError, UsageError
from darknetpy.formats.weights import Weights
from darknetpy.loader.batches import Batch, Loader
from darknetpy.loader.staging import StagedImages
from darknetpy.loader.windows import Size
from darknetpy.model.network import Network
from darknetpy.model.parameters import Floats, snapshot
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import release_cached_memory
from darknetpy.system import usage
from darknetpy.training import distributed
from darknetpy.training.memory.oom import unless_out_of_memory
from darknetpy.training.memory.planner import MemoryPlanner
from darknetpy.training.optim.optimiser import Optimiser
from darknetpy.training.step import streams
from darknetpy.training.step.accumulation import GradientAccumulator, StepInputs
from darknetpy.training.step.all_reduce import GradientAllReduce
from darknetpy.training.step.augmenter import GpuAugmenter
from darknetpy.training.step.batch_norm_stats import RollingStatistics, rolling_momenta
from darknetpy.training.step.cuda_graph import CudaGraphRunner
from darknetpy.training.step.loss_scale import LossScale
from darknetpy.training.step.micro_batches import MicroBatch
from darknetpy.training.step.partial_labels import PartialLabels
from darknetpy.training.step.replay import Replayer, replayer_for


class DeviceBatch(NamedTuple):
    images: Tensor
    boxes: Tensor
    starts: Tensor


class StepResult(NamedTuple):
    loss: float  # as Darknet prints it: the heads' mean cost per image. NaN if it left no trace
    busy: float | None  # a GPU's share of the time since the step before
    note: str | None  # for the log


class PendingStep(NamedTuple):
    result: Callable[[], StepResult]  # waits for the step


class Stepper:
    """Every rank makes one, and starts the same iterations. From then on, only it may change the
    network's weights, since it keeps copies of them in 16 bits."""

    def __init__(
        self,
        network: Network,
        backend: Backend,
        seed: int,
        memory: MemoryPlanner | None = None,
        cuda_graphs: bool = False,
        state: Mapping[str, float] | None = None,
        partial: PartialLabels | None = None,
    ) -> None:
        """`state` is what `state()` gave before a resume."""
        device = backend.device
        self.network = network
        self._net = network.graph.net
        self._backend = backend
        self._seed = seed
        self._partial = partial
        _follow_leader(network, backend)
        self._memory = memory or MemoryPlanner(network.graph, backend)
        self._optimiser = Optimiser(network, backend)
        self._rolling = RollingStatistics(network, device)
        self._all_reduce = GradientAllReduce(self._optimiser)
        self._scale = LossScale(device, state or {}) if backend.dtype == torch.float16 else None
        scale = self._scale.scale if self._scale else None
        replayer = replayer_for(network, backend)
        self._accumulator = GradientAccumulator(
            network,
            replace(backend, kernels=replayer or backend.kernels, rounded=self._optimiser.rounded),
            scale,
            self._all_reduce,
            partial,
        )
        self._streams = streams.streams_for(device)
        self._recorder: CudaGraphRunner | Replayer | None = (
            self._choose_cuda_graph() if cuda_graphs else None
        ) or replayer
        self._augmenter: GpuAugmenter | None = None
        self._box_rows = 0
        self._sizes = set[Size]()
        self.slots = self._memory.split.slots(distributed.rank())  # what this rank's batches hold
        self.warm_up_steps = 2 if self._recorder else 1  # which take longer than the rest
        self.lag = self._streams.lag
        self.allocate = self._streams.allocate

    def augment_for(self, loader: Loader, cache_limit: int | None = None) -> str:
        """Has a GPU draw the loader's batches if it can, and returns a line for the log.

        It keeps as many of the decoded images as the steps leave room for, up to `cache_limit`.
        """
        if self._backend.kernels is None or not self._backend.on_gpu:
            return ""
        if reason := loader.needs_host():
            return f"augmentation: on the CPU, since {reason} runs only there."
        decoded = loader.files.decoded_bytes()
        kept = min(decoded, self._memory.gpu_cache_limit())
        if cache_limit is not None:
            kept = min(kept, cache_limit)
        self._augmenter = GpuAugmenter(self._backend, self._streams, kept)
        loader.residents = self._augmenter.residents
        whole = f"{decoded / 1e9:.2f} GB of decoded images"
        if kept == decoded:
            return f"augmentation: on the GPU, which also keeps all {whole}."
        return (
            f"augmentation: on the GPU, which also keeps {kept / 1e9:.2f} of the {whole}. The CPU "
            "scales the rest for each batch."
        )

    def notices(self) -> list[str]:
        """What the user should be warned of, since the last call."""
        notices = list(self._memory.notices)
        self._memory.notices.clear()
        return notices

    def weights(self, iteration: int) -> Weights:
        """A copy, as a .weights file holds them after this iteration."""
        return snapshot(self.network, iteration * self._net.counted_batch)

    def state(self) -> dict[str, float]:
        """What an exact resume needs, beside the weights and the optimiser's state."""
        return self._memory.state() | (self._scale.state() if self._scale else {})

    def optimiser_state(self) -> dict[str, Floats]:
        return self._optimiser.state()

    def load_optimiser_state(self, arrays: Mapping[str, Floats]) -> None:
        self._optimiser.load_state(arrays)

    def load(self, batch: Batch) -> DeviceBatch:
        starts = np.cumsum([0, *map(len, batch.boxes)], dtype=np.int32)
        boxes = np.concatenate(batch.boxes, dtype=np.float32)
        if self._recorder:  # a recording needs fixed shapes, and the heads go by `starts`
            self._box_rows = max(self._box_rows, 2 << len(boxes).bit_length())
            boxes = np.pad(boxes, ((0, self._box_rows - len(boxes)), (0, 0)))
        if isinstance(batch.images, StagedImages):
            assert self._augmenter, "only a loader that `augment_for` was given stages its batches"
            return DeviceBatch(*self._augmenter.draw(batch.images, [boxes, starts]))
        return DeviceBatch(*self._streams.upload([batch.images, boxes, starts]))

    def step(self, iteration: int, batch: Batch | DeviceBatch) -> float:
        return self.start(iteration, batch).result().loss

    def start(self, iteration: int, batch: Batch | DeviceBatch) -> PendingStep:
        if _size(batch) not in self._sizes:  # for which cuDNN may choose other kernels
            self._sizes.add(_size(batch))
            release_cached_memory(self._backend.device)
        if self._partial:
            self._partial.use(
                *self._streams.upload([self._partial.table_for(iteration, self.slots)])
            )
        self._rolling.remember()
        while True:
            cost = unless_out_of_memory(lambda: self._accumulate(iteration, batch))
            self._all_reduce.finish()
            if not distributed.agree(cost is None):
                break
            self._undo()
            self._retreat(iteration, _size(batch))
        assert cost is not None
        cost = self._rolling.join_ranks(self._memory.split, self._momenta(iteration), cost)
        reading = self._streams.end_step(self._update(iteration, cost))
        return PendingStep(lambda: self._result(iteration, *reading()))

    def release_graph(self) -> None:
        """Frees the memory that a recorded step holds. The next steps record it anew."""
        if self._recorder:
            self._recorder.forget()

    def _retreat(self, iteration: int, size: Size) -> None:
        if isinstance(self._recorder, Replayer):
            self._recorder = None
        if self._augmenter and self._augmenter.keeps_images and not self._memory.keeps_inputs(size):
            self._augmenter.drop_images()
            self._memory.note_retreat(iteration, size, "with no images kept on the GPU")
        elif self._recorder and not self._memory.can_retreat_harmlessly(size):
            # A graph's memory is a pool of its own, and so goes less far.
            self._recorder = None
            self._memory.note_retreat(iteration, size, "without CUDA graphs")
        else:
            self._memory.retreat(iteration, size, lambda smaller: self._fits(smaller, iteration))

    def _momenta(self, iteration: int) -> list[float]:
        return rolling_momenta(self._memory.split, self.network.graph.net.schedule, iteration)

    def _accumulate(self, iteration: int, batch: Batch | DeviceBatch) -> Tensor:
        split = self._memory.split
        seen = (iteration - 1) * self._net.batch
        clocks = np.array([(self._seed, seen + x.start) for x in split.micro_batches], np.int64)
        momenta = np.array(self._momenta(iteration))
        if self._backend.on_gpu:
            momenta = momenta.astype(np.float32)
        self._streams.begin_step()  # the batch's upload and augmentation are the GPU's work too
        inputs = StepInputs(
            *(batch if isinstance(batch, DeviceBatch) else self.load(batch)),
            *self._streams.upload([clocks, momenta]),
        )
        keeps = self._memory.keeps_inputs(_size(batch))
        launches = split.launches(distributed.rank(), math.prod(_size(batch)))
        if self._recorder is None:
            return self._accumulator.run(inputs, launches, iteration, keeps, overlap=True)
        graph = self.network.graph
        stopped = [spec.stopbackward >= iteration for spec in graph.layers]
        return self._recorder.run(
            (split, keeps, sum(stopped), graph.net.schedule.only_measures(iteration)),
            lambda fixed: self._accumulator.run(StepInputs(*fixed), launches, iteration, keeps),
            inputs,
        )

    def _update(self, iteration: int, cost: Tensor) -> Tensor:
        """Applies the gradients if all is finite, and else undoes the step. Returns its figures."""
        forward = cost + self._rolling.values.sum()
        is_good = _is_finite(forward + self._optimiser.gradient_sum())
        self._rolling.undo_unless(is_good)
        unscale = is_good.float()
        figures = [cost, unscale]
        if self._scale:
            unscale = unscale / self._scale.scale
            overflowed = self._scale.adjust(_is_finite(forward), is_good)
            figures += [overflowed.float(), self._scale.scale]
        self._optimiser.prepare(iteration)
        self._optimiser.apply(unscale.view(1))
        return torch.stack(figures)

    def _result(self, iteration: int, figures: list[float], busy: float | None) -> StepResult:
        cost, is_good, *scaling = figures
        loss = cost / (self.network.loss.terms * self._net.batch)
        if scaling and scaling[0]:
            note = (
                f"Iteration {iteration} made no update: a gradient was too large for fp16, so the "
                f"loss scale is now {scaling[1]:g}."
            )
            return StepResult(loss, busy, note)
        return StepResult(loss if is_good else math.nan, busy, None)

    def _undo(self) -> None:
        self._optimiser.discard_gradients()
        self._rolling.undo()
        self.release_graph()
        release_cached_memory(self._backend.device)
        usage.return_freed_memory()  # to what does not use malloc, such as a new thread

    def _fits(self, size: Size, iteration: int) -> bool:
        """Tries blank images one at a time: two, since the second finds the first's gradients."""

        def accumulate() -> Tensor:
            images = np.zeros((2, size[1], size[0], self._net.channels), np.uint8)
            loaded = self.load(Batch(images, [np.zeros((0, 5), np.float32)] * 2))
            rest = self._streams.upload([np.zeros((1, 2), np.int64), np.zeros(1)])
            launches = [[MicroBatch(0, 0, 1)], [MicroBatch(0, 1, 2)]]
            return self._accumulator.run(StepInputs(*loaded, *rest), launches, iteration)

        fits = unless_out_of_memory(accumulate) is not None
        self._undo()
        return fits

    def _choose_cuda_graph(self) -> CudaGraphRunner | None:
        if not isinstance(self._streams, streams.CudaStreams):
            self._memory.notices.append("-cuda_graphs has no effect on a CPU.")
            return None
        if self._backend.kernels is None:
            raise UsageError(
                "-cuda_graphs cannot record -kernels torch, whose heads wait for the GPU. "
                "Leave out one of the two."
            )
        return CudaGraphRunner(self._backend.device)


def _is_finite(value: Tensor) -> Tensor:
    return value.abs() < math.inf  # in two launches, where torch.isfinite takes four


def _size(batch: Batch | DeviceBatch) -> Size:
    return batch.images.shape[2], batch.images.shape[1]


def _follow_leader(network: Network, backend: Backend) -> None:
    """Only rank 0 has read the starting weights."""
    if len(precisions := set(distributed.gather(backend.precision))) > 1:
        raise DeviceError(
            f"the ranks would train in {' and '.join(sorted(precisions))}. Give them all the same "
            "-precision."
        )
    for tensor in network.state_dict().values():
        distributed.copy_from_leader(tensor)
