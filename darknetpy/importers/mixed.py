"""Folders in which several tools have worked, each saving a file for each image in its format."""

import os
from dataclasses import replace

from darknetpy.dataset.listing import label_of
from darknetpy.errors import Place
from darknetpy.importers import darknet, labelme, voc
from darknetpy.importers.label_files import with_boxes
from darknetpy.importers.leftovers import LABEL_ROW
from darknetpy.importers.marks import Mark
from darknetpy.importers.parts import part_by_folder
from darknetpy.importers.source import Item, SourceDataset
from darknetpy.importers.tree import Tree, sample_of, stem

JOINED = "Images that have only {kind}: {{}}. They are read too."
CORRECTED = "Images that were corrected in {kind}: {{}}. Their other label files are passed over."


def add_label_files(dataset: SourceDataset, tree: Tree) -> None:
    """For the images that no XML or JSON file has named."""
    pairs = [
        (Item(image, Place(image), part_by_folder(image, tree.root)), label)
        for image, label in darknet.label_pairs(tree)
        if not tree.findings.has_met(image) and _is_label_file(label)
    ]
    for item in with_boxes(tree, pairs):
        tree.findings.change(JOINED.format(kind=darknet.KIND), item.place)
        dataset.items.append(item)


def add_documents(
    dataset: SourceDataset, tree: Tree, marks: dict[str, Mark], takes_new: bool
) -> None:
    """Reads the XML and JSON files that correct an image's labels, or with `takes_new` give any."""
    for reader, ending in (voc, ".xml"), (labelme, ".json"):
        items = {item.image: item for item in dataset.items}
        used = {item.place.file for item in dataset.items}
        wanted = {
            file
            for file in tree.ending(ending)
            if file not in used
            and (image := _image_of(file, tree))
            and (
                _corrects(file, items[image], image in marks)
                if image in items
                else takes_new and not tree.findings.has_met(image)
            )
        }
        files = [file for file in reader.find(tree) if file in wanted] if wanted else []
        if not files:
            continue
        read = {item.image: item for item in reader.read(files, tree).items}
        for image, item in read.items():
            sentence = CORRECTED if image in items else JOINED
            tree.findings.change(sentence.format(kind=reader.KIND), item.place)
        # An image whose correction cannot be read is among the problems, and keeps no stale boxes.
        stale = {_image_of(file, tree) for file in files} - set(read)
        dataset.items = [
            *(
                replace(read[x.image], part=x.part, coco=x.coco) if x.image in read else x
                for x in dataset.items
                if x.image not in stale
            ),
            *(item for image, item in read.items() if image not in items),
        ]
        if dataset.names:
            labels = (box.label for x in read.values() for box in x.boxes if not box.left_out)
            named = dict.fromkeys(label for label in labels if isinstance(label, str))
            new = [name for name in named if name not in dataset.names.names]
            dataset.added_names += new


def _is_label_file(file: str) -> bool:
    """Rather than a caption, or notes."""
    text = sample_of(file)
    return not text.strip() or any(map(LABEL_ROW.match, text.splitlines()))


def _image_of(file: str, tree: Tree) -> str | None:
    images = tree.images_called(stem(file))
    beside = [image for image in images if os.path.dirname(image) == os.path.dirname(file)]
    return beside[0] if beside else images[0] if len(images) == 1 else None


def _corrects(file: str, item: Item, is_marked: bool) -> bool:
    own = item.place.file
    if own.lower().endswith(".json"):
        return False
    if item.is_model_labelled or (own == item.image and not os.path.isfile(label_of(own))):
        return True
    if is_marked:  # a person has been at both
        return os.path.getmtime(file) > os.path.getmtime(own)
    # X-AnyLabeling imports other formats, and then saves only its own, beside the image.
    return file.lower().endswith(".json") and os.path.dirname(file) == os.path.dirname(item.image)
