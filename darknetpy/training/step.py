"""One iteration: forward and backward over each subdivision, then the update."""

import math
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from darknetpy.graph.net import Net
from darknetpy.loader.batches import Batch
from darknetpy.model.layers import ROLLING_MOMENTUM, Pass
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.head import Truths
from darknetpy.training.optimiser import Optimiser
from darknetpy.training.schedule import learning_rate


def subdivisions(net: Net) -> list[tuple[int, int]]:
    """Consecutive slices that cover the whole batch, as evenly as they can."""
    return list(pairwise(net.batch * i // net.subdivisions for i in range(net.subdivisions + 1)))


def counted_batch(net: Net) -> int:
    """The images per iteration in a .weights file's `seen`: Darknet drops the remainder."""
    return net.batch // net.subdivisions * net.subdivisions


def rolling_momentum(count: int) -> float:
    """How far the rolling statistics move at a run's count-th subdivision.

    At Darknet's steady 0.01 they start too slowly for a short run or an early mAP to mean anything.
    """
    return min(max(4 / count, ROLLING_MOMENTUM), 0.1)


def _join_statistics(network: Network, device: torch.device) -> Tensor:
    """Moves the rolling statistics into one tensor, so that one copy can undo a step."""
    pairs = ((layer.rolling_mean, layer.rolling_variance) for layer in network.convolutions)
    parts = [part for pair in pairs for part in pair if part is not None]
    joined = torch.cat([*parts, torch.zeros(0, device=device)])
    for part, end in zip(parts, accumulate(map(len, parts)), strict=True):
        part.data = joined[end - len(part) : end]
    return joined


class Stepper:
    def __init__(self, network: Network, backend: Backend, seed: int) -> None:
        self.network, self.backend, self.seed = network, backend, seed
        self.net = network.graph.net
        self.optimiser = Optimiser(network, backend)
        self.statistics = _join_statistics(network, backend.device)

    def step(self, iteration: int, batch: Batch) -> float:
        """Returns the loss that Darknet prints: the heads' mean cost per image.

        A step whose loss or gradient is not finite returns NaN, and leaves no trace.
        """
        device, parts = self.backend.device, subdivisions(self.net)
        images, truths = torch.from_numpy(batch.images).to(device), Truths.of(batch.boxes, device)
        before = (iteration - 1) * self.net.batch
        clocks = torch.tensor([(self.seed, before + start) for start, _ in parts], device=device)
        costs, statistics = [], self.statistics.clone()
        with self.backend.library_settings():
            for part, (start, stop) in enumerate(parts):
                momentum = rolling_momentum((iteration - 1) * len(parts) + part + 1)
                run = Pass(self.backend, images.shape[2], images.shape[1], clocks[part], momentum)
                costs += self._learn(images[start:stop], truths.images(start, stop), run, iteration)
        sums = torch.stack(costs).sum(), self.optimiser.gradient_sum(), self.statistics.sum()
        cost, *others = torch.stack(sums).tolist()
        if not math.isfinite(cost + sum(others)):
            self.optimiser.discard_gradients()
            self.statistics.copy_(statistics)
            return math.nan
        self.optimiser.step(learning_rate(self.net.schedule, iteration))
        return float(cost) / (len(self.network.heads) * self.net.batch)

    def _learn(self, images: Tensor, truths: Truths, run: Pass, iteration: int) -> list[Tensor]:
        outputs = self.network(images, run, iteration - 1)
        heads = zip(self.network.heads, outputs, strict=True)
        losses = [head.loss(x.detach(), truths, run) for head, x in heads]
        live = [i for i, x in enumerate(outputs) if x.requires_grad]
        torch.autograd.backward([outputs[i] for i in live], [losses[i].gradient for i in live])
        return [loss.cost for loss in losses]
