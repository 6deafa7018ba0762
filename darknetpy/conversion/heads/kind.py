"""What each kind of head must say."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from darknetpy.conversion.image import Pixels
from darknetpy.conversion.layers import DraftLayer, UnsupportedError
from darknetpy.inference.resize import Floats


class Scale(NamedTuple):
    """One grid's last convolutions, in the order in which the file joins them."""

    convolutions: list[DraftLayer]
    logits: list[Floats]  # their outputs in onnxruntime, as channels x rows x columns
    stride: int

    @property
    def grid(self) -> tuple[int, ...]:
        return self.logits[0].shape[1:]

    @property
    def cells(self) -> int:
        return int(self.logits[0][0].size)


class HeadKind(ABC):
    """Raises UnsupportedError if the convolutions and outputs are not those of its kind."""

    title: ClassVar[str]
    pixels: ClassVar[Pixels] = Pixels(is_bgr=False, white=1)
    licence: ClassVar[str]  # of its makers' weights, for a file that states none

    classes: int
    heads: list[DraftLayer]
    # The file's answer, in our order: slots x (x, y, w and h in pixels, and each class's score).
    predictions: Floats

    @abstractmethod
    def __init__(self, scales: Sequence[Scale], outputs: Sequence[Floats]) -> None: ...


def output_table(outputs: Sequence[Floats], slots: int, values: int) -> Floats:
    """The output with a row for each slot, whichever way round it is stored."""
    for output in outputs:
        if output.shape in ((slots, values), (values, slots)):
            return output if output.shape == (slots, values) else output.T
    raise UnsupportedError(f"no output holds {slots} boxes of {values} values")
