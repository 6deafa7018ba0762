"""The text of -help, but for the flags' own lines."""

from collections.abc import Iterable

from darknetpy.cli.commands import COMMANDS
from darknetpy.cli.commands.command import Command

EVERYDAY = ("fit", "detect", "review", "label", "add", "audit", "compare", "export", "undo")


def overview() -> str:
    others = {command.name: command for command in COMMANDS}
    everyday = [others.pop(name) for name in EVERYDAY if name in others]
    darknets = [others.pop(name) for name in list(others) if name.startswith("detector ")]
    darknets.append(others.pop("partial"))
    parts = (
        "usage: darknetpy COMMAND [flags]",
        _group("everyday commands", everyday),
        _group("other commands", others.values()),
        _group("Darknet's commands", darknets),
        "Add -help to a command for its flags.",
        f"example:\n  darknetpy {everyday[0].name} {everyday[0].example}",
    )
    return "\n\n".join(parts)


def _group(title: str, commands: Iterable[Command]) -> str:
    return "\n".join([f"{title}:", *(f"  {x.name:<24}{x.summary}" for x in commands)])


def usage(command: Command) -> str:
    forms = {"?": "[{}]", "*": "[{} ...]"}
    operands = " ".join(
        forms.get(name[-1], "{}").format(name.rstrip("?*").upper()) for name in command.operands
    )
    if command.takes_exports:
        operands = operands.replace("CFG WEIGHTS", "MODEL")
    return f"%(prog)s {operands} [flags]"


def description(command: Command) -> str:
    text = f"{command.summary[0].upper()}{command.summary[1:]}."
    if command.takes_exports:
        text += "\nMODEL is a project, or a cfg and its weights."
        text += " It may be an export too." * (command.name != "export")
    return text
