"""What a command is."""

from collections.abc import Mapping
from dataclasses import dataclass

from darknetpy.cli.flags import Flag


@dataclass(frozen=True)
class Command:
    name: str
    module: str  # in darknetpy.cli, with a function run(values)
    summary: str
    operands: tuple[str, ...]  # an optional one ends in ?, and a list in *
    flags: Mapping[str, Flag]  # a name takes a value in every command that has it, or in none
    example: str
    takes_exports: bool = False  # and projects: one word in place of its cfg and weights
