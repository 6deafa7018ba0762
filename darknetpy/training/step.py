"""One iteration: forward and backward over each subdivision, the ranks' sum, then the update.

The host only launches. Whether a step is finite is decided on the device, and read later.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from darknetpy import distributed, machine
from darknetpy.errors import DeviceError, UsageError
from darknetpy.loader.batches import Batch
from darknetpy.loader.windows import Size
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import release_cached_memory
from darknetpy.training import streams
from darknetpy.training.exchange import Exchange, connect
from darknetpy.training.fitting import Fitter
from darknetpy.training.launches import Part
from darknetpy.training.loss_scale import LossScale
from darknetpy.training.optimiser import Optimiser
from darknetpy.training.passes import Inputs, Passes
from darknetpy.training.replay import Replay
from darknetpy.training.rolling import Rolling, rolling_momenta
from darknetpy.training.shortage import is_out_of_memory


@dataclass(frozen=True)
class Launching:
    at_once: int | None = None  # subdivisions; by default as many as fit a GPU, and one on a CPU
    cuda_graphs: bool = False


class Loaded(NamedTuple):
    """A batch on the device."""

    images: Tensor
    boxes: Tensor
    starts: Tensor


class Outcome(NamedTuple):
    loss: float  # as Darknet prints it: the heads' mean cost per image. NaN if it left no trace
    busy: float | None  # a GPU's share of the time since the step before
    note: str | None  # for the log


class Pending(NamedTuple):
    outcome: Callable[[], Outcome]  # waits for the step


class Stepper:
    """Every rank makes one, and starts the same iterations."""

    def __init__(
        self,
        network: Network,
        backend: Backend,
        seed: int,
        launching: Launching | None = None,
        stored: Mapping[str, float] | None = None,
    ) -> None:
        launching, stored, device = launching or Launching(), stored or {}, backend.device
        self.network, self.backend, self.seed, self.net = network, backend, seed, network.graph.net
        _follow_leader(network, backend)
        connect(device)  # before the free memory is read
        self._fitter = Fitter(network.graph, backend, launching.at_once, stored)
        self.slots = self._fitter.plan.slots(distributed.rank())  # what this rank's batches hold
        self.optimiser = Optimiser(network, backend)
        self._rolling, self._exchange = Rolling(network, device), Exchange(self.optimiser)
        self._scale = LossScale(device, stored) if backend.dtype == torch.float16 else None
        self._passes = Passes(network, backend, self._scale.scale if self._scale else None)
        self._streams = streams.streams_for(device)
        self.lag, self.allocate = self._streams.lag, self._streams.allocate
        self._replay = self._choose_replay() if launching.cuda_graphs else None
        self._box_rows, self._sizes = 0, set[Size]()

    def introduction(self) -> list[str]:
        return self._fitter.introduction()

    def cache_limit(self) -> int:
        """The bytes that can be spared for decoded images."""
        return self._fitter.cache_limit()

    def notices(self) -> list[str]:
        """What the user should be warned of, since the last call."""
        notices, self._fitter.notices = self._fitter.notices, []
        return notices

    def stored(self) -> dict[str, float]:
        """What an exact resume needs, beside the weights and the optimiser's state."""
        return self._fitter.stored() | (self._scale.stored() if self._scale else {})

    def load(self, batch: Batch) -> Loaded:
        starts = np.cumsum([0, *map(len, batch.boxes)], dtype=np.int32)
        boxes = np.concatenate(batch.boxes, dtype=np.float32)
        if self._replay:  # a graph needs fixed shapes, and the heads go by `starts`
            self._box_rows = max(self._box_rows, 2 << len(boxes).bit_length())
            boxes = np.pad(boxes, ((0, self._box_rows - len(boxes)), (0, 0)))
        return Loaded(*self._streams.upload([batch.images, boxes, starts]))

    def step(self, iteration: int, batch: Batch | Loaded) -> float:
        return self.start(iteration, batch).outcome().loss

    def start(self, iteration: int, batch: Batch | Loaded) -> Pending:
        if _size(batch) not in self._sizes:  # for which cuDNN may choose other kernels
            self._sizes.add(_size(batch))
            release_cached_memory(self.backend.device)
        self._rolling.remember()
        while True:
            cost = self._unless_short(lambda: self._learn(iteration, batch))
            self._exchange.finish()
            if not distributed.agree(cost is None):
                break
            self._undo()
            self._fitter.retreat(iteration, _size(batch), lambda size: self._fits(size, iteration))
        assert cost is not None
        cost = self._rolling.join_ranks(self._fitter.plan, iteration, cost)
        reading = self._streams.end_step(self._update(iteration, cost))
        return Pending(lambda: self._outcome(iteration, *reading()))

    def _learn(self, iteration: int, batch: Batch | Loaded) -> Tensor:
        plan, before = self._fitter.plan, (iteration - 1) * self.net.batch
        clocks = np.array([(self.seed, before + part.start) for part in plan.parts], np.int64)
        inputs = Inputs(
            *(batch if isinstance(batch, Loaded) else self.load(batch)),
            *self._streams.upload([clocks, np.array(rolling_momenta(plan, iteration))]),
        )
        launches = plan.launches(distributed.rank(), math.prod(_size(batch)))
        self._streams.begin_step()
        if self._replay is None:
            return self._passes.run(inputs, launches, iteration, self._exchange.overlap)
        stopped = [spec.stopbackward >= iteration for spec in self.network.graph.layers]
        return self._replay.run(
            (plan, sum(stopped)),
            lambda fixed: self._passes.run(Inputs(*fixed), launches, iteration),
            inputs,
        )

    def _update(self, iteration: int, cost: Tensor) -> Tensor:
        """Applies the gradients if all is finite, and else undoes the step. Returns its figures."""
        forward = cost + self._rolling.values.sum()
        is_good = (forward + self.optimiser.gradient_sum()).isfinite()
        self._rolling.undo_unless(is_good)
        unscale, figures = is_good.float(), [cost, is_good]
        if self._scale:
            unscale /= self._scale.scale
            figures += [self._scale.adjust(forward.isfinite(), is_good), self._scale.scale]
        self.optimiser.prepare(iteration)
        self.optimiser.apply(unscale.view(1))
        return torch.stack([figure.float() for figure in figures])

    def _outcome(self, iteration: int, figures: list[float], busy: float | None) -> Outcome:
        cost, is_good, *scaling = figures
        loss = cost / (len(self.network.heads) * self.net.batch)
        if scaling and scaling[0]:
            note = (
                f"Iteration {iteration} made no update: a gradient was too large for fp16, so the "
                f"loss scale is now {scaling[1]:g}."
            )
            return Outcome(loss, busy, note)
        return Outcome(loss if is_good else math.nan, busy, None)

    def _unless_short(self, work: Callable[[], Tensor]) -> Tensor | None:
        """None if memory ran out. The error is gone by then, with the tensors that it held."""
        try:
            return work()
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
        return None

    def _undo(self) -> None:
        self.optimiser.discard_gradients()
        self._rolling.undo()
        if self._replay:
            self._replay.forget()
        release_cached_memory(self.backend.device)
        machine.return_freed_memory()  # to what does not use malloc, such as a new thread

    def _fits(self, size: Size, iteration: int) -> bool:
        """Tries blank images one at a time: two, since the second finds the first's gradients."""

        def learn() -> Tensor:
            images = np.zeros((2, size[1], size[0], self.net.channels), np.uint8)
            loaded = self.load(Batch(images, [np.zeros((0, 5), np.float32)] * 2))
            rest = self._streams.upload([np.zeros((1, 2), np.int64), np.zeros(1)])
            launches = [[Part(0, 0, 1)], [Part(0, 1, 2)]]
            return self._passes.run(Inputs(*loaded, *rest), launches, iteration)

        fits = self._unless_short(learn) is not None
        self._undo()
        return fits

    def _choose_replay(self) -> Replay | None:
        if not isinstance(self._streams, streams.CudaStreams):
            self._fitter.notices.append("-cuda_graphs has no effect on a CPU.")
            return None
        if self.backend.kernels is None:
            raise UsageError(
                "-cuda_graphs cannot record -kernels torch, whose heads wait for the GPU. "
                "Leave out one of the two."
            )
        return Replay(self.backend.device)


def _size(batch: Batch | Loaded) -> Size:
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
