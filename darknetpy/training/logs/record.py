"""Keeping a run's cfg, class names and command line beside its weights."""

import os
from collections.abc import Mapping
from dataclasses import fields
from datetime import datetime

from darknetpy import __version__, progress
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.run_record import RunRecord
from darknetpy.graph.cfg import Cfg
from darknetpy.system import shell
from darknetpy.training.options import TrainOptions


def write_record(
    record: RunRecord,
    data: str,
    cfg: str,
    names: list[str] | None,
    options: TrainOptions,
    seed: int,
) -> None:
    """A run that goes on adds its command to those before it."""
    text = Cfg.read(cfg).with_net(_settings(options.overrides or {})).text
    write_atomically(record.cfg, text.encode())
    if names:
        write_atomically(record.names, "".join(f"{name}\n" for name in names).encode())
    arguments = progress.command_line()
    command = shell.join(["darknetpy", *arguments]) if arguments else _call(data, cfg, options)
    lines = [
        f"# {datetime.now():%Y-%m-%d %H:%M}, darknetpy {__version__}, seed {seed}",
        f"# in {os.getcwd()!r}",
        command,
    ]
    earlier = record.command.read_bytes() if record.command.is_file() else b""
    write_atomically(record.command, earlier, os.fsencode("\n".join(lines) + "\n"))


def _settings(overrides: Mapping[str, object]) -> dict[str, object]:
    return {key.lower(): int(x) if isinstance(x, bool) else x for key, x in overrides.items()}


def _call(data: str, cfg: str, options: TrainOptions) -> str:
    values = ((field, getattr(options, field.name)) for field in fields(options))
    keywords = (f"{field.name}={value!r}" for field, value in values if value != field.default)
    return f"darknetpy.train({', '.join([repr(data), repr(cfg), *keywords])})"
