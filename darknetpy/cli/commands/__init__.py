"""Every command, with its operands and flags."""

from darknetpy.cli.commands import detection, machine, projects, training
from darknetpy.cli.commands.command import Command

COMMANDS: tuple[Command, ...] = (
    *training.COMMANDS,
    *detection.COMMANDS,
    *projects.COMMANDS,
    *machine.COMMANDS,
)

ALIASES = {"calc_anchors": "detector calc_anchors"}
