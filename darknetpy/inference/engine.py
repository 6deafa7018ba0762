"""The engine as a runtime. It needs no torch."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from darknetpy.engine.program import Engine, Program
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.inference.found import Found
from darknetpy.inference.resize import Floats, fitted_size
from darknetpy.inference.runtime import Runtime
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import Framing, View

ImageLoss = Callable[[Sequence[Floats], Boxes], float]  # from the heads' inputs and the labels


class EngineRuntime(Runtime):
    """Runs the whole net in one call into the extension. It is for a CPU.

    Views that have labels need `loss`.
    """

    def __init__(self, engine: Engine, loss: ImageLoss | None = None) -> None:
        graph = engine.graph
        super().__init__(Framing.of(graph.net), graph.last_head.nms_beta, Selection.of(graph.net))
        self._engine = engine
        self._loss = loss
        # It takes one image at a time, so a batch only keeps the readers busy, with whole images.
        self.batch = max(self.threads, 2)

    @property
    def threads(self) -> int:
        return self._engine.threads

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
        return self._engine.suppress(boxes, starts, thresh, beta)

    def _run(self, program: Program, view: View, selection: Selection) -> Found:
        size = fitted_size(view.size, self.size, self.framing.letter_box)
        program.fit(self.threads, view.pixels, size)
        program.run(self.threads, whole=view.labels is not None)
        boxes, scores, classes, best = program.candidates(
            self.threads, selection.thresh, selection.by_objectness
        )
        loss = 0.0
        if view.labels is not None:
            assert self._loss is not None
            loss = self._loss(list(program.outputs.values()), view.labels)
        return Found(boxes, scores, classes, highest=best, loss=loss)
