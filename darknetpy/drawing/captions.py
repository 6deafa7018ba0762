"""Class names and file names as pictures show them: legible, or else as numbers."""

import unicodedata
from collections.abc import Sequence

from darknetpy import progress
from darknetpy.drawing.fonts import families_for

LONGEST = 40  # characters
EXAMPLES = 5


def class_captions(names: Sequence[str]) -> list[str]:
    """A command calls this once, since it gives the notice."""
    captions = [caption(name, f"class {label}") for label, name in enumerate(names)]
    if lost := [label for label, name in enumerate(names) if not families_for(_composed(name))]:
        examples = ", ".join(f"{label} is {names[label]}" for label in lost[:EXAMPLES])
        progress.notice(
            f"no font here can draw {len(lost)} of the class names, so pictures show their "
            f"numbers: {examples}{' and so on' if lost[EXAMPLES:] else ''}. For the names, install "
            "a font, as with `apt install fonts-noto-core fonts-noto-cjk`, and matplotlib 3.11 or "
            "later."
        )
    return captions


def caption(text: str, substitute: str, longest: int = LONGEST) -> str:
    """A long text loses its middle, since files and classes tend to differ at their ends."""
    text = _composed(text)
    if not families_for(text):
        return substitute
    half = (longest - 3) // 2
    return text if len(text) <= longest else f"{text[:half]}...{text[-half:]}"


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\t", " "))
