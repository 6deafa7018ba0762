"""Reading any of the text formats."""

from collections.abc import Iterator

from darknetpy.errors import FileError, Place


def read_text(
    path: str, kind: str, named_at: Place | None = None, newline: str | None = None
) -> str:
    """`kind` says what the file is, and `named_at` where its name came from, for error messages."""
    try:
        with open(path, encoding="utf-8-sig", newline=newline) as file:
            return file.read()
    except UnicodeDecodeError as error:
        problem = f"this is not UTF-8 text. Check that it is the {kind}, and save it as UTF-8."
        raise FileError(path, problem) from error
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise FileError(
            named_at or path,
            f"cannot read the {kind} {path} ({reason}). "
            "Check the name; a relative path starts from the current folder.",
        ) from error


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    for number, line in enumerate(text.split("\n"), start=1):
        if stripped := line.strip():
            yield number, stripped


def read_list(path: str, kind: str, named_at: Place | None = None) -> list[tuple[int, str]]:
    """A file with one entry per line, such as a list of images or of class names."""
    lines = list(numbered_lines(read_text(path, kind, named_at)))
    if not lines:
        raise FileError(path, f"the {kind} is empty. Write one entry per line.")
    return lines
