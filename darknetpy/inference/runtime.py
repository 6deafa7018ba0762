"""What a predictor needs of whatever runs the net."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.image import Image
from darknetpy.inference import nms
from darknetpy.inference.found import Found
from darknetpy.inference.resize import Floats, Size, fit_image, unfit_boxes
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import Framing, View

BATCH_PIXELS = 8 * 416 * 416
DARKNETS = Selection(thresh=0.25)


class Runtime(ABC):
    """Resizing and NMS come in numpy. A runtime may replace them with kernels that do the same."""

    clips_boxes = False  # to the image, after NMS. Darknet does not

    def __init__(
        self, framing: Framing, nms_beta: float | None, selection: Selection = DARKNETS
    ) -> None:
        self.framing = framing
        self.selection = selection  # the model's own
        self.nms_beta = nms_beta  # DIoU's exponent, or None for plain IoU
        self.batch = max(1, BATCH_PIXELS // (framing.width * framing.height))

    @property
    def size(self) -> Size:
        return self.framing.size

    @property
    @abstractmethod
    def threads(self) -> int:
        """How many may read and resize images."""

    @abstractmethod
    def candidates(self, views: Sequence[View], selection: Selection) -> Iterable[Found]:
        """Each view's boxes over the threshold, relative to the net's input, slot by slot."""

    def prepare(self, image: Image) -> Floats | Image:
        """A view's pixels, as `candidates` wants them. The threads that read images call it."""
        return fit_image(image, self.size, self.framing.letter_box)

    def unfit(self, boxes: Floats, image: Size) -> Floats:
        """From boxes relative to the net's input to boxes relative to the image that it was."""
        return unfit_boxes(boxes, image, self.size, self.framing.letter_box)

    def suppress(
        self, boxes: Floats, starts: NDArray[np.intp], thresh: float, beta: float | None
    ) -> NDArray[np.bool_]:
        return nms.suppress(boxes, starts, thresh, beta)
