"""The boxes of Darknet's label files, which Ultralytics shares."""

import os
from dataclasses import replace

from darknetpy.dataset import problems
from darknetpy.dataset.ambiguities import rival_of
from darknetpy.dataset.listing import label_places
from darknetpy.errors import FileError, Place
from darknetpy.formats import keypoints, labels
from darknetpy.importers.source import TRAIN, ZERO_SIZE, Box, Item
from darknetpy.importers.tree import Tree

Labelled = tuple[Item, str]  # an image with no boxes yet, and its label file


def without_unlabelled_parts(tree: Tree, pairs: list[Labelled]) -> list[Labelled]:
    """Competitions publish their test images without labels. Those are no background."""
    labelled = {item.part for item, label in pairs if os.path.isfile(label)} | {TRAIN, None}
    for item, _ in pairs:
        if item.part not in labelled:
            tree.findings.leave_out_unlabelled(item)
    return [pair for pair in pairs if pair[0].part in labelled]


def with_boxes(
    tree: Tree, pairs: list[Labelled], stated: str | None = None, usual: str | None = None
) -> list[Item]:
    """Of the long rows, `stated` is what the source says, and `usual` what its format assumes."""
    texts = {label: tree.text(label) for _, label in pairs}
    is_pose = _shape(tree, texts, tree.options.shapes or stated, usual) == keypoints.POSE
    items = []
    for item, label in pairs:
        tree.findings.meet(item.image, label)
        boxes = _boxes(tree, label, texts[label], is_pose)
        if boxes is not None and not _has_rival(tree, item.image, label):
            items.append(replace(item, place=Place(label), boxes=boxes, is_relative=True))
    return items


def _shape(tree: Tree, texts: dict[str, str | None], stated: str | None, usual: str | None) -> str:
    rows = labels.long_rows(text or "" for text in texts.values())
    if not rows:
        return keypoints.POLYGON
    first = next(label for label, text in texts.items() if labels.long_rows([text or ""]))
    shape = stated or keypoints.shape_of(rows) or usual
    if shape is None:
        raise FileError(
            first,
            "a row with more than five numbers is a polygon, or a box with keypoints, and these "
            "fit both. Add -shapes polygon or -shapes pose.",
        )
    if shape == keypoints.POSE:
        note = f"Label files such as {first} have keypoints after each box. Those are dropped."
        other = "If the rows are polygons, add -shapes polygon."
    else:
        note = f"Label files such as {first} have polygons. Each gives its bounding box."
        other = "If the rows are boxes with keypoints, add -shapes pose."
    tree.findings.notes.append(note if stated else f"{note} {other}")
    return shape


def _boxes(tree: Tree, label: str, text: str | None, is_pose: bool) -> list[Box] | None:
    if text is None:
        return None
    plain = labels.parse_plain([text], None)
    rows, faults = (plain[0], []) if plain else labels.parse_labels(text, None, is_pose)
    for kind, line, words in faults:
        if kind == labels.EMPTY:
            tree.findings.leave_out(ZERO_SIZE, Place(label, line))
        else:
            tree.findings.problems.add(kind, repr(words[:60]), Place(label, line))
    if any(fault.kind != labels.EMPTY for fault in faults):
        return None
    place = Place(label)
    return [
        Box(int(number), (x - w / 2, y - h / 2, x + w / 2, y + h / 2), place)
        for number, x, y, w, h in rows.tolist()
    ]


def _has_rival(tree: Tree, image: str, label: str) -> bool:
    tree.findings.meet(*filter(os.path.isfile, label_places(image)))
    if rival := rival_of(image):
        text = f"{image} has other boxes in {rival}"
        tree.findings.problems.add(problems.LABELLED_TWICE, text, Place(label))
    return rival is not None
