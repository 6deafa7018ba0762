"""The augmentation that a dataset allows, and that a run is long enough to gain from."""

import re

from darknetpy.recipe.choice import Choice, some
from darknetpy.recipe.statistics import Statistics

HUE = 0.015  # 5 degrees. Darknet's usual 0.1 takes red most of the way to yellow
NET = {"saturation": 1.5, "exposure": 1.5}
HEAD = {"jitter": 0.1, "resize": 1.5, "random": 0}
# A converted net gains from more sizes and shapes of each object, and a short run loses nothing.
CONVERTED_NET = NET | {"zoom": 2.1}
CONVERTED_HEAD = HEAD | {"jitter": 0.2, "resize": None}
DROPOUT = {"probability": 0}
LONG = 25  # epochs. A shorter run learns more from plainer images
# A converted net gains from mixup, late from turns, and not from mosaic.
CONVERTED_TURNS = 100  # epochs
CLOSE_MOSAIC = 0.1
UNFAMILIAR = 0.03  # a change of familiarity that shows a usual way up
WORDS = {
    "flip": "mirroring",
    "flip_vertical": "vertical flips",
    "rotate90": "quarter turns",
    "hue": "shifts of hue",
}
# A class's name can say what too few boxes, or too fine a difference, hide from the test.
_SIDES = "left|right|clockwise|anticlockwise|counterclockwise|east|west"
_COLOURS = "red|orange|amber|yellow|green|blue|purple|pink|brown|ripe|unripe"
TELLING_NAMES = {
    "flip": _SIDES,
    "flip_vertical": f"{_SIDES}|up|down|north|south",
    "rotate90": f"{_SIDES}|up|down|north|south|horizontal|vertical",
    "hue": _COLOURS,
}


def augmentation(
    statistics: Statistics, epochs: float, darknet_only: bool, is_converted: bool = False
) -> list[Choice]:
    """`epochs` are of whole images. With `darknet_only`, no key is one that Darknet lacks."""
    worth = f"the run is worth {epochs:,.1f} epochs of whole images"
    is_long = epochs >= (CONVERTED_TURNS if is_converted else LONG)
    mixing = "mixup" if is_converted else "mosaic"
    if epochs >= LONG:
        keys = {"mosaic": 0, mixing: 1, "close_mosaic": None if darknet_only else CLOSE_MOSAIC}
        choices = [Choice(mixing, f"{worth}, and would else learn them by heart", keys)]
    else:
        why = f"{worth}, which are too few to gain from it"
        choices = [Choice(f"no {mixing}", why, {"mosaic": 0, mixing: 0})]
    for key in ("flip", "hue") if darknet_only else WORDS:
        harm = harm_of(key, statistics) or _against_turning(key, statistics, is_long)
        if harm:
            choices.append(Choice(f"no {WORDS[key]}", harm, {key: 0}))
        else:
            value = HUE if key == "hue" else 1
            choices.append(Choice(WORDS[key], evidence_for(key, statistics), {key: value}))
    return choices


def harm_of(key: str, statistics: Statistics) -> str | None:
    """How this key's change could give a box the wrong class, if it could."""
    names = statistics.names
    symmetry = statistics.symmetries[key]
    if len(names) == 1:
        return None
    if symmetry.confused:
        first, second = (names[label] for label in symmetry.confused)
        return f"that makes {first} look like {second}"
    if telling := [name for name in names if _has_word(name, TELLING_NAMES[key])]:
        return f"that may change what {some(telling)} means"
    if 2 * len(symmetry.untested) > len(names):
        return "most classes have too few boxes to test whether that changes them"
    return None


def evidence_for(key: str, statistics: Statistics) -> str:
    """For a change that does no known harm."""
    names = statistics.names
    if len(names) == 1:
        return "there is only one class"
    if untested := [names[label] for label in statistics.symmetries[key].untested]:
        return (
            f"that confused none of the {len(names) - len(untested)} classes that were tested. "
            f"There were too few boxes to test {some(untested)}"
        )
    return "that made no class look like another"


def _against_turning(key: str, statistics: Statistics, is_long: bool) -> str | None:
    turns = "flip_vertical", "rotate90"
    if key not in turns:
        return None
    if any(abs(statistics.symmetries[turn].familiarity - 1) > UNFAMILIAR for turn in turns):
        return "the objects have a usual way up"
    return None if is_long else "the run is too short to gain from more variety"


def _has_word(name: str, words: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\d]", " ", name).lower()
    return re.search(rf"\b({words})\b", spaced) is not None
