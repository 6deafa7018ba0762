"""Writing a project's folder: whole, or not at all."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError
from darknetpy.formats.coco_ids import CocoFile, coco_ids_text
from darknetpy.formats.labels import label_lines
from darknetpy.importers.labelled import Example
from darknetpy.importers.source import PROJECT_MARK, TEST, TRAIN, VALID, Store
from darknetpy.importers.tree import is_within
from darknetpy.system.links import Linker

DATA = "obj.data"
NAMES = "obj.names"
COCO_IDS = "coco_ids.json"
STORE = "source"


def _refuse_if_taken(folder: Path) -> None:
    if os.path.lexists(folder) and not (os.path.isdir(folder) and not _entries(folder)):
        raise FileError(
            str(folder),
            "this exists, and init overwrites nothing. Give -out a new or empty folder.",
        )


def write_project(
    folder: Path, examples: list[Example], names: list[str], copy: bool = False
) -> None:
    """Inside `new_project`. The .data file comes last, so a folder that has one is whole."""
    links = link_names(examples)
    linker = Linker()
    lists = {
        part: [f"images/{links[x.image]}" for x in examples if x.part == part]
        for part in (TRAIN, VALID, TEST)
    }
    valid = [x for x in examples if x.part == VALID]
    with progress.bar("copying images" if copy else "linking images", len(links)) as bar:
        # Labels go beside the links, which is where Darknet looks too.
        (folder / "images").mkdir()
        (folder / "backup").mkdir()
        for example in {x.image: x for x in examples}.values():
            link = folder / "images" / links[example.image]
            if copy:
                shutil.copyfile(example.image, link)
            else:
                linker.link(link, _link_target(link, example.image, folder))
            _write(link.with_suffix(".txt"), label_lines(example.boxes))
            bar.advance()
        if any(len(x.difficult) for x in valid):
            (folder / "difficult").mkdir()
            lists["difficult"] = [f"difficult/{links[x.image]}" for x in valid]
            for example, line in zip(valid, lists["difficult"], strict=True):
                _write((folder / line).with_suffix(".txt"), label_lines(example.difficult))
        lists = {key: lines for key, lines in lists.items() if lines}
        for key, lines in lists.items():
            _write(folder / f"{key}.txt", lines)
        _write(folder / NAMES, names)
        keys = [f"{key} = {key}.txt" for key in lists if key != TEST]
        if coco_files := _coco_files(examples, links, names):
            _write(folder / COCO_IDS, [coco_ids_text(coco_files)])
            keys.append(f"coco_ids = {COCO_IDS}")
        _write(
            folder / DATA,
            [f"classes = {len(names)}", *keys, f"names = {NAMES}", "backup = backup", "root = ."],
        )


def is_kept_in(image: str, folder: Path) -> bool:
    return is_within(os.path.realpath(image), os.path.realpath(folder))


def _coco_files(examples: list[Example], links: dict[str, str], names: list[str]) -> list[CocoFile]:
    files: dict[str, CocoFile] = {}
    for example in examples:
        if origin := example.coco:
            if origin.file not in files:
                files[origin.file] = CocoFile(
                    origin.file, [*map(origin.category_ids.get, names)], {}
                )
            files[origin.file].image_ids[f"images/{links[example.image]}"] = origin.image_id
    return list(files.values())


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError as error:
        problem = f"cannot read the folder ({error.strerror}). Give -out another."
        raise FileError(str(folder), problem) from error


@contextmanager
def new_project(folder: Path) -> Iterator[Store]:
    """Makes the folder, and leaves nothing in it if anything goes wrong."""
    _refuse_if_taken(folder)
    existed = os.path.isdir(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _write(folder / PROJECT_MARK, ["darknetpy init made this folder."])
        yield Store(folder / STORE)
    except BaseException as error:
        for entry in _entries(folder) if existed else [folder]:
            if entry.is_file():
                entry.unlink()
            shutil.rmtree(entry, ignore_errors=True)
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            file = os.fsdecode(error.filename2 or error.filename or folder)
            if not is_within(file, str(folder)) and not is_within(str(folder), file):
                raise FileError(file, f"cannot read this ({error.strerror}).") from error
            problem = f"cannot write the project ({error.strerror}). Give -out another folder."
            raise FileError(str(folder), problem) from error
        raise


def _link_target(link: Path, image: str, folder: Path) -> str:
    target = os.path.realpath(image)
    if is_kept_in(image, folder):  # so that it moves with the project
        return os.path.relpath(target, os.path.realpath(link.parent))
    return target


def link_names(examples: list[Example], taken: Iterable[str] = ()) -> dict[str, str]:
    """For each image. `taken` are the files that are in the folder already."""
    counts = {os.path.splitext(name)[0].lower(): 1 for name in taken}
    return {x: free_name(x, counts) for x in dict.fromkeys(example.image for example in examples)}


def free_name(image: str, counts: dict[str, int]) -> str:
    """Its own name, unless a list would misread it or another's labels would share it.

    `counts` has the stems that are taken, in lower case, and gains this one.
    """
    stem, ending = os.path.splitext(os.path.basename(image))
    name = stem = "".join(c if c.isprintable() else "_" for c in re.sub(r"[#\\]", "_", stem))
    while name.lower() in counts:
        counts[stem.lower()] += 1
        name = f"{stem}_{counts[stem.lower()]}"
    counts[name.lower()] = 1
    return name + ending


def _write(path: Path, lines: Iterable[str]) -> None:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode(errors="replace"))
