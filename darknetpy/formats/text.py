"""Reading any of the text formats."""

import codecs
from collections.abc import Iterator

from darknetpy import limits
from darknetpy.errors import FileError, Place

# Without a byte-order mark, the library takes the first of these that fits. Any bytes fit the last.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
# What editors save for a file with nothing in it, which the library takes for a damaged one.
EMPTY_FILES = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
MOST_NULS = 0.1  # of the characters; fixed-width exports leave a few


def read_text(path: str, kind: str, named_at: Place | None = None, limit: int | None = None) -> str:
    """`kind` says what the file is, and `named_at` where its name came from, for error messages."""
    return decode(read_content(path, kind, named_at, limit), path, kind)


def read_content(
    path: str, kind: str, named_at: Place | None = None, limit: int | None = None
) -> bytes:
    limit = limit or limits.TEXT_BYTES
    try:
        with open(path, "rb") as file:
            content = file.read(1 << 16)
            content += file.read(limit) if len(content) == 1 << 16 else b""
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        problem = f"cannot read the {kind} {path} ({reason}). Check the name."
        raise FileError(named_at or path, problem) from error
    if len(content) > limit:
        problem = f"a text file of this kind may have {limit >> 20:,} MB at most."
        raise FileError(path, f"{problem} Is this the {kind}?")
    return content


def decode(content: bytes, path: str, kind: str) -> str:
    from bs4 import UnicodeDammit  # here, since running an export seldom needs it

    if content in EMPTY_FILES:
        return ""
    decoded = UnicodeDammit(content, user_encodings=ENCODINGS)
    text = decoded.unicode_markup or ""
    is_binary = text.count("\0") > MOST_NULS * len(text)
    if is_binary or decoded.original_encoding == ENCODINGS[-1]:
        raise FileError(
            path, f"this is not text. Check that it is the {kind}, and save it as UTF-8."
        )
    return text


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
