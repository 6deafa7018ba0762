"""Which of a net's boxes are kept."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy.inference.voting import least_voter

if TYPE_CHECKING:
    from darknetpy.graph.net import Net

SAME_BOX = 0.999  # a box's IoU with itself is above this, whatever the rounding


class Selection(NamedTuple):
    thresh: float
    nms_thresh: float = 0.45
    by_objectness: bool = False  # as one class, and by plain IoU
    in_pixels: bool = False  # NMS sees boxes in the image's proportions, not in a square's
    nms_agnostic: bool = False  # a box suppresses those of other classes too
    box_voting: int = 0  # the quorum, or 0 for no voting
    class_thresh: tuple[float, ...] = ()  # one for each class, in place of `thresh`

    @classmethod
    def of(cls, net: "Net") -> "Selection":
        """The model's own."""
        return cls(
            net.detect_thresh,
            net.nms_thresh,
            nms_agnostic=net.nms_agnostic,
            box_voting=net.box_voting,
            class_thresh=net.class_thresh,
        )

    def at(self, thresh: float) -> "Selection":
        """The same NMS and voting, with one threshold for all classes."""
        return self._replace(thresh=thresh, class_thresh=())

    def thresh_of(self, classes: NDArray[np.int64]) -> NDArray[np.float32]:
        """The score that a box of each of these classes must pass."""
        if self.class_thresh:
            return np.array(self.class_thresh, np.float32)[classes]
        return np.full(len(classes), self.thresh, np.float32)

    @property
    def lowest_thresh(self) -> float:
        return min(self.class_thresh, default=self.thresh)

    @property
    def least_score(self) -> float:
        """Of the boxes that take part, as detections or as voters."""
        return least_voter(self.lowest_thresh) if self.box_voting else self.lowest_thresh

    @property
    def most_overlap(self) -> float:
        """NMS's limit. Agnostic NMS leaves a box only its best class, even at nms_thresh=1."""
        return min(self.nms_thresh, SAME_BOX) if self.nms_agnostic else self.nms_thresh

    def overruled(
        self, thresh: float | None, nms_thresh: float | None, nms_agnostic: bool | None
    ) -> "Selection":
        return (self if thresh is None else self.at(thresh))._replace(
            nms_thresh=self.nms_thresh if nms_thresh is None else nms_thresh,
            nms_agnostic=self.nms_agnostic if nms_agnostic is None else nms_agnostic,
        )

    def cfg_keys(self) -> dict[str, str | None]:
        """The threshold and NMS, for [net]. A key that is None is to be removed."""
        return {
            "detect_thresh": f"{self.thresh:g}",
            "nms_thresh": f"{self.nms_thresh:g}",
            "nms_agnostic": str(int(self.nms_agnostic)),
            "class_thresh": ",".join(f"{each:g}" for each in self.class_thresh) or None,
        }

    def cfg_lines(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.cfg_keys().items() if value]
