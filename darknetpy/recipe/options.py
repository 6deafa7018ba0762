"""The flags of `fit` and `init` that overrule the recipe's choices."""

import math
import os
from dataclasses import dataclass, field, replace
from typing import Any

from darknetpy.errors import FileError, UsageError
from darknetpy.graph.cfg import Cfg
from darknetpy.zoo.models import model_cfg
from darknetpy.zoo.starting import check_model

RECIPES = ("tuned", "darknet")


@dataclass(frozen=True)
class ModelOptions:
    """What is None is left to the recipe. fit.json stores these fields by their names."""

    model: str | None = None
    width: int | None = None
    height: int | None = None
    tile: bool | None = None
    recipe: str = "tuned"
    latency_ms: float | None = None
    pretrained: str | None = None  # a folder
    keys: dict[str, str] = field(default_factory=dict)  # of [net]
    random_weights: bool = False

    @property
    def sides(self) -> dict[str, int]:
        sides = {"width": self.width, "height": self.height}
        return {key: side for key, side in sides.items() if side is not None}

    @property
    def choose_a_model(self) -> bool:
        """Whether any of them is of no use to a model that is trained already."""
        return replace(self, pretrained=None, keys={}, random_weights=False) != ModelOptions()

    def checked(self) -> "ModelOptions":
        """The keys that have flags of their own become those, since other choices follow them."""
        keys = dict(self.keys)
        flags: dict[str, Any] = {}
        for key in keys.keys() & {"width", "height", "tile"}:
            if not (value := keys.pop(key)).isdecimal():
                raise UsageError(f"{key} must be a whole number, not {value!r}.")
            flags[key] = bool(int(value)) if key == "tile" else int(value)
        options = replace(self, keys=keys, **flags)
        Cfg.parse(model_cfg("yolov3-tiny", 1), "-set").graph(keys)  # any net checks the keys
        if self.latency_ms is not None and not 0 < self.latency_ms < math.inf:
            raise UsageError(f"latency_ms must be a number above 0, not {self.latency_ms!r}.")
        if self.recipe not in RECIPES:
            raise UsageError(f"recipe must be tuned or darknet, not {self.recipe!r}.")
        check_model(self.model or "yolo-fastest", options.sides)
        if self.pretrained and not os.path.isdir(self.pretrained):
            problem = "there is no such folder. -pretrained names a folder that holds weights."
            raise FileError(self.pretrained, problem)
        return options
