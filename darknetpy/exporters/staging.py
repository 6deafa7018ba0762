"""A folder in which an export is made and proved before it takes its place."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from darknetpy.errors import DarknetError, FileError
from darknetpy.formats.atomic import write_atomically


@contextmanager
def staging_beside(out: Path) -> Iterator[Path]:
    """On the disk that must hold the export anyway: the temporary folder is often small."""
    try:
        with tempfile.TemporaryDirectory(
            prefix=".darknetpy-", dir=out.parent, ignore_cleanup_errors=True
        ) as folder:
            yield Path(folder).absolute()
    except (DarknetError, BrokenPipeError):
        raise
    except OSError as error:
        raise FileError(
            str(out),
            f"cannot write the export ({error.strerror or error}). "
            "Check that its folder is writable and has room.",
        ) from error


def keep(staged: Path, path: Path) -> None:
    write_atomically(path, staged.read_bytes())
