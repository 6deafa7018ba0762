"""Every command, with its operands and flags."""

from darknetpy.cli.commands import (
    changes,
    conversion,
    deployment,
    detection,
    machine,
    projects,
    training,
)
from darknetpy.cli.commands.command import Command

COMMANDS: tuple[Command, ...] = (
    *training.COMMANDS,
    *detection.COMMANDS,
    *projects.COMMANDS,
    *changes.COMMANDS,
    *conversion.COMMANDS,
    *deployment.COMMANDS,
    *machine.COMMANDS,
)

ALIASES = {"calc_anchors": "detector calc_anchors"}
