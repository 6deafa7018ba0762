"""Quoting the commands that we print: for a POSIX shell, or for Windows' Command Prompt."""

import sys

if sys.platform == "win32":
    from mslex import join, quote
else:
    from shlex import join, quote

__all__ = ["join", "quote"]
