"""The fonts on this machine that can draw a text. matplotlib is loaded only beyond ASCII."""

import importlib.util
import os
import unicodedata
from functools import cache

USUAL_FAMILY = "DejaVu Sans"  # which comes with matplotlib
SHAPING_VERSION = (3, 11)  # from which matplotlib joins and reorders letters


def is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable()


def families_for(text: str) -> list[str] | None:
    """The font families that together draw it properly, or None if there are none."""
    if is_plain(text):
        return [USUAL_FAMILY]
    if importlib.util.find_spec("matplotlib") is None:
        return None
    import matplotlib

    if _needs_shaping(text) and matplotlib.__version_info__ < SHAPING_VERSION:
        return None
    families = [USUAL_FAMILY]
    for character in text:
        if unicodedata.category(character).startswith(("Cc", "Cs")):
            return None
        if (path := _font_with(character)) is None:
            return None
        families.append(_family_of(path))
    return list(dict.fromkeys(families))


def _needs_shaping(text: str) -> bool:
    """It runs from right to left, or has marks that sit on other letters."""
    return any(
        unicodedata.bidirectional(character) in ("R", "AL")
        or unicodedata.category(character).startswith("M")
        for character in text
    )


@cache
def _font_with(character: str) -> str | None:
    from matplotlib import font_manager

    usual = str(font_manager.findfont(font_manager.FontProperties(family=[USUAL_FAMILY])))
    if ord(character) in _characters_of(usual):
        return usual
    return next((path for path in _system_fonts() if ord(character) in _characters_of(path)), None)


@cache
def _system_fonts() -> list[str]:
    """Asked of the system, since matplotlib's own list misses fonts that were installed later."""
    from matplotlib import font_manager

    def plainest_first(path: str) -> tuple[bool, bool, int, str]:
        name = os.path.basename(path).lower()
        return "sans" not in name, "regular" not in name, len(name), path

    paths = font_manager.findSystemFonts()
    return sorted((path for path in paths if "lastresort" not in path.lower()), key=plainest_first)


@cache
def _characters_of(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):  # such as a font of coloured bitmaps
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


@cache
def _family_of(path: str) -> str:
    from matplotlib import font_manager
    from matplotlib.ft2font import FT2Font

    font_manager.fontManager.addfont(path)
    return font_manager.ttfFontProperty(FT2Font(path)).name
