"""A .zip as a source, and the folder that unpacking a Windows .zip leaves on Linux."""

import os
import re
import shutil
import zipfile
import zlib
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError
from darknetpy.formats.paths import as_file_name
from darknetpy.importers.source import Store
from darknetpy.importers.tree import walk
from darknetpy.system.links import Linker

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError)


def opened(source: str, store: Store) -> str:
    """The source itself, or the folder in `store` that stands for it."""
    if source.lower().endswith(".zip") and os.path.isfile(source):
        folder = store.new_folder(Path(source).stem)
        _unpack(source, folder)
        progress.say(f"Unpacked {source} into {folder}.")
    elif os.path.isdir(source) and any("\\" in name for name in os.listdir(source)):
        files = [os.path.relpath(file, source) for file in walk(source)]
        if 2 * sum("\\" in file for file in files) < len(files):
            return source
        folder = store.new_folder(os.path.basename(os.path.abspath(source)))
        linker = Linker()
        for file in files:
            linker.link(_new_place(file, folder, source), os.path.abspath(f"{source}/{file}"))
        progress.say(f"The names in {source} have backslashes for folders. {folder} links to them.")
    else:
        return source
    while len(entries := _visible(folder)) == 1 and entries[0].is_dir():
        folder = entries[0]
    return str(folder)


def _visible(folder: Path) -> list[Path]:
    return [x for x in folder.iterdir() if not x.name.startswith((".", "__MACOSX"))]


def _unpack(path: str, folder: Path) -> None:
    """Every entry becomes a plain file inside `folder`, whatever the archive says that it is."""
    try:
        with _open(path) as archive:
            entries = [x for x in archive.infolist() if not x.filename.endswith(("/", "\\"))]
            _check(path, entries, folder)
            with progress.bar("unpacking", len(entries)) as bar:
                for entry in entries:
                    place = _new_place(entry.filename, folder, path)
                    with archive.open(entry) as packed, place.open("xb") as file:
                        shutil.copyfileobj(packed, file)
                    bar.advance()
    except DAMAGE as error:
        problem = f"this is damaged or not a .zip ({error}). Download or copy it again."
        raise FileError(path, problem) from error
    except (NotImplementedError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        problem = f"cannot unpack it ({reason}). Unpack it yourself, and give the folder."
        raise FileError(path, problem) from error


def _open(path: str) -> zipfile.ZipFile:
    try:  # macOS and Linux write their names in UTF-8 without marking them so
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _check(path: str, entries: list[zipfile.ZipInfo], folder: Path) -> None:
    if any(entry.flag_bits & 1 for entry in entries):
        raise FileError(path, "this needs a password. Unpack it yourself, and give the folder.")
    # zipfile stops at an entry's stated size, so this bounds what is written.
    needed = sum(entry.file_size for entry in entries)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise FileError(
            path,
            f"unpacked, this takes {needed / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB are free. "
            "Give -out a folder on another disk.",
        )


def _new_place(name: str, folder: Path, source: str) -> Path:
    """Where an entry goes, with its folders made. A drive or a leading slash is dropped."""
    steps = [x for x in re.split(r"[/\\]", re.sub(r"^\w:(?=[/\\])", "", name)) if x.strip(". ")]
    if ".." in re.split(r"[/\\]", name) or not steps:
        raise FileError(source, f"{name!r} would land outside the dataset. Zip the folder again.")
    place = folder.joinpath(*map(as_file_name, steps))
    if os.path.lexists(place):
        raise FileError(source, f"{name!r} is here twice. Zip the folder again.")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place
