"""Running what may crash or hang in a process of its own, so that it becomes a message."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

WINDOWS_CRASH = 0xC0000000  # from which its statuses are faults, such as an access violation


class Outcome(NamedTuple):
    output: str
    fault: str | None


def module(name: str, *arguments: str) -> list[str]:
    # The child must import what we did, and nothing from the current folder (-P).
    return [sys.executable, "-P", "-m", name, *arguments]


def run(command: Sequence[str], timeout: float, request: bytes = b"") -> Outcome:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "PYTHONIOENCODING": "utf-8",
    }
    try:
        result = subprocess.run(
            command, input=request, capture_output=True, timeout=timeout, env=environment
        )
    except subprocess.TimeoutExpired as late:
        return Outcome(_text(late.stdout or b""), f"it hung for {timeout:g} seconds.")
    return Outcome(_text(result.stdout), _fault(result.returncode, _text(result.stderr)))


def _text(output: bytes) -> str:
    return output.decode(errors="replace").strip()


def _fault(status: int, complaints: str) -> str | None:
    if status == 0:
        return None
    if status < 0:
        return f"it crashed with signal {-status} ({signal.strsignal(-status)})."
    if status >= WINDOWS_CRASH:
        return f"it crashed with status {status:#x}."
    lines = complaints.splitlines()
    errors = [line for line in lines if "Error" in line]
    return (errors or lines or [f"it exited with status {status}."])[-1]
