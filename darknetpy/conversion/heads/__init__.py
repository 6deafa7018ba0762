"""A file for each kind of head. They are told apart by their last convolutions."""

from darknetpy.conversion.heads.anchors import AnchorHeads
from darknetpy.conversion.heads.dfl import DflHeads
from darknetpy.conversion.heads.kind import HeadKind
from darknetpy.conversion.heads.yolox import YoloxHeads

# By the number of last convolutions at each scale.
KINDS: dict[int, type[HeadKind]] = {1: AnchorHeads, 2: DflHeads, 3: YoloxHeads}

__all__ = ["KINDS", "HeadKind"]
