"""Everything that is wrong with a project's files, gathered into one report."""

from darknetpy import progress
from darknetpy.errors import DarknetError, Place
from darknetpy.formats import labels
from darknetpy.formats.paths import lost_target

MISSING_IMAGE, BAD_IMAGE = "missing images", "unreadable images"
MISSING_LABELS, BAD_LABELS = "missing label files", "unreadable label files"
BROKEN_LINK = "links whose originals have moved"
NAMES = "class counts that disagree"
# Those that only init meets.
BAD_ANNOTATION, LOST_IMAGE = "annotations that cannot be read", "images that cannot be found"
UNKNOWN_CLASS, WRONG_SIZE = "boxes of unknown classes", "images that are turned on their side"
LABELLED_TWICE = "images that are labelled twice"
EXAMPLES = 5

FIXES = {
    MISSING_IMAGE: "Correct each line or delete it.",
    BROKEN_LINK: (
        "Move the originals back, or mount their disk. Or run init on their new place with a new "
        "-out, and copy your cfg and backups over."
    ),
    BAD_IMAGE: "Replace each, or delete its line from the list.",
    MISSING_LABELS: "Label each image, or mark it as background with an empty file there.",
    BAD_LABELS: "Save each again as plain text.",
    labels.MALFORMED: "Write class x y width height, or a class and a polygon's points.",
    labels.CLASS: "The class comes first, and is a whole number from 0 to the cfg's classes - 1.",
    labels.NOT_FINITE: "Correct each line or delete it.",
    labels.EMPTY: "Each has no width or no height. Correct the line or delete it.",
    labels.PIXELS: "If these are pixel coordinates, divide them by the image's width and height.",
    NAMES: "",
    BAD_ANNOTATION: "Correct each, or export it again.",
    LOST_IMAGE: "Put the images in the source's folder, or correct their paths.",
    UNKNOWN_CLASS: "Correct each, or give every class with -names.",
    WRONG_SIZE: "Turn each image back, or correct the annotation's width and height.",
    LABELLED_TWICE: (
        "Each has two sets of labels that differ. Delete one, or give the folder or file of the "
        "set that you want as the source. If one was made for another image, put that image back."
    ),
}


class DatasetError(DarknetError):
    pass


class Problems:
    def __init__(self) -> None:
        self._found: dict[str, dict[str, None]] = {}  # by kind, in order and without repeats

    def __len__(self) -> int:
        return sum(map(len, self._found.values()))

    def add(self, kind: str, text: str, place: Place | None = None) -> None:
        self._found.setdefault(kind, {})[f"{place}: {text}" if place else text] = None

    def add_missing(self, image: str, place: Place) -> None:
        if target := lost_target(image):
            self.add(BROKEN_LINK, f"{image} leads to {target}, which is not there", place)
        else:
            self.add(MISSING_IMAGE, image, place)

    def extend(self, other: "Problems") -> None:
        for kind, found in other._found.items():
            self._found.setdefault(kind, {}).update(found)

    def report(self) -> str:
        lines = [f"the dataset has {len(self)} problem{'s' * (len(self) > 1)}."]
        for kind, found in self._found.items():
            lines.append(f"  {kind}: {len(found)}. {FIXES[kind]}".rstrip())
            lines += [f"    {text}" for text in list(found)[:EXAMPLES]]
            if len(found) > EXAMPLES:
                lines.append(f"    and {len(found) - EXAMPLES} more")
        return "\n".join(lines)

    def settle(self, skip_bad: bool) -> None:
        if self and not skip_bad:
            raise DatasetError(f"{self.report()}\nMend them, or add -skip_bad to leave them out.")
        if self:
            progress.warn(f"{self.report()}\nThey are left out, because of -skip_bad.")
