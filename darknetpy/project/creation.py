"""Making a project from a source: whole, or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError
from darknetpy.formats import model_labelled
from darknetpy.formats.coco_ids import CocoFile, coco_ids_text, place_of
from darknetpy.formats.datafile import MARK_TEXT, PROJECT_MARK
from darknetpy.formats.labels import label_lines
from darknetpy.formats.unlabelled import unlabelled_text
from darknetpy.importers.gather import Gathered
from darknetpy.importers.importing import Import
from darknetpy.importers.labelled import Example
from darknetpy.importers.source import TEST, TRAIN, VALID, Store
from darknetpy.importers.tree import is_within
from darknetpy.project import journal, layout
from darknetpy.project.locks import write_lock
from darknetpy.project.origin import Origin, example_digest, import_settings
from darknetpy.system.links import Linker, clone_or_copy, disk_space


@dataclass(frozen=True)
class Draft:
    """A project that is being made."""

    folder: Path
    found: Gathered  # whose images are now the project's own
    summary: str  # a sentence on how it holds them

    def write(self, name: str, text: str) -> None:
        _note(self.folder, [name])
        (self.folder / name).write_bytes(text.encode())


STAGED_DATA = f".{layout.DATA}.tmp"
# All that an import writes, beside a draft's own files.
WRITTEN = (
    *(layout.IMAGES, layout.DIFFICULT, layout.STORE, layout.BACKUP),
    *(f"{key}.txt" for key in (TRAIN, VALID, TEST, layout.DIFFICULT)),
    *(layout.NAMES, layout.COCO_IDS, layout.ORIGIN, model_labelled.NAME),
    *(layout.UNLABELLED, STAGED_DATA, layout.DATA, PROJECT_MARK),
)


@contextmanager
def new_project(folder: Path, source: Import, link: bool = False) -> Iterator[Draft]:
    """The .data file comes last, so a folder that has one is whole."""
    journal.recover(source.source)  # which may be a project itself
    with _claimed(folder):
        store = Store(folder / layout.STORE)
        found = source.gather(store)
        names = found.names.names
        origin = Origin(import_settings(source), source.seed, {name: name for name in names})
        origin.examples = sorted({example_digest(x, names) for x in found.examples})
        (folder / layout.ORIGIN).write_bytes(origin.text().encode())
        examples, summary = _hold_images(folder, found.examples, link)
        shutil.rmtree(store.folder, ignore_errors=True)
        keys = _write_labels_and_lists(folder, examples, names)
        yield Draft(folder, replace(found, examples=examples), summary)
        _write_data_file(folder, keys)


def empty_project(folder: Path) -> None:
    """With no images and no classes, for `review` to fill."""
    with _claimed(folder):
        keys = _write_labels_and_lists(folder, [], [])
        for side in TRAIN, VALID:
            _write(folder / f"{side}.txt", [])
            keys[side] = f"{side}.txt"
        _write_data_file(folder, keys)


def _write_data_file(folder: Path, keys: dict[str, object]) -> None:
    _write(folder / STAGED_DATA, (f"{key} = {value}" for key, value in keys.items()))
    (folder / STAGED_DATA).replace(folder / layout.DATA)


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Makes and locks the folder, and leaves nothing in it if anything goes wrong."""
    existed = os.path.isdir(folder)
    try:
        if _is_taken(folder):
            raise _taken(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with write_lock(folder):
            if _is_taken(folder):
                raise _taken(folder)
            _clear(folder)
            if set(os.listdir(folder)) != {layout.WRITE_LOCK}:
                raise _taken(folder)
            try:
                _note(folder, [])
                _write(folder / PROJECT_MARK, [MARK_TEXT])
                yield
                (folder / layout.IMPORTING).unlink()
            finally:
                _clear(folder)
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            raise
        file = os.fsdecode(error.filename2 or error.filename or folder)
        if not is_within(file, str(folder)) and not is_within(str(folder), file):
            raise FileError(file, f"cannot read this ({error.strerror}).") from error
        problem = (
            f"cannot write the project ({error.strerror}). Give -out another folder. "
            "With -link, the images take no room."
        )
        raise FileError(str(folder), problem) from error
    finally:
        if not existed:
            with suppress(OSError):  # it goes only if it is empty
                folder.rmdir()


def _is_taken(folder: Path) -> bool:
    if not os.path.isdir(folder):
        return os.path.lexists(folder)
    entries = set(os.listdir(folder)) - {layout.WRITE_LOCK}
    return bool(entries) and (layout.IMPORTING not in entries or layout.DATA in entries)


def _taken(folder: Path) -> FileError:
    problem = "this exists, and darknetpy overwrites nothing. Give -out a new or empty folder."
    return FileError(str(folder), problem)


def _note(folder: Path, names: list[str]) -> None:
    """Marks the import as unfinished, and lists more files that are its own."""
    with (folder / layout.IMPORTING).open("a", encoding="utf-8") as file:
        file.writelines(f"{name}\n" for name in names)


def _clear(folder: Path) -> None:
    """Removes what an unfinished import wrote, and nothing else."""
    mark = folder / layout.IMPORTING
    if mark.is_file():
        own = {*WRITTEN, *mark.read_text("utf-8").splitlines()}
        for path in [x for x in folder.iterdir() if x.name in own]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        mark.unlink()


def _hold_images(folder: Path, examples: list[Example], link: bool) -> tuple[list[Example], str]:
    """An image that was unpacked or converted has no other file, so it is never linked to."""
    images = folder / layout.IMAGES
    images.mkdir()
    names = layout.free_names(example.image for example in examples)
    linker = Linker()
    copied = 0  # bytes
    cloned = 0
    with progress.bar("linking images" if link else "copying images", len(names)) as bar:
        for image, name in names.items():
            path = images / name
            if layout.is_kept_in(image, folder):
                os.replace(image, path)
                copied += path.stat().st_size
            elif link:
                linker.link(path, os.path.realpath(image))
            elif clone_or_copy(image, path):
                cloned += 1
            else:
                copied += path.stat().st_size
            bar.advance()
    if link and any(map(Path.is_symlink, images.iterdir())):
        summary = "The project links to its images, so leave the originals as and where they are."
    elif link and not copied:
        summary = "The project's images are second names of the originals, so do not edit those."
    elif cloned == len(names):
        summary = "The project holds its images as clones, which take no more room on this disk."
    else:
        summary = f"The project holds copies of its images, which take {disk_space(copied)}."
    return [replace(x, image=str(images / names[x.image])) for x in examples], summary


def _write_labels_and_lists(
    folder: Path, examples: list[Example], names: list[str]
) -> dict[str, object]:
    """Returns the keys of the .data file."""
    (folder / layout.BACKUP).mkdir()
    marks = {}
    for example in examples:
        image = Path(example.image)
        # Labels go beside the images, which is where Darknet looks too.
        text = _write(image.with_suffix(".txt"), label_lines(example.boxes))
        if example.is_model_labelled:
            marks[image.name] = text
    if marks:
        (folder / model_labelled.NAME).write_bytes(
            model_labelled.model_labelled_text(marks).encode()
        )
    lists = {
        part: [_line(layout.IMAGES, x) for x in examples if x.part == part]
        for part in (TRAIN, VALID, TEST)
    }
    valid = [x for x in examples if x.part == VALID]
    if any(len(x.difficult) for x in valid):
        (folder / layout.DIFFICULT).mkdir()
        lists["difficult"] = [_line(layout.DIFFICULT, x) for x in valid]
        for example, line in zip(valid, lists["difficult"], strict=True):
            _write((folder / line).with_suffix(".txt"), label_lines(example.difficult))
    keys: dict[str, object] = {"classes": len(names)}
    for key, lines in lists.items():
        if lines:
            _write(folder / f"{key}.txt", lines)
            keys[key] = f"{key}.txt"
    if any(example.unlabelled for example in examples):
        gaps = {
            name: {place_of(x.image) for x in examples if name in x.unlabelled} for name in names
        }
        path = folder / layout.UNLABELLED
        path.write_bytes(unlabelled_text(gaps, str(path)).encode())
        keys["unlabelled"] = layout.UNLABELLED
    if coco_files := _coco_files(examples, names):
        (folder / layout.COCO_IDS).write_bytes(coco_ids_text(coco_files).encode())
        keys["coco_ids"] = layout.COCO_IDS
    _write(folder / layout.NAMES, names)
    return keys | {"names": layout.NAMES, "backup": layout.BACKUP, "root": "."}


def _coco_files(examples: list[Example], names: list[str]) -> list[CocoFile]:
    files: dict[str, CocoFile] = {}
    for example in examples:
        if coco := example.coco:
            if coco.file not in files:
                files[coco.file] = CocoFile(coco.file, [*map(coco.category_ids.get, names)], {})
            files[coco.file].image_ids[_line(layout.IMAGES, example)] = coco.image_id
    return list(files.values())


def _line(folder: str, example: Example) -> str:
    return f"{folder}/{os.path.basename(example.image)}"


def _write(path: Path, lines: Iterable[str]) -> str:
    text = "".join(f"{line}\n" for line in lines)
    path.write_bytes(text.encode(errors="replace"))
    return text
