"""Standard streams that are closed, or that stop taking text."""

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
        raise DarknetError("standard output is closed. To discard it, use > /dev/null instead.")


def drop_unwritten() -> None:
    """Python would otherwise try again on its way out, complain, and change the exit status."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            with suppress(OSError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
