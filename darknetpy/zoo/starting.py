"""The cfg that a command starts from: one of our models by name, or the user's own file."""

import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from darknetpy.errors import UsageError, suggestion
from darknetpy.formats.text import read_text
from darknetpy.graph.graph import nearest_multiples
from darknetpy.zoo import recipes
from darknetpy.zoo.models import MODELS, model_cfg
from darknetpy.zoo.retarget import retarget


def check_model(name: str, net: Mapping[str, int]) -> None:
    if name not in MODELS and not Path(name).is_file():
        raise UsageError(
            f"{name} is neither a cfg file nor a model.{suggestion(name, MODELS)} "
            f"The models are: {', '.join(MODELS)}."
        )
    for key in "width", "height":
        if name in MODELS and (side := net.get(key, 32)) % 32:
            raise UsageError(
                f"-width and -height must be multiples of 32, and {side} is not. "
                f"Use -{key} {nearest_multiples(side, 32)}."
            )


def starting_cfg(name: str, classes: int, net: Mapping[str, int]) -> tuple[str, list[str]]:
    """The text, and a line for each change to a user's file. `net` is the input's shape."""
    if name in MODELS:
        return model_cfg(name, classes, **net), []
    return retarget(read_text(name, "cfg file"), name, classes, net)


def with_recipe(text: str, name: str, recipe: str, command: str) -> tuple[str, list[str]]:
    """The new text, and what the user should hear of it. `command` heads one of our models."""
    text, changes = (recipes.tuned if recipe == "tuned" else recipes.darknet)(text, name)
    kept = [change.partition(": ")[2] for change in changes if "keeps its loss" in change]
    remarks = list(dict.fromkeys(kept))
    if name in MODELS:  # nobody wrote this cfg, so nobody needs its old values
        text = re.sub(r"(?m)^#.*\n", "", text)
        return f"# darknetpy {command} -recipe {recipe}\n{text}", remarks
    keys = (re.findall(r": (\w+)(?:=| is commented)", change) for change in changes)
    if changed := list(dict.fromkeys(chain.from_iterable(keys))):
        remarks.append(f"-recipe {recipe} changed {', '.join(changed)}.")
        text = re.sub(r"\A(# darknetpy .*) -recipe \w+", rf"\1 -recipe {recipe}", text)
    if "scale_x_y" in changed:
        remarks.append(
            f"scale_x_y moves the boxes, so weights trained with {name} still need that cfg to "
            "detect. To train on from them with the new one, add -clear."
        )
    return text, remarks
