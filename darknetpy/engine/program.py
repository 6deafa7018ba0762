"""A network's calls, bound to memory and recorded in the extension."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darknetpy.engine.buffers import LINE, Channels, allocate
from darknetpy.engine.lowering import AsSource, Lowering
from darknetpy.extension import describe, load_cpu
from darknetpy.formats.image import Image
from darknetpy.graph import heads
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE
from darknetpy.graph.weights import Floats
from darknetpy.system.hardware import default_threads

YOLO, GAUSSIAN, REGION, ANCHOR_FREE = range(4)  # dn::HeadKind
FEW_BOXES = 500  # NMS is done with these before other threads would have woken


def engine_has(precision: str, instruction_set: str | None = None) -> bool:
    """Its bf16 is for the dot product of AMD's processors. AMX runs layer by layer."""
    name = instruction_set or load_cpu().targets[0]
    return precision == "fp32" or (precision, name) == ("bf16", "avx512bf16")


class Engine:
    """A graph's plan, with its own packed copy of the floats of a .weights file.

    The outputs of the heads, and of the `kept` layers, can be read after a run.
    """

    def __init__(
        self,
        graph: Graph,
        values: Floats,
        threads: int | None = None,
        instruction_set: str | None = None,
        kept: Collection[int] = (),
        precision: str = "fp32",
    ) -> None:
        if "torch" in sys.modules:
            from darknetpy import native

            native.cpu_extension()  # from here on, the kernels share torch's threads
        self.graph = graph
        self.instruction_set: str = instruction_set or load_cpu().targets[0]
        self.target = getattr(load_cpu(), self.instruction_set)
        assert engine_has(precision, self.instruction_set)
        self._threads = threads
        kept = [*kept, *(head.index for head in graph.heads)]
        pack = partial(self.target.pack_conv, self.threads)
        lowering = Lowering(graph, values, pack, kept, in_bf16=precision == "bf16")
        self.calls = lowering.calls
        self.image = lowering.outputs[IMAGE]
        self.outputs = {index: lowering.outputs[index] for index in kept}
        self.towers = lowering.towers
        late = [call for tower in self.towers.values() for call in tower]
        # A tower may run twice, so its input stays too.
        lasting = [x for tower in self.towers.values() if tower for x in tower[0].touched()[:-1]]
        lasting += self.outputs.values()
        uses = [[self.image], *(call.touched() for call in self.calls + late), lasting]
        self.offsets = allocate(uses)
        self._idle = [Program(self)]

    @property
    def threads(self) -> int:
        return self._threads or default_threads()

    def suppress(
        self, boxes: Floats, starts: NDArray[np.intp], thresh: float, beta: float | None
    ) -> NDArray[np.bool_]:
        """As ops.nms, on arrays."""
        threads = self.threads if len(boxes) > FEW_BOXES else 1
        keep = self.target.suppress(threads, boxes, starts, (thresh, beta is not None, beta or 0))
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
        self._offsets = engine.offsets
        floats = max(offset + buffer.floats for buffer, offset in self._offsets.items())
        block = np.empty(floats + 2 * LINE, np.float32)
        self._memory = block[-(block.ctypes.data // block.itemsize) % LINE :]
        self._borrowed: list[NDArray[Any]] = []  # the extension has their addresses
        self.input = self._array(engine.image)
        self.outputs = {index: self._array(x) for index, x in engine.outputs.items()}

        self._native = engine.target.new_program(describe(self.input))
        for call in engine.calls:
            self._native.add(call.kernel, tuple(map(self._bind, call.arguments)))
        size = engine.graph.net.width, engine.graph.net.height
        for head in engine.graph.heads:
            decoding = self.outputs[head.index], *_decoding(head, size)
            tower = [tuple(map(self._bind, call.arguments)) for call in engine.towers[head.index]]
            self._native.add_head(tuple(map(self._bind, decoding)), tower)

    def fit(self, threads: int, image: Image, size: tuple[int, int]) -> None:
        """Resizes an image to `size`, in the middle of a grey `input`."""
        self._native.fit(threads, image, *size)

    def run(self, threads: int, whole: bool = True) -> None:
        """Unless `whole`, `candidates` makes only those parts of `outputs` that it needs."""
        self._native.run(threads, whole)

    def candidates(
        self, threads: int, thresh: float, by_objectness: bool
    ) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int64], tuple[float, int]]:
        """The boxes, scores and classes over the threshold, and the best score with its class."""
        boxes, scores, classes, highest = self._native.candidates(threads, thresh, by_objectness)
        return boxes.reshape(-1, 4), scores, classes, highest

    def _bind(self, argument: object) -> object:
        match argument:
            case AsSource():
                return self._bind(argument.values), None, 0, None
            case Channels():
                return describe(self._array(argument))
            case np.ndarray():
                self._borrowed.append(argument)
                return describe(argument)
        return argument

    def _array(self, channels: Channels) -> Floats:
        buffer, first, width = channels.resolved()
        _, rows, columns = buffer.shape
        block = self._memory[self._offsets[buffer] :][: rows * columns * buffer.stride]
        return block.reshape(1, rows, columns, buffer.stride)[..., first : first + width]


def _decoding(head: heads.Head, size: tuple[int, int]) -> tuple[object, ...]:
    """As dn::HeadOutput, after its x."""
    if isinstance(head, heads.AnchorFree):
        own = head.bins, head.objectness, head.classes
        return ANCHOR_FREE, None, None, head.classes, *size, 1.0, False, False, own
    anchors = np.array(head.anchors, np.float32)
    mask = np.array(head.mask, np.int32)
    if isinstance(head, heads.Region):
        return REGION, anchors, mask, head.classes, *size, 1.0, False, head.softmax, None
    assert isinstance(head, heads.Yolo)
    kind = GAUSSIAN if isinstance(head, heads.GaussianYolo) else YOLO
    return kind, anchors, mask, head.classes, *size, head.scale_x_y, head.new_coords, False, None
