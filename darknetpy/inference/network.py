"""Our own network as a runtime. This is the only module here that needs torch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.engine.program import Engine, engine_has
from darknetpy.formats.labels import Boxes
from darknetpy.inference.engine import EngineRuntime
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.resize import Floats
from darknetpy.inference.runtime import Runtime
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import Framing, View
from darknetpy.model.layers import Pass
from darknetpy.model.loss import HeadsLoss
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather
from darknetpy.ops.backend import Backend
from darknetpy.ops.head import Truths
from darknetpy.ops.nms import Suppression, nms

LONG_TRAINED = 1 << 40  # images seen, for a head whose loss has a warm-up


def make_predictor(network: Network, backend: Backend) -> Predictor:
    """For the network's weights as they are now. After they change, make another."""
    kernels, precision = backend.kernels, backend.precision
    if kernels is None or kernels.on_gpu or not engine_has(precision, kernels.name):
        return Predictor(NetworkRuntime(network, backend))
    engine = Engine(network.graph, gather(network), None, kernels.name, precision=precision)
    heads_loss, run = network.loss, Pass(backend, network.graph.net.width, network.graph.net.height)

    def loss(outputs: Sequence[Floats], labels: Boxes) -> float:
        return _loss(heads_loss, [torch.from_numpy(x.copy()) for x in outputs], labels, run)

    return Predictor(EngineRuntime(engine, loss))


def _loss(loss: HeadsLoss, outputs: Sequence[Tensor], labels: Boxes | None, run: Pass) -> float:
    """Of one image, since a batch's IoU loss is a mean that would depend on the batch."""
    if labels is None:
        return 0
    device = run.backend.device
    run = replace(run, clock=torch.tensor([0, LONG_TRAINED], device=device))
    return float(torch.stack(loss(outputs, Truths.of([labels], device), run).costs).mean())


class NetworkRuntime(Runtime):
    """Runs the network layer by layer, on any device, precision and kernel path."""

    def __init__(self, network: Network, backend: Backend) -> None:
        graph = network.graph
        super().__init__(Framing.of(graph.net), graph.last_head.nms_beta, Selection.of(graph.net))
        self.network = network
        self.backend = backend
        self._pass = Pass(backend, *self.size)

    @property
    def threads(self) -> int:
        return torch.get_num_threads()

    def predictions(self, images: Tensor) -> Tensor:
        """Images x slots x (box, objectness, class scores)."""
        with torch.inference_mode(), self.backend.library_settings():
            return decode(self.network, self.network(images, self._pass), self._pass)

    def candidates(self, views: Sequence[View], selection: Selection) -> list[Found]:
        images = torch.from_numpy(np.stack([view.pixels for view in views]))
        results = []
        with torch.inference_mode(), self.backend.library_settings():
            outputs = self.network(images.to(self.backend.device), self._pass)
            predictions = decode(self.network, outputs, self._pass)
            for i, view in enumerate(views):
                own = [output[i : i + 1] for output in outputs]
                loss = _loss(self.network.loss, own, view.labels, self._pass)
                results.append(replace(_over_threshold(predictions[i], selection), loss=loss))
        return results

    def suppress(
        self, boxes: Floats, starts: NDArray[np.intp], thresh: float, beta: float | None
    ) -> NDArray[np.bool_]:
        if self.backend.kernels is None:
            return super().suppress(boxes, starts, thresh, beta)
        device = self.backend.device
        rows = torch.from_numpy(boxes).to(device)
        groups = torch.from_numpy(starts.astype(np.int32)).to(device)
        rule = Suppression(thresh, beta is not None, beta or 0)
        return nms(self.backend, rows, groups, rule).cpu().numpy()


def decode(network: Network, outputs: Sequence[Tensor], run: Pass) -> Tensor:
    """From the heads' inputs to images x slots x (box, objectness, class scores)."""
    shape = len(outputs[0]), -1, 5 + network.graph.last_head.classes
    heads = zip(network.heads, outputs, strict=True)
    return torch.cat([head.decode(x, run).view(shape) for head, x in heads], dim=1)


def _over_threshold(predictions: Tensor, selection: Selection) -> Found:
    """Of one image. Only these leave the device."""
    table = predictions[:, 4:5] if selection.by_objectness else predictions[:, 5:]
    slots, classes = torch.where(table > selection.thresh)
    best_score, best_class = table.amax(dim=0).max(dim=0)
    return Found(
        predictions[slots, :4].cpu().numpy(),
        table[slots, classes].cpu().numpy(),
        classes.cpu().numpy(),
        highest=(float(best_score), int(best_class)),
    )
