"""The JSON files that we store, each of which states the version of its format."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from darknetpy.errors import FileError
from darknetpy.formats.text import read_text


class NewerFormatError(FileError):
    pass


def refuse_newer(path: str, version: int, newest: int) -> None:
    if version > newest:
        raise NewerFormatError(path, "a newer darknetpy wrote this. Upgrade this one.")


def versioned_text(version: int, content: Mapping[str, object], key: str = "version") -> str:
    """Names stay legible, for people edit some of these files."""
    text = json.dumps({key: version, **content}, indent=1, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode() + "\n"


@contextmanager
def read_versioned(
    path: str | os.PathLike[str], kind: str, newest: int, cure: str, key: str = "version"
) -> Iterator[dict[str, Any]]:
    """The file's content. Take it apart inside the block, where a wrong field is the file's fault.

    `kind` says what the file is, and `cure` what to do if it is damaged.
    """
    path = os.fspath(path)
    try:
        content = json.loads(read_text(path, kind))
        refuse_newer(path, content[key], newest)
        yield content
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise FileError(path, f"this is damaged, or is not a {kind}. {cure}") from error
