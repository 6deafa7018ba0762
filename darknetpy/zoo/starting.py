"""The cfg that a command starts from: one of our models by name, or the user's own file."""

from collections.abc import Mapping
from pathlib import Path

from darknetpy.errors import UsageError, suggestion
from darknetpy.formats.foreign import refuse_checkpoint
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import nearest_multiples
from darknetpy.graph.retarget import with_classes
from darknetpy.system import shell
from darknetpy.zoo.models import MODELS, RECORDS, model_cfg


def check_model(name: str, sides: Mapping[str, int]) -> None:
    if name not in RECORDS and not Path(name).is_file():
        raise UsageError(
            f"{name} is neither a file nor a model.{suggestion(name, RECORDS)} "
            f"The models are: {', '.join(sorted(RECORDS))}."
        )
    refuse_checkpoint(Path(name), shell.quote(name))
    for key in "width", "height":
        side = sides.get(key, 32)
        if side < 1 or (side % 32 and (name in RECORDS or is_onnx(name))):
            raise UsageError(
                f"-width and -height must be multiples of 32, and {side} is not. "
                f"Use -{key} {nearest_multiples(max(side, 0), 32)}."
            )


def is_onnx(name: str) -> bool:
    """Whether its layers come from `convert`."""
    if name in RECORDS:
        return name not in MODELS
    return Path(name).suffix.lower() == ".onnx"


def starting_cfg(name: str, classes: int) -> Cfg:
    if is_onnx(name):
        raise UsageError(
            f"{name} has no cfg until it is converted. Give it to `darknetpy fit`, or run "
            "`darknetpy convert` on its ONNX file, and give the cfg that it writes."
        )
    if name in MODELS:
        return Cfg.parse(model_cfg(name, classes), name)
    return with_classes(Cfg.read(name), classes)
