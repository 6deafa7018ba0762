"""review/queue.json: the images that were taken in without labels.

An image is finished once a list names it. Until then nothing trains on it or scores it.
"""

import os
from dataclasses import asdict, dataclass, field

from darknetpy.formats.versioned import read_versioned, versioned_text

VERSION = 1


@dataclass
class Queue:
    # By each image's path from the project's folder, in the order to label: its future list.
    sides: dict[str, str] = field(default_factory=dict)
    videos: list[str] = field(default_factory=list)  # digests of those whose frames were taken

    def text(self) -> str:
        return versioned_text(VERSION, asdict(self))

    @staticmethod
    def read(path: str) -> "Queue":
        if not os.path.isfile(path):
            return Queue()
        cure = "Delete it, and give review the unfinished photos again."
        with read_versioned(path, "queue of images to label", VERSION, cure) as content:
            return Queue(dict(content["sides"].items()), list(content["videos"]))
