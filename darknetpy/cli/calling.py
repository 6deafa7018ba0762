"""Hands a command's flags to its function: each goes to the keyword that has its name."""

from argparse import Namespace
from collections.abc import Callable
from inspect import signature
from typing import Any, TypeVar

from darknetpy.cli.compute import options
from darknetpy.cli.inputs import overrides

Result = TypeVar("Result")


def call(
    function: Callable[..., Result], values: Namespace, /, *operands: Any, **others: Any
) -> Result:
    """A flag that is None leaves the function its own default. `others` beat the flags."""
    wanted = list(signature(function).parameters)[len(operands) :]
    offered = {name: value for name, value in vars(values).items() if value is not None}
    offered |= {"overrides": overrides(values), "verbose": True}
    if "kernels" in wanted:
        offered |= options(values)
    keywords = {name: offered[name] for name in wanted if name in offered}
    return function(*operands, **keywords | others)
