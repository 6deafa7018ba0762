"""Which of a net's boxes are kept."""

from typing import TYPE_CHECKING, NamedTuple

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

    @classmethod
    def of(cls, net: "Net") -> "Selection":
        """The model's own."""
        return cls(
            net.detect_thresh,
            net.nms_thresh,
            nms_agnostic=net.nms_agnostic,
            box_voting=net.box_voting,
        )

    @property
    def least_score(self) -> float:
        """Of the boxes that take part, as detections or as voters."""
        return least_voter(self.thresh) if self.box_voting else self.thresh

    @property
    def most_overlap(self) -> float:
        """NMS's limit. Agnostic NMS leaves a box only its best class, even at nms_thresh=1."""
        return min(self.nms_thresh, SAME_BOX) if self.nms_agnostic else self.nms_thresh

    def overruled(
        self, thresh: float | None, nms_thresh: float | None, nms_agnostic: bool | None
    ) -> "Selection":
        return self._replace(
            thresh=self.thresh if thresh is None else thresh,
            nms_thresh=self.nms_thresh if nms_thresh is None else nms_thresh,
            nms_agnostic=self.nms_agnostic if nms_agnostic is None else nms_agnostic,
        )
