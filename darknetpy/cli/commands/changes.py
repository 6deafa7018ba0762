"""The commands that change a project."""

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import shared

COMMANDS = (
    Command(
        "undo",
        "undo",
        "take back the last change that a command made to a project",
        ("project",),
        shared("dry_run"),
        "project",
    ),
)
