"""Builds for other platforms, and runs under their emulators. See docs/platforms.md."""

import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build/platforms"


def run(*command, environment=None, cwd=None):
    """Exits with 1 if the command fails."""
    words = list(map(str, command))
    print("+", shlex.join(words), flush=True)
    variables = os.environ | {name: str(value) for name, value in (environment or {}).items()}
    if status := subprocess.run(words, env=variables, cwd=cwd, stdin=subprocess.DEVNULL).returncode:
        raise SystemExit(f"error: {Path(words[0]).name} exited with status {status}.")
