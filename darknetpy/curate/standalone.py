"""Making a project hold its own images, so that it can be sent or moved."""

import os

from darknetpy.errors import FileError
from darknetpy.formats.paths import broken_link
from darknetpy.project.change import Change
from darknetpy.project.layout import is_kept_in
from darknetpy.project.project import Project
from darknetpy.system.links import disk_space


def plan_standalone(project: Project) -> Change:
    change = Change(project, "the copying of the images")
    sizes = []
    for entry in project.images():
        if not os.path.isfile(entry.image):
            raise FileError(entry.image, broken_link(entry.image) or "there is no such image.")
        is_link = os.path.islink(entry.image) or os.stat(entry.image).st_nlink > 1
        if is_link or not is_kept_in(entry.image, project.folder):
            change.copy(entry.image, os.path.realpath(entry.image))
            sizes.append(os.path.getsize(entry.image))
    if sizes:
        change.lines.append(
            f"{len(sizes):,} links become copies, which take up to {disk_space(sum(sizes))}."
        )
    return change
