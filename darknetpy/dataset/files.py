"""Every file that a project consists of, so that no output takes the place of one."""

from collections.abc import Iterator
from contextlib import suppress

from darknetpy import progress
from darknetpy.dataset.listing import Listed, read_listing
from darknetpy.errors import FileError
from darknetpy.formats.datafile import FILE_KEYS, DataFile


def named_by(data: DataFile) -> Iterator[str]:
    """The .data file, its lists and its names file."""
    yield data.path
    yield from (entry.value for entry in map(data.file, FILE_KEYS) if entry)


def project_files(data: DataFile) -> Iterator[str]:
    """The lists are read only when their turn comes. What is wrong with them is told elsewhere."""
    yield from named_by(data)
    for key in "valid", "train", "difficult":
        listed: list[Listed] = []
        with suppress(FileError), progress.quiet():
            _, listed = read_listing(data, key)
        for entry in listed:
            yield entry.image
            yield entry.label
