"""The exceptions that a user is shown. Each message says what is wrong, where, and the fix."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass


class DarknetError(Exception):
    """A problem that the user can mend. The command line prints it without a traceback."""

    def __str__(self) -> str:
        return without_secrets(super().__str__())


class UsageError(DarknetError):
    """The command line is wrong."""


class DeviceError(DarknetError):
    """The hardware or the build cannot run what was asked for."""


class TrainingError(DarknetError):
    """A run cannot go on."""


class OutputError(DarknetError, OSError):
    """Standard output takes no more text, though it has a reader."""


@dataclass(frozen=True)
class Place:
    """A file, or a line of one."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class FileError(DarknetError):
    """A file is missing, unreadable or wrong."""

    def __init__(self, place: Place | str, problem: str) -> None:
        super().__init__(place, problem)

    def __str__(self) -> str:
        return ": ".join(without_secrets(str(part)) for part in self.args)


def suggestion(word: str, known: Iterable[str], closeness: float = 0.6) -> str:
    """A sentence that offers the nearest known word, or nothing if none is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=closeness)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def without_secrets(text: str) -> str:
    """Each address loses its login, its query, and the keys in its path. Logs get shared."""

    def shorten(match: re.Match[str]) -> str:
        scheme, rest = match.groups()
        rest = re.sub(r"[?&;][\w.-]+=.*", "", rest).rpartition("@")[2]
        rest = re.sub(r"[?#].*|(?<=/)[^/]*=.*", "", rest)
        if not scheme.lower().endswith(("http://", "https://", "file://")):
            rest = re.sub(r"(?<=/)[\w-]{16,}", "...", rest)  # a stream's key
        return scheme + rest

    return re.sub(r"(\b\w{2,9}://)(\S+)", shorten, text)
