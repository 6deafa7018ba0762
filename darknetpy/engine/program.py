"""A network's calls, bound to memory and recorded in the extension."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.engine.buffers import Channels, allocate
from darknetpy.engine.lowering import AsSource, Lowering
from darknetpy.formats.image import Image
from darknetpy.graph import heads
from darknetpy.graph.layers import IMAGE
from darknetpy.model.heads import anchor_free_parameters
from darknetpy.model.network import Network
from darknetpy.native import Kernels
from darknetpy.ops.nms import Suppression
from darknetpy.ops.source import Source

YOLO, GAUSSIAN, REGION, ANCHOR_FREE = range(4)  # dn::HeadKind
FEW_BOXES = 500  # NMS is done with these before other threads would have woken


class Engine:
    """A network's packed weights and its plan. It does not follow later changes to the network.

    The outputs of the heads, and of the `kept` layers, can be read after a run.
    """

    def __init__(self, network: Network, kernels: Kernels, kept: Collection[int] = ()) -> None:
        self.graph = network.graph
        self.kernels = kernels
        kept = [*kept, *(head.index for head in self.graph.heads)]
        lowering = Lowering(network, kernels, kept)
        self.calls = lowering.calls
        self.image = lowering.outputs[IMAGE]
        self.outputs = {index: lowering.outputs[index] for index in kept}
        uses = [[self.image], *(call.touched() for call in self.calls), list(self.outputs.values())]
        self.offsets = allocate(uses)
        self._idle = [Program(self)]

    def suppress(
        self, boxes: NDArray[np.float32], starts: NDArray[np.intp], rule: Suppression
    ) -> NDArray[np.bool_]:
        """As ops.nms, on arrays: making tensors of a frame's few boxes takes longer than NMS."""
        threads = torch.get_num_threads() if len(boxes) > FEW_BOXES else 1
        keep = self.kernels.target.suppress(threads, boxes, starts, rule)
        return np.asarray(keep).view(bool)

    @contextmanager
    def program(self) -> Iterator["Program"]:
        """One for this thread alone. Threads that call at once share the weights, and no lock."""
        try:
            program = self._idle.pop()
        except IndexError:
            program = Program(self)
        try:
            yield program
        finally:
            self._idle.append(program)


class Program:
    """An engine's plan in memory of its own. A run overwrites `input`."""

    def __init__(self, engine: Engine) -> None:
        kernels = engine.kernels
        self._offsets = engine.offsets
        floats = max(offset + buffer.floats for buffer, offset in self._offsets.items())
        self._memory = kernels.empty((floats,))
        self.input = self._tensor(engine.image)
        self.outputs = {index: self._tensor(x) for index, x in engine.outputs.items()}

        self._native = kernels.target.new_program(self.input)
        for call in engine.calls:
            self._native.add(call.kernel, tuple(map(self._bind, call.arguments)))
        size = engine.graph.net.width, engine.graph.net.height
        decodings = [_decoding(head, self.outputs[head.index], size) for head in engine.graph.heads]
        for decoding in decodings:
            self._native.add_head(decoding)
        self._borrowed = engine.calls, decodings  # the extension has their tensors' addresses

    def fit(self, image: Image, size: tuple[int, int]) -> None:
        """Resizes an image to `size`, in the middle of a grey `input`."""
        self._native.fit(torch.get_num_threads(), image, *size)

    def run(self) -> None:
        self._native.run(torch.get_num_threads())

    def candidates(
        self, thresh: float, by_objectness: bool
    ) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int64], tuple[float, int]]:
        """The boxes, scores and classes over the threshold, and the best score with its class."""
        boxes, scores, classes, highest = self._native.candidates(thresh, by_objectness)
        return boxes.reshape(-1, 4), scores, classes, highest

    def _bind(self, argument: object) -> object:
        if isinstance(argument, AsSource):
            values = argument.values
            return Source(self._tensor(values) if isinstance(values, Channels) else values)
        return self._tensor(argument) if isinstance(argument, Channels) else argument

    def _tensor(self, channels: Channels) -> Tensor:
        buffer, first, width = channels.resolved()
        _, rows, columns = buffer.shape
        block = self._memory[self._offsets[buffer] :][: rows * columns * buffer.stride]
        return block.view(1, rows, columns, buffer.stride)[..., first : first + width]


def _decoding(head: heads.Head, x: Tensor, size: tuple[int, int]) -> tuple[object, ...]:
    """As dn::HeadOutput."""
    if isinstance(head, heads.AnchorFree):
        own = anchor_free_parameters(head)
        return x, ANCHOR_FREE, None, None, head.classes, *size, 1.0, False, False, own
    anchors = torch.tensor(head.anchors, dtype=torch.float32)
    mask = torch.tensor(head.mask, dtype=torch.int32)
    if isinstance(head, heads.Region):
        return x, REGION, anchors, mask, head.classes, *size, 1.0, False, head.softmax, None
    assert isinstance(head, heads.Yolo)
    kind = GAUSSIAN if isinstance(head, heads.GaussianYolo) else YOLO
    return x, kind, anchors, mask, head.classes, *size, head.scale_x_y, head.new_coords, False, None
