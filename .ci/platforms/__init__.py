"""Builds for other platforms, and runs under their emulators. See docs/architecture.md."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build/platforms"


def run(*command, environment=None, cwd=None):
    """Exits with 1 if the command fails."""
    words = list(map(str, command))
    print("+", shlex.join(words), flush=True)
    variables = os.environ | {name: str(value) for name, value in (environment or {}).items()}
    # Through a pipe, since Python under Wine cannot write to a file that the shell opened.
    with subprocess.Popen(
        words, env=variables, cwd=cwd, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
    ) as child:
        while block := child.stdout.read1():
            os.write(sys.stdout.fileno(), block)
    if child.returncode:
        raise SystemExit(f"error: {Path(words[0]).name} exited with status {child.returncode}.")
