"""Which of a net's boxes are kept."""

from typing import NamedTuple


class Selection(NamedTuple):
    thresh: float
    nms_thresh: float = 0.45
    by_objectness: bool = False  # as one class, and by plain IoU
    in_pixels: bool = False  # NMS sees boxes in the image's proportions, not in a square's
