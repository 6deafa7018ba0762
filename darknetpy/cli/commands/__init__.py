"""Every command, with its operands and flags."""

from darknetpy.cli.commands import changes, deployment, detection, machine, projects, training
from darknetpy.cli.commands.command import Command

COMMANDS: tuple[Command, ...] = (
    *training.COMMANDS,
    *detection.COMMANDS,
    *projects.COMMANDS,
    *changes.COMMANDS,
    *deployment.COMMANDS,
    *machine.COMMANDS,
)

ALIASES = {"calc_anchors": "detector calc_anchors"}
