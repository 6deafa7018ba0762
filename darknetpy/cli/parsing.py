"""Darknet's way with arguments: flags anywhere, with one dash or two, and - or _ between words."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from darknetpy import __version__, progress
from darknetpy.cli import unused_flags
from darknetpy.cli.commands import ALIASES, COMMANDS
from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import IDLE_FLAGS, Flag
from darknetpy.cli.help import description, overview, usage
from darknetpy.errors import UsageError, suggestion
from darknetpy.formats.model_names import is_whole_model
from darknetpy.formats.outputs import EXPORT_SUFFIXES

_TAKEN = {name: flag for command in COMMANDS for name, flag in command.flags.items()}
_KNOWN = IDLE_FLAGS | _TAKEN | dict.fromkeys(("help", "h", "version"), Flag())
_SPELLINGS = {name.lower(): name for name in _KNOWN}

Given = list[tuple[str, str | None]]  # each flag, with its value if it takes one


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} -help`.")


def parse(arguments: Sequence[str]) -> tuple[Command, argparse.Namespace] | None:
    """None if the arguments only asked for help or the version, which is then printed."""
    words, given, unknown = _separate(arguments)
    names = {name for name, _ in given}
    wants_help = bool(names & {"help", "h"}) or words[:1] == ["help"]
    words = words[1:] if words[:1] == ["help"] else words
    if "version" in names:
        progress.say(f"darknetpy {__version__}")
        return None
    if words in ([], ["detector"]) and not unknown:
        if not wants_help:
            raise UsageError(f"name a command.\n\n{overview()}")
        progress.say(overview())
        return None
    if unknown:
        raise _unknown_flag(unknown[0], words)
    command, operands = _find_command(words)
    parser = _parser(command)
    if wants_help:
        progress.say(parser.format_help().rstrip())
        return None
    taken = _taken_by(command, given)
    flags = [f"-{name}" if value is None else f"-{name}={value}" for name, value in taken]
    has_no_weights = _names_whole_model(command, operands)
    if has_no_weights:
        operands.insert(command.operands.index("weights"), "")
    values = parser.parse_args([*flags, *operands])
    if has_no_weights:
        values.weights = None
    unused_flags.reconcile(command, values, {name for name, _ in taken})
    return command, values


def _names_whole_model(command: Command, operands: list[str]) -> bool:
    """Whether one word stands for the cfg and the weights."""
    given = dict(zip(command.operands, operands, strict=False))
    cfg = given.get("cfg", "")
    if command.takes_exports:
        # A cfg after that word shows files in the wrong order, which reading them will explain.
        is_swapped = given.get("weights", "").lower().endswith(".cfg")
        # Likewise a mistyped project, which should not be asked for its weights.
        is_alone = bool(cfg) and "weights" not in given and not cfg.lower().endswith(".cfg")
        return is_alone or (is_whole_model(cfg) and not is_swapped)
    if cfg.lower().endswith(EXPORT_SUFFIXES):
        raise UsageError(
            f"{cfg} is an export, and {command.name} needs a cfg. `detector map`, `test` "
            "and `demo` take exports."
        )
    return False


def _unknown_flag(spelling: str, words: list[str]) -> UsageError:
    try:
        command, _ = _find_command(words or [""])
    except UsageError:  # the flag's value may stand where the command should
        return UsageError(f"unknown flag {spelling}. See `darknetpy -help`.")
    hint = unused_flags.hint(command, spelling.lstrip("-"))
    return UsageError(f"unknown flag {spelling}.{hint} See `{_program()} {command.name} -help`.")


def _taken_by(command: Command, given: Given) -> Given:
    taken: Given = []
    for spelt, value in given:
        name = spelt if spelt in command.flags else unused_flags.settle(command, spelt, value)
        if name is None:
            continue
        earlier = dict(taken).get(name, value)
        if earlier != value and not command.flags[name].repeats:
            progress.notice(f"-{name} is given twice, and {value} counts, not {earlier}.")
        taken.append((name, value))
    return taken


def _separate(arguments: Sequence[str]) -> tuple[list[str], Given, list[str]]:
    """The words that are no flags, the known flags, and the unknown ones."""
    words: list[str] = []
    given: Given = []
    unknown: list[str] = []
    # A script saved on Windows leaves a carriage return on its last word.
    rest = (argument.rstrip("\r") for argument in arguments)
    for argument in rest:
        spelling, equals, attached = argument.partition("=")
        name = _SPELLINGS.get(spelling.lstrip("-").replace("-", "_").lower())
        if not argument.startswith("-"):
            words.append(argument)
        elif name is None:
            unknown.append(spelling)
        elif _KNOWN[name].value is None and not equals:
            given.append((name, None))
        elif (value := attached if equals else next(rest, None)) is None or _is_flag(value):
            raise UsageError(f"-{name} needs a value: -{name} {_KNOWN[name].value}.")
        else:
            given.append((name, value))
    return words, given, unknown


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word.lstrip("-")[:1].isalpha()


def _find_command(words: list[str]) -> tuple[Command, list[str]]:
    count = 2 if words[0] == "detector" else 1
    name = " ".join(words[:count]).replace("-", "_")
    for command in COMMANDS:
        if command.name == ALIASES.get(name, name):
            return command, words[count:]
    known = [command.name for command in COMMANDS]
    hint = suggestion(f"detector {name}", known, 1) or suggestion(name, known, 0.85)
    raise UsageError(f"there is no command `{name}`.{hint} The commands are: {', '.join(known)}.")


def _parser(command: Command) -> _Parser:
    parser = _Parser(
        prog=f"{_program()} {command.name}",
        usage=usage(command),
        description=description(command),
        epilog=f"example:\n  {_program()} {command.name} {command.example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
        allow_abbrev=False,
    )
    for operand in command.operands:
        name = operand.rstrip("?*")
        settings: dict[str, Any] = (
            {} if name == operand else {"nargs": operand[-1], "default": None}
        )
        if operand.endswith("*"):
            settings["default"] = []
        parser.add_argument(name, metavar=name.upper(), help=argparse.SUPPRESS, **settings)
    for name, flag in command.flags.items():
        if flag.value is None:
            parser.add_argument(f"-{name}", action="store_true", dest=flag.keyword, help=flag.help)
            continue
        parser.add_argument(
            f"-{name}",
            action="append" if flag.repeats else "store",
            dest=flag.keyword,
            type=flag.convert,
            default=flag.default,
            metavar=flag.value,
            help=flag.help + (f" (default: {flag.default})" if flag.default is not None else ""),
        )
    return parser


def _program() -> str:
    """The device's wheel has a command of another name."""
    name = Path(sys.argv[0]).stem
    return name if name == "darknetpy-runtime" else "darknetpy"
