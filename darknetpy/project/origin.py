"""source.json: what a project's source held when it was last read, so that `fit` sees what is new.

Comparing the source with the project itself would undo each correction that was made there since.
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from darknetpy.formats.labels import label_lines
from darknetpy.formats.versioned import read_versioned, versioned_text
from darknetpy.project.journal import digest

if TYPE_CHECKING:
    from darknetpy.importers.importing import Import
    from darknetpy.importers.labelled import Example

VERSION = 1


@dataclass
class Origin:
    settings: dict[str, Any]  # the source's path, and the flags that it was read with
    seed: int
    # By a class's name in the source, or its former one: the project's, or None if it is dropped.
    classes: dict[str, str | None] = field(default_factory=dict)
    examples: list[str] = field(default_factory=list)  # each one's `example_digest`

    def text(self) -> str:
        return versioned_text(VERSION, asdict(self))

    @staticmethod
    def read(path: str) -> "Origin | None":
        if not os.path.isfile(path):
            return None
        cure = "Delete it, and take in the source's changes with `darknetpy add`."
        with read_versioned(path, "record of a project's source", VERSION, cure) as x:
            return Origin(dict(x["settings"]), x["seed"], dict(x["classes"]), list(x["examples"]))


def import_settings(source: "Import") -> dict[str, Any]:
    """Those that decide what is read, as JSON holds them."""
    return {
        "source": os.path.realpath(source.source),
        "valid": source.valid,
        "names": asdict(source.names) if source.names else None,
        "format": source.format,
        "shapes": source.shapes,
    }


def example_digest(example: "Example", names: Sequence[str]) -> str:
    """The image's and then its boxes', whatever its name and the order of boxes or classes."""
    rows = (line.split(" ", 1) for line in label_lines(example.boxes))
    boxes = sorted(f"{names[int(label)]} {box}" for label, box in rows)
    of_boxes = hashlib.sha256("\n".join(boxes).encode(errors="replace")).hexdigest()
    return f"{digest(os.path.realpath(example.image))!s:.16} {of_boxes:.16}"
