"""The command line: arguments in, text out. A command's module is imported only when it runs."""

import importlib
import os
import sys
from collections.abc import Sequence

from darknetpy import limits, progress
from darknetpy.cli.parsing import parse
from darknetpy.errors import DarknetError, UsageError

OUT_OF_MEMORY = (
    "out of memory. To train, raise subdivisions, as with -set subdivisions=32. "
    "Otherwise lower the size, as with -set width=320 -set height=320."
)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # OpenCV reads this as it loads, and then refuses a larger image from its header alone.
    os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(limits.IMAGE_PIXELS)
    try:
        if request := parse(arguments):
            command, values = request
            values.arguments = list(arguments)
            status: int | None = importlib.import_module(f"{__name__}.{command.module}").run(values)
            return status or 0
    except DarknetError as error:
        return _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        return _fail("interrupted.", 130)
    except BrokenPipeError:
        # Otherwise Python complains again as it flushes the pipe on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        return _fail(OUT_OF_MEMORY, 1)
    except RuntimeError as error:
        if "out of memory" in str(error) or "can't allocate memory" in str(error):
            return _fail(OUT_OF_MEMORY, 1)
        raise
    return 0


def _fail(message: str, status: int) -> int:
    progress.error(message)
    return status
