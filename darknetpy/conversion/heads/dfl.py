"""The head of YOLOv5u, YOLOv8 and YOLOv9: bins for the distance to each side, and the classes."""

from collections.abc import Sequence

from darknetpy.conversion.heads.kind import HeadKind, Scale, output_table
from darknetpy.conversion.layers import DraftLayer, FeatureMap, UnsupportedError
from darknetpy.inference.resize import Floats


class DflHeads(HeadKind):
    title = "YOLOv8"
    licence = "AGPL-3.0"

    def __init__(self, scales: Sequence[Scale], outputs: Sequence[Floats]) -> None:
        box, classes = scales[0].convolutions
        bins, spare = divmod(box.channels, 4)
        if spare or bins < 2:
            raise UnsupportedError(f"its box has {box.channels} values, not bins for four sides")
        self.classes = classes.channels
        keys = {"classes": self.classes, "bins": bins}
        inputs = (FeatureMap.joined(x.output for x in scale.convolutions) for scale in scales)
        self.heads = [DraftLayer("anchor_free", x.width, (x,), keys) for x in inputs]
        cells = sum(scale.cells for scale in scales)
        self.predictions = output_table(outputs, cells, 4 + self.classes)
