"""A cfg's network as a torch module, for a loop of the user's own."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from darknetpy import progress
from darknetpy.api.compute import backend_for, parse_hardware
from darknetpy.api.inputs import Overrides, PathLike, read_graph
from darknetpy.errors import DeviceError, FileError, UsageError
from darknetpy.formats.labels import OVERHANG
from darknetpy.formats.outputs import WEIGHTS, prepare_output
from darknetpy.formats.weights import read_weights, write_weights
from darknetpy.graph.graph import Graph, nearest_multiples
from darknetpy.inference.network import decode
from darknetpy.model.layers import ROLLING_MOMENTUM, Pass, rolling_momentum
from darknetpy.model.network import Network
from darknetpy.model.parameters import fill_weights, snapshot
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import DTYPES
from darknetpy.ops.head import Truths
from darknetpy.ops.source import nchw, nhwc
from darknetpy.selfcheck import ensure_kernels_work


def load(
    cfg: PathLike,
    weights: PathLike | None = None,
    *,
    kernels: str = "auto",
    overrides: Overrides | None = None,
) -> "Model":
    """The cfg's network on the CPU: in eval mode if `weights` fill it, and else in training mode.

    Layers that a backbone leaves empty start at random, as `torch.manual_seed` decides.
    """
    parse_hardware("cpu", None, "auto", kernels)
    with progress.quiet():
        graph = read_graph(cfg, overrides, training=False)
    if weights is None:
        return Model(Network(graph, _draw_seed()), kernels, seen=None)
    file = read_weights(os.fspath(weights))
    is_whole = len(file.values) == graph.stored_floats()
    network = Network(graph, None if is_whole else _draw_seed())
    fill_weights(network, file.values, os.fspath(weights), backbone_allowed=True)
    return Model(network, kernels, file.seen if is_whole else None)


class Model(nn.Module):
    """Made by `darknetpy.load`. It runs darknetpy's kernels on the device that it is moved to."""

    def __init__(self, network: Network, kernels: str, seen: int | None) -> None:
        """`seen` is None if some layers are fresh."""
        super().__init__()
        self.network, self._kernels = network, kernels
        self.seen: int = seen or 0  # images trained on, as in a .weights file
        self._fastest = 1.0 if seen is None else ROLLING_MOMENTUM
        self._checked: set[tuple[torch.device, torch.dtype]] = set()
        self._sizes = {(network.graph.net.width, network.graph.net.height)}
        self.train(seen is None)

    def forward(self, images: Tensor) -> list[Tensor]:
        """From N x C x H x W floats, RGB from 0 to 1, to each head's raw input, in NCHW too."""
        graph, backend = self.network.graph, self._backend()
        self._check_images(images, backend.device)
        count, _, height, width = images.shape
        run = Pass(backend, width, height)
        if self.training:
            clock = torch.tensor([_draw_seed(), self.seen], device=backend.device)
            momentum = rolling_momentum(count, self.seen, self._fastest)
            run = Pass(backend, width, height, clock, momentum)
        with backend.library_settings(), _without_autocast(backend.device):
            pixels = nhwc(images).float().contiguous()
            outputs = self.network(pixels, run, self.seen // graph.net.batch)
        self.seen += count * self.training
        return [nchw(output) for output in outputs]

    def loss(self, outputs: Sequence[Tensor], boxes: Sequence[Tensor | ArrayLike]) -> Tensor:
        """The loss that Darknet prints. Its backward gives Darknet's gradient, a mean over images.

        `boxes` has each image's rows of class, x, y, w, h, relative to it as in a label file.
        """
        inputs, run = self._heads_inputs(outputs)
        if len(boxes) != len(inputs[0]):
            raise UsageError(f"there are {len(inputs[0])} images, but boxes for {len(boxes)}.")
        classes, device = self.network.graph.last_head.classes, run.backend.device
        truths = Truths.of([_checked_boxes(rows, classes) for rows in boxes], device)
        with _without_autocast(device):
            losses = self.network.loss(inputs, truths, run)
        cost = torch.stack(losses.costs).mean()
        total: Tensor = _HeadsCost.apply(cost, losses.gradients, *inputs)
        return total / len(boxes)

    def decode(self, outputs: Sequence[Tensor]) -> Tensor:
        """N x boxes x (x, y, w, h relative to the input, objectness, each class's score).

        There is no threshold, no NMS and no gradient.
        """
        inputs, run = self._heads_inputs(outputs)
        with torch.no_grad(), _without_autocast(run.backend.device):
            return decode(self.network, inputs, run)

    def save(self, path: PathLike) -> None:
        """As a Darknet .weights file."""
        weights = snapshot(self.network, self.seen)
        if not np.isfinite(weights.values).all():
            problem = "it is not written, since the model holds NaN or infinity. Lower the rate."
            raise FileError(os.fspath(path), problem)
        write_weights(prepare_output(path, WEIGHTS), weights)

    def _backend(self) -> Backend:
        weights = self.network.weighted[0].weights
        if weights.dtype != torch.float32:
            raise UsageError(
                f"the parameters must stay float32, not {weights.dtype}. Use torch.autocast."
            )
        device, dtype = weights.device, torch.float32
        if torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type):
            dtype = torch.get_autocast_dtype(device.type)
        backend = _backend_on(device, dtype, self._kernels)
        if (device, dtype) not in self._checked:
            with progress.quiet():
                ensure_kernels_work(self.network.graph, backend)
            self._checked.add((device, dtype))
        return backend

    def _check_images(self, images: Tensor, device: torch.device) -> None:
        graph = self.network.graph
        if not isinstance(images, Tensor):
            raise UsageError(f"the images must be a torch tensor, not {type(images).__name__}.")
        is_batch = images.ndim == 4 and images.shape[1] == graph.net.channels and images.numel()
        if not is_batch or not images.is_floating_point() or images.device != device:
            raise UsageError(
                f"the images must be N x {graph.net.channels} x H x W floats from 0 to 1 on "
                f"{device}, but these are {tuple(images.shape)} {images.dtype} on {images.device}."
            )
        if (size := (images.shape[3], images.shape[2])) not in self._sizes:
            step = max(graph.net.width // graph.shapes[head.index].width for head in graph.heads)
            if size[0] % step or size[1] % step:
                nearest = nearest_multiples(size[0] if size[0] % step else size[1], step)
                raise UsageError(
                    f"H and W must be multiples of {step}, such as {nearest}, not {size[::-1]}."
                )
            graph.shapes_at(*size)
            self._sizes.add(size)

    def _heads_inputs(self, outputs: Sequence[Tensor]) -> tuple[list[Tensor], Pass]:
        graph, backend = self.network.graph, self._backend()
        expected = [(head.channels,) for head in graph.heads]
        if [x.shape[1:-2] for x in outputs] != expected:
            raise UsageError("pass the list that the model returned, with a tensor for each head.")
        inputs = [nhwc(x).float().contiguous() for x in outputs]
        clock = torch.tensor([0, max(self.seen - len(inputs[0]), 0)], device=backend.device)
        return inputs, Pass(backend, *_input_size(graph, inputs[0]), clock)


class _HeadsCost(torch.autograd.Function):
    """Darknet's deltas are not the derivative of its cost: it averages the heads' costs alone."""

    @staticmethod
    def forward(ctx: Any, cost: Tensor, gradients: list[Tensor], *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*gradients)
        return cost.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * scale for gradient in ctx.saved_tensors)


@functools.cache  # here and not in the model, which must stay fit to copy and pickle
def _backend_on(device: torch.device, dtype: torch.dtype, kernels: str) -> Backend:
    if kernels == "torch":
        return Backend(device, dtype, None)
    if device.type not in ("cpu", "cuda"):
        raise DeviceError(f"Our kernels do not run on {device}. Load it with kernels='torch'.")
    precision = next(name for name, known in DTYPES.items() if known == dtype)
    hardware = parse_hardware(
        device.type if device.type == "cpu" else device, None, precision, kernels
    )
    with progress.quiet(), backend_for(hardware, training=False) as backend:
        return backend


def _without_autocast(device: torch.device) -> torch.autocast:
    """The backend has taken autocast's precision, and knows what must stay in fp32."""
    kind = device.type if torch.amp.is_autocast_available(device.type) else "cpu"
    return torch.autocast(kind, enabled=False)


def _draw_seed() -> int:
    return int(torch.randint(1 << 62, (), device="cpu"))


def _input_size(graph: Graph, first: Tensor) -> tuple[int, int]:
    """From the first head's grid."""
    _, rows, columns = graph.shapes[graph.heads[0].index]
    return first.shape[2] * graph.net.width // columns, first.shape[1] * graph.net.height // rows


def _checked_boxes(boxes: Tensor | ArrayLike, classes: int) -> NDArray[np.float32]:
    plain = boxes.detach().float().cpu().numpy() if isinstance(boxes, Tensor) else boxes
    rows = np.array(plain, np.float32, ndmin=2)
    if rows.size and rows.shape[1:] != (5,):
        raise UsageError(f"an image's boxes must be rows of class, x, y, w, h, not {rows.shape}.")
    rows = rows.reshape(-1, 5)
    labels, centres, sides = rows[:, 0], rows[:, 1:3], rows[:, 3:]
    is_sound = (labels == np.floor(labels)) & (labels >= 0) & (labels < classes)
    is_sound &= ((centres >= 0) & (centres <= 1) & (sides > 0) & (sides <= 1 + OVERHANG)).all(1)
    if not is_sound.all():
        raise UsageError(
            f"a box is a class from 0 to {classes - 1}, then its centre and size from 0 to 1, "
            f"but one is {rows[~is_sound][0].tolist()}."
        )
    return rows
