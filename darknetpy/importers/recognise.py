"""Telling which format a source is in."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from darknetpy.errors import FileError, Place
from darknetpy.formats.datafile import PROJECT_MARK
from darknetpy.formats.media import is_image
from darknetpy.importers import (
    archives,
    benchmarks,
    coco,
    darknet,
    labelme,
    mixed,
    tables,
    ultralytics,
    voc,
)
from darknetpy.importers.class_lists import attach_names
from darknetpy.importers.leftovers import LABEL_ROW
from darknetpy.importers.marks import is_as_marked, marks_of
from darknetpy.importers.parts import part_of_set
from darknetpy.importers.source import TRAIN, Findings, ImportOptions, SourceDataset
from darknetpy.importers.tree import Tree, is_within, sample_of


class Format(NamedTuple):
    flag: str  # for -format
    kind: str
    find: Callable[[Tree], Iterator[str]]
    read: Callable[[list[str], Tree], SourceDataset]


# In a folder that holds several, the first is read: those that describe a whole dataset lead.
FORMATS = (
    Format("darknet", darknet.KIND, darknet.find_data, darknet.read_data),
    Format("ultralytics", ultralytics.KIND, ultralytics.find, ultralytics.read),
    Format("coco", coco.KIND, coco.find, coco.read),
    Format("voc", voc.KIND, voc.find, voc.read),
    Format("labelme", labelme.KIND, labelme.find, labelme.read),
    Format("csv", tables.KIND, tables.find, tables.read),
    *(Format(x.flag, x.kind, x.find, x.read) for x in benchmarks.FORMATS),
    Format("darknet", darknet.KIND, darknet.find, darknet.read),
)
DESCRIBED = FORMATS[:2]  # by a file that names the classes and the images
DOCUMENT_EACH = ("voc", "labelme")
DOCUMENTS = (".json", ".xml", ".csv", ".tsv", ".yaml", ".yml", ".data")
EMPTY = "Empty annotation files: {}. They are passed over."
ELSEWHERE = "Images outside the source's folder: {}. Check that they are the ones labelled."
OTHER_EXPORTS = {  # by a pattern in their text
    r"<annotations>": "CVAT's own XML",
    r'"(rectanglelabels|polygonlabels|original_width)"': "Label Studio's own JSON",
    r'"coordinates"\s*:\s*\{': "CreateML's JSON",
    r'"boundingBox"': "VoTT's own JSON",
    r'"shape_attributes"': "VIA's own JSON",
}


def read_source(path: str, options: ImportOptions, findings: Findings) -> SourceDataset:
    tree = Tree(archives.opened(path, options.store), options, findings)
    wanted = options.format
    present = [x for x in FORMATS if wanted in (None, x.flag) and next(x.find(tree), None)]
    empty = [file for file in tree.ending(*DOCUMENTS) if _is_empty(file)]
    if not present and empty:
        raise FileError(empty[0], "this file is empty, and no other has labels. Export it again.")
    if not present:
        raise FileError(path, _nothing_found(tree, wanted))
    chosen = present[0]
    files = list(chosen.find(tree))
    for file in empty:
        is_alike = os.path.splitext(file)[1].lower() == os.path.splitext(files[0])[1].lower()
        if is_alike and chosen.flag in ("coco", "csv") and part_of_set(file, tree.root) == TRAIN:
            raise FileError(file, "this file is empty. Export it again, or delete it.")
        if is_alike or file.lower().endswith((".yaml", ".yml", ".data")):
            findings.change(EMPTY, Place(file))
    dataset = chosen.read(files, tree)
    # The other pictures in a project are its runs' charts.
    is_project = os.path.isfile(os.path.join(tree.root, PROJECT_MARK)) and chosen in DESCRIBED
    dataset.files = [] if is_project else tree.files
    _complete(dataset, chosen, tree)
    # Darknet's labels are part of Ultralytics' format, and look like the benchmarks'.
    is_text = chosen.flag in ("ultralytics", *(x.flag for x in benchmarks.FORMATS))
    used = {item.place.file for item in dataset.items}
    findings.notes += [
        f"{path} holds {other.kind} too. To read that instead, add -format {other.flag}."
        for other in present
        if other.flag not in (chosen.flag, "darknet" if is_text else "")
        and not used.issuperset(other.find(tree))
    ]
    homes = tree.top, str(options.store.folder)
    for item in dataset.items:
        if not any(is_within(item.image, home) for home in homes):
            findings.change(ELSEWHERE, Place(item.image))
    return dataset


def _complete(dataset: SourceDataset, chosen: Format, tree: Tree) -> None:
    """Adds what other tools saved among the images, and each item's names and mark."""
    is_open = tree.options.format is None
    if is_open and chosen.flag in DOCUMENT_EACH:
        mixed.add_documents(dataset, tree, {}, takes_new=True)
        mixed.add_label_files(dataset, tree)
    attach_names(dataset, tree, is_stated=chosen in DESCRIBED)
    marks = marks_of(dataset)
    for item in dataset.items:
        if mark := marks.get(item.image):
            # A file that was never saved again keeps its numbers, whatever classes.txt now says.
            if item.names and mark.names and is_as_marked(item, mark, mark.names):
                item.names = mark.names
            item.is_model_labelled = is_as_marked(item, mark, item.names)
    if is_open and chosen in DESCRIBED:
        mixed.add_documents(dataset, tree, marks, takes_new=False)
        for item in dataset.items:
            if mark := marks.get(item.image):
                item.is_model_labelled = is_as_marked(item, mark, item.names)


def _is_empty(file: str) -> bool:
    return os.path.isfile(file) and os.path.getsize(file) < 16 and not sample_of(file).strip()


def _nothing_found(tree: Tree, wanted: str | None) -> str:
    if not any(map(is_image, tree.files)):
        if zipped := tree.ending(".zip"):
            return f"this holds only an archive. Give {zipped[0]} as the source."
        if tree.ending(".tar", ".tgz", ".gz", ".xz", ".7z", ".rar"):
            return "this holds only an archive that is no .zip. Unpack it, and give the folder."
    for pattern, kind in OTHER_EXPORTS.items():
        if next(tree.matching(pattern, ".xml", ".json"), None):
            return f"this is {kind}. Export the task as YOLO, COCO or PASCAL VOC instead."
    images = list(filter(is_image, tree.files))
    labels = [file for file in tree.ending(".txt") if LABEL_ROW.match(sample_of(file))]
    if labels and wanted in (None, "darknet"):
        found = f"there are {len(labels):,} label files here, such as {labels[0]}, but"
        if images:
            return f"{found} no image has the name of one. The first image is {images[0]}."
        return f"{found} no images. Copy the photos into this folder's images/."
    kinds = ", ".join(dict.fromkeys(x.kind for x in FORMATS if wanted in (None, x.flag)))
    held = f"there are {len(images):,} images here, but" if len(images) > 1 else "there are"
    return f"{held} no labels in a known format. Those are: {kinds}."
