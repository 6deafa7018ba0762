"""Our own network as a runtime. This is the only module here that needs torch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.engine.program import Engine, Program
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.resize import Floats, fitted_size
from darknetpy.inference.runtime import Runtime
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import Framing, View
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.head import Truths
from darknetpy.ops.nms import Suppression, nms

LONG_TRAINED = 1 << 40  # images seen, for a head whose loss has a warm-up


def uses_engine(backend: Backend) -> bool:
    is_ours_on_cpu = backend.kernels is not None and not backend.kernels.on_gpu
    return is_ours_on_cpu and backend.dtype == torch.float32


def make_predictor(network: Network, backend: Backend) -> Predictor:
    """For the network's weights as they are now. After they change, make another."""
    if uses_engine(backend):
        return Predictor(EngineRuntime(network, backend))
    return Predictor(NetworkRuntime(network, backend))


class _BackendRuntime(Runtime):
    """What the two runtimes share: the threads and the loss."""

    def __init__(self, network: Network, backend: Backend) -> None:
        graph = network.graph
        super().__init__(Framing.of(graph.net), graph.last_head.nms_beta, Selection.of(graph.net))
        self.backend = backend
        self._heads_loss = network.loss
        self._pass = Pass(backend, *self.size)

    @property
    def threads(self) -> int:
        return torch.get_num_threads()

    def _loss(self, outputs: Sequence[Tensor], labels: Boxes | None) -> float:
        """Of one image, since a batch's IoU loss is a mean that would depend on the batch."""
        if labels is None:
            return 0
        device = self.backend.device
        run = replace(self._pass, clock=torch.tensor([0, LONG_TRAINED], device=device))
        truths = Truths.of([labels], device)
        return float(torch.stack(self._heads_loss(outputs, truths, run).costs).mean())


class EngineRuntime(_BackendRuntime):
    """Runs the whole net in one call into the extension. It is for a CPU, in fp32."""

    def __init__(self, network: Network, backend: Backend) -> None:
        super().__init__(network, backend)
        assert backend.kernels is not None
        self._engine = Engine(network, backend.kernels)
        # It takes one image at a time, so a batch only keeps the readers busy, with whole images.
        self.batch = max(self.threads, 2)

    def prepare(self, image: Image) -> Image:
        """The engine resizes it, straight into the net's input."""
        return image

    def candidates(self, views: Sequence[View], selection: Selection) -> Iterator[Found]:
        for view in views:
            with self._engine.program() as program:
                found = self._run(program, view, selection)
            yield found

    def suppress(
        self, boxes: Floats, starts: NDArray[np.intp], thresh: float, beta: float | None
    ) -> NDArray[np.bool_]:
        return self._engine.suppress(
            boxes, starts, Suppression(thresh, beta is not None, beta or 0)
        )

    def _run(self, program: Program, view: View, selection: Selection) -> Found:
        program.fit(view.pixels, fitted_size(view.size, self.size, self.framing.letter_box))
        program.run()
        boxes, scores, classes, best = program.candidates(selection.thresh, selection.by_objectness)
        loss = 0.0
        if view.labels is not None:
            loss = self._loss([x.contiguous() for x in program.outputs.values()], view.labels)
        return Found(boxes, scores, classes, highest=best, loss=loss)


class NetworkRuntime(_BackendRuntime):
    """Runs the network layer by layer, on any device, precision and kernel path."""

    def __init__(self, network: Network, backend: Backend) -> None:
        super().__init__(network, backend)
        self.network = network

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
                loss = self._loss([output[i : i + 1] for output in outputs], view.labels)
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
