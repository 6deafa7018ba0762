"""Telling which format a source is in."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from darknetpy.errors import FileError
from darknetpy.project.sources import coco, darknet, labelme, retinanet, ultralytics, voc
from darknetpy.project.sources.source import Findings, Source
from darknetpy.project.sources.tree import Tree, is_image


class Format(NamedTuple):
    flag: str  # for -format
    kind: str
    find: Callable[[Tree], Iterator[str]]
    read: Callable[[list[str], Tree], Source]


# In a folder that holds several, the first is read: those that describe a whole dataset lead.
FORMATS = (
    Format("darknet", darknet.KIND, darknet.find_data, darknet.read_data),
    Format("ultralytics", ultralytics.KIND, ultralytics.find, ultralytics.read),
    Format("coco", coco.KIND, coco.find, coco.read),
    Format("voc", voc.KIND, voc.find, voc.read),
    Format("labelme", labelme.KIND, labelme.find, labelme.read),
    Format("csv", retinanet.KIND, retinanet.find, retinanet.read),
    Format("darknet", darknet.KIND, darknet.find, darknet.read),
)


def read_source(path: str, wanted: str | None, findings: Findings) -> Source:
    tree = Tree(path, findings)
    present = [x for x in FORMATS if wanted in (None, x.flag) and next(x.find(tree), None)]
    if not present:
        raise FileError(path, _nothing_found(tree, wanted))
    chosen = present[0]
    # Darknet's labels are part of Ultralytics' format.
    same = {chosen.flag, "darknet" if chosen.flag == "ultralytics" else ""}
    findings.notes += [
        f"{path} holds {other.kind} too. To read that instead, add -format {other.flag}."
        for other in present
        if other.flag not in same
    ]
    # What went wrong in the files of other formats does not matter.
    tree.findings = Findings(left_out=findings.left_out, notes=findings.notes)
    source = chosen.read(list(chosen.find(tree)), tree)
    findings.problems.extend(tree.findings.problems)
    return source


def _nothing_found(tree: Tree, wanted: str | None) -> str:
    if tree.ending(".zip", ".tar", ".gz", ".7z", ".rar") and not any(map(is_image, tree.files)):
        return "this holds only an archive. Unpack it, and give the folder."
    if next(tree.matching("<annotations>", ".xml"), None):
        return "this is CVAT's own XML. Export the task as YOLO, COCO or PASCAL VOC instead."
    kinds = ", ".join(dict.fromkeys(x.kind for x in FORMATS if wanted in (None, x.flag)))
    images = sum(map(is_image, tree.files))
    held = f"there are {images:,} images here, but" if images > 1 else "there are"
    return f"{held} no labels in a known format. Those are: {kinds}."
