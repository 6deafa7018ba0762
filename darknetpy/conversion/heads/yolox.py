"""YOLOX's head: a box of four numbers, an objectness and the classes."""

from collections.abc import Sequence

import numpy as np

from darknetpy.conversion.heads.kind import HeadKind, Scale, output_table
from darknetpy.conversion.image import Pixels
from darknetpy.conversion.layers import DraftLayer, FeatureMap, UnsupportedError
from darknetpy.inference.resize import Floats


class YoloxHeads(HeadKind):
    title = "YOLOX"
    pixels = Pixels(is_bgr=True, white=255)
    licence = "Apache-2.0"

    def __init__(self, scales: Sequence[Scale], outputs: Sequence[Floats]) -> None:
        self.classes = scales[0].convolutions[-1].channels
        self.heads = [self._head(*scale.convolutions) for scale in scales]
        table = output_table(outputs, sum(scale.cells for scale in scales), 5 + self.classes)
        raw = np.concatenate([scale.logits[0].reshape(4, -1).T for scale in scales])
        # Its makers' own files leave the decoding to the caller.
        boxes = _decoded(raw, scales) if np.array_equal(table[:, :4], raw) else table[:, :4]
        self.predictions = np.hstack([boxes, table[:, 4:5] * table[:, 5:]])

    def _head(self, box: DraftLayer, objectness: DraftLayer, classes: DraftLayer) -> DraftLayer:
        is_alike = box.with_keys(filters=1).keys == objectness.keys
        if box.channels != 4 or box.inputs != objectness.inputs or not is_alike:
            raise UnsupportedError("its heads do not give a box, an objectness and classes")
        both = box.with_filters(
            np.concatenate([box.weights, objectness.weights]),
            np.concatenate([box.biases, objectness.biases]),
        )
        x = FeatureMap.joined([both.output, classes.output])
        return DraftLayer("anchor_free", x.width, (x,), {"classes": self.classes, "objectness": 1})


def _decoded(raw: Floats, scales: Sequence[Scale]) -> Floats:
    corners = np.concatenate([np.indices(scale.grid)[::-1].reshape(2, -1).T for scale in scales])
    strides = np.concatenate([np.full((scale.cells, 1), scale.stride) for scale in scales])
    boxes = np.hstack([raw[:, :2] + corners, np.exp(raw[:, 2:], dtype=np.float64)]) * strides
    return np.asarray(boxes, np.float32)
