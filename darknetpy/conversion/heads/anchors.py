"""The head of YOLOv5 and YOLOv7, which is [yolo] with new_coords."""

from collections.abc import Sequence

import numpy as np

from darknetpy.conversion.heads.kind import HeadKind, Scale
from darknetpy.conversion.layers import DraftLayer, UnsupportedError
from darknetpy.inference.resize import Floats

# As in Darknet's own YOLOv7.
KEYS = {
    "new_coords": 1,
    "scale_x_y": 2,
    "ignore_thresh": 0.7,
    "iou_thresh": 0.2,
    "iou_loss": "ciou",
    "iou_normalizer": 0.05,
    "objectness_smooth": 1,
    "max_delta": 2,
}


class AnchorHeads(HeadKind):
    title = "YOLOv5 or YOLOv7"
    licence = "GPL-3.0 or AGPL-3.0"

    def __init__(self, scales: Sequence[Scale], outputs: Sequence[Floats]) -> None:
        table = _decoded_output(scales, outputs)
        values = table.shape[1]
        self.classes = values - 5
        count = scales[0].convolutions[0].channels // values
        parts = np.split(table, np.cumsum([count * scale.cells for scale in scales[:-1]]))
        parts = [part.reshape(count, -1, values) for part in parts]

        sizes = np.concatenate([_anchors(*pair) for pair in zip(scales, parts, strict=True)])
        anchors = ",  ".join(f"{width:.5g},{height:.5g}" for width, height in sizes)
        shared = {"anchors": anchors, "classes": self.classes, "num": len(sizes), **KEYS}
        self.heads = []
        for number, scale in enumerate(scales):
            x = scale.convolutions[0].with_keys(activation="logistic").output
            mask = ",".join(str(number * count + anchor) for anchor in range(count))
            self.heads.append(DraftLayer("yolo", x.width, (x,), {"mask": mask, **shared}))

        table = np.concatenate([part.swapaxes(0, 1).reshape(-1, values) for part in parts])
        self.predictions = np.hstack([table[:, :4], table[:, 4:5] * table[:, 5:]])


def _decoded_output(scales: Sequence[Scale], outputs: Sequence[Floats]) -> Floats:
    channels = scales[0].convolutions[0].channels
    size = channels * sum(scale.cells for scale in scales)
    for output in outputs:
        values = output.shape[-1]
        if output.ndim == 2 and output.size == size and values > 5 and channels % values == 0:
            return output
    raise UnsupportedError(
        "no output holds decoded boxes, so the anchors are not in the file (YOLOv7's export.py "
        "puts them there with --grid)"
    )


def _anchors(scale: Scale, decoded: Floats) -> Floats:
    """A side is its anchor times (2 logistic(t))², wherever the file keeps that anchor."""
    logits = scale.logits[0].reshape(len(decoded), -1, scale.cells)[:, 2:4]
    factors = (1 + np.tanh(logits.astype(np.float64) / 2)) ** 2
    return np.asarray(decoded[..., 2:4].sum(axis=1) / factors.sum(axis=2), np.float32)
