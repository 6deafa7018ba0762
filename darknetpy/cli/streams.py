"""Standard streams that are closed, in an old encoding, or that stop taking text."""

import io
import os
import sys
from contextlib import suppress

from darknetpy.errors import DarknetError


def require_streams() -> None:
    """Python leaves None for a stream that the shell closed."""
    is_closed = sys.stdout is None
    # In this order each takes its own descriptor, which a file of results would otherwise get.
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if is_closed:
        raise DarknetError(f"standard output is closed. To discard it, use > {os.devnull} instead.")


def use_utf8() -> None:
    """Windows gives files and pipes an old code page, which has few of the world's letters."""
    if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ:
        for stream in sys.stdin, sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper) and stream.encoding != "utf-8":
                stream.reconfigure(encoding="utf-8", errors=stream.errors)


def drop_unwritten() -> None:
    """Python would otherwise try again on its way out, complain, and change the exit status."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            with suppress(OSError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
