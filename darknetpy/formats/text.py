"""Reading any of the text formats."""

from collections.abc import Iterator

import charset_normalizer

from darknetpy import limits
from darknetpy.errors import FileError, Place

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: str, kind: str, named_at: Place | None = None) -> str:
    """`kind` says what the file is, and `named_at` where its name came from, for error messages."""
    try:
        with open(path, "rb") as file:
            content = file.read(1 << 16)
            content += file.read(limits.TEXT_BYTES) if len(content) == 1 << 16 else b""
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        problem = f"cannot read the {kind} {path} ({reason}). Check the name."
        raise FileError(named_at or path, problem) from error
    if len(content) > limits.TEXT_BYTES:
        problem = f"a text file may have {limits.TEXT_BYTES >> 20} MB at most. Is this the {kind}?"
        raise FileError(path, problem)
    # The threshold is for prose. Short lists of names and numbers would look like noise to it.
    text = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=10).best()
    if text is None:
        raise FileError(
            path, f"this is not text. Check that it is the {kind}, and save it as UTF-8."
        )
    return str(text)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    for number, line in enumerate(text.splitlines(), start=1):
        if stripped := line.strip():
            yield number, stripped


def read_list(path: str, kind: str, named_at: Place | None = None) -> list[tuple[int, str]]:
    """A file with one entry per line, such as a list of images or of class names."""
    lines = list(numbered_lines(read_text(path, kind, named_at)))
    if not lines:
        raise FileError(path, f"the {kind} is empty. Write one entry per line.")
    return lines
