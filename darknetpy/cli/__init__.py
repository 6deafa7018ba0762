"""The command line: arguments in, text out. A command's module is imported only when it runs."""

import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from darknetpy import limits, progress
from darknetpy.cli import ranks, streams
from darknetpy.cli.parsing import parse
from darknetpy.errors import DarknetError, UsageError
from darknetpy.training.memory.oom import is_out_of_memory

OUT_OF_MEMORY = (
    "out of memory. Lower the size, as with -set width=320 -set height=320. "
    "In training, -cache off and a smaller batch also help."
)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _status_of(sys.argv[1:] if arguments is None else arguments)
    finally:
        streams.drop_unwritten()


def _status_of(arguments: Sequence[str]) -> int:
    # OpenCV reads this as it loads. It covers the rare formats whose headers we do not read.
    os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(limits.IMAGE_PIXELS)
    seat = ranks.Seat.given() if "train" in arguments else ranks.Seat()
    try:
        streams.require_streams()
        streams.use_utf8()
        with ranks.hushed(seat):
            return _run(arguments, seat)
    except DarknetError as error:
        message, status = str(error), 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        message, status = "interrupted.", 130
    except BrokenPipeError:  # the reader has seen enough, as `head` has
        return 141
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        message, status = OUT_OF_MEMORY, 1
    with suppress(BrokenPipeError):
        ranks.show_error(seat, message)
    return status


def _run(arguments: Sequence[str], seat: ranks.Seat) -> int:
    if not (request := parse(arguments)):
        return 0
    command, values = request
    values.arguments = list(arguments)
    with (
        progress.showing_layers("layers" in command.flags and values.layers),
        progress.running_command(arguments),
        ranks.joined(seat, values) if command.name == "detector train" else nullcontext(),
    ):
        status: int | None = importlib.import_module(f"{__name__}.{command.module}").run(values)
    return status or 0
