"""Progress bars, shown on a terminal only, and lines of text that do not tear them."""

import errno
import functools
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from darknetpy.errors import OutputError

_shown: list[Any] = []
_quiet = ContextVar("quiet", default=False)
_layers = ContextVar("layers", default=False)
_arguments = ContextVar[Sequence[str]]("arguments", default=())


@contextmanager
def quiet(on: bool = True) -> Iterator[None]:
    """For callers in Python: nothing is printed, and a warning becomes one of Python's."""
    token = _quiet.set(on)
    try:
        yield
    finally:
        _quiet.reset(token)


@contextmanager
def showing_layers(on: bool) -> Iterator[None]:
    """The command line's -layers."""
    token = _layers.set(on)
    try:
        yield
    finally:
        _layers.reset(token)


def shows_layers() -> bool:
    """Whether the user asked for the layer table, in place of its summary."""
    return _layers.get()


@contextmanager
def running_command(arguments: Sequence[str]) -> Iterator[None]:
    token = _arguments.set(arguments)
    try:
        yield
    finally:
        _arguments.reset(token)


def command_line() -> Sequence[str]:
    """The arguments of the command that is running, for a run's record. Empty in a Python call."""
    return _arguments.get()


def on_terminal() -> bool:
    return sys.stdout.isatty() and not _quiet.get()


def _write(text: str, stream: TextIO) -> None:
    if _quiet.get():
        return
    # Names and paths come from files, and must not be able to steer the terminal.
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    with writing_to(stream):
        if _shown:
            _shown[-1].write(text, file=stream)
        else:
            print(text, file=stream, flush=True)


@contextmanager
def writing_to(stream: TextIO) -> Iterator[None]:
    """Lost results are an error. Lost remarks are not, and there is nowhere to tell of them."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as failure:
        if sys.platform == "win32" and failure.errno == errno.EINVAL:  # its word for a closed pipe
            raise BrokenPipeError(errno.EPIPE, failure.strerror) from failure
        if stream is sys.stdout:
            raise OutputError(
                f"cannot write to standard output ({failure.strerror}). "
                "Make room on its disk, or redirect it to another file."
            ) from failure


def say(text: str) -> None:
    _write(text, sys.stdout)


def aside(text: str) -> None:
    """For the reader's eyes, in a command whose standard output is parsed by scripts."""
    _write(text, sys.stderr)


def warn(text: str) -> None:
    if _quiet.get():
        warnings.warn(text, stacklevel=2)
    _write(f"warning: {text}", sys.stderr)


def warner() -> Callable[[str], None]:
    """`warn` as it works here and now, for use later or in another thread."""
    return functools.partial(_warn_as, _quiet.get())


def _warn_as(is_quiet: bool, text: str) -> None:
    with quiet(is_quiet):
        warn(text)


def error(text: str) -> None:
    _write(f"error: {text}", sys.stderr)


def notice(text: str) -> None:
    _write(f"notice: {text}", sys.stderr)


class Bar:
    def __init__(self, drawn: Any) -> None:
        self._drawn = drawn

    def advance(self, count: int = 1, status: str = "") -> None:
        if self._drawn is not None:
            self._drawn.set_postfix_str(status, refresh=False)
            self._drawn.update(count)

    def set_total(self, total: int) -> None:
        if self._drawn is not None:
            self._drawn.total = total


@contextmanager
def bar(title: str, total: int, done: int = 0, unit: str = "img") -> Iterator[Bar]:
    """A bar with the rate and the time left. It stays hidden for work that ends at once."""
    if not on_terminal():
        yield Bar(None)
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {rate_noinv_fmt}, {remaining} left{postfix}"
    with tqdm(
        desc=title,
        total=total,
        initial=done,
        unit=f" {unit}",
        file=sys.stdout,
        leave=False,
        delay=0.3,
        dynamic_ncols=True,
        bar_format=layout,
    ) as drawn:
        _shown.append(drawn)
        try:
            yield Bar(drawn)
        finally:
            _shown.pop()
