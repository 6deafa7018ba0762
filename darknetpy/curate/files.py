"""A project's text files, as the commands that change it see them."""

import re
from collections.abc import Mapping
from pathlib import Path

from darknetpy.curate.change import Change
from darknetpy.dataset.listing import Listed, read_listing
from darknetpy.formats import model_labelled
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.datafile import SPLITS, DataFile, project_names
from darknetpy.formats.paths import relative
from darknetpy.formats.text import read_text
from darknetpy.formats.unlabelled import unlabelled_text

UNLABELLED = "unlabelled.json"


class ProjectFiles:
    """Change the public attributes, and then `save` them into a Change."""

    def __init__(self, data: DataFile) -> None:
        self.data = data
        self.folder = Path(data.path).parent
        self.names = project_names(data)
        self.unlabelled = data.unlabelled(self.names)
        self.model_labelled = model_labelled.read_model_labelled(self.folder)
        self.lists: dict[str, list[Listed]] = {
            key: read_listing(data, key)[1] for key in (*SPLITS, "difficult") if data.file(key)
        }
        self._keys: dict[str, str] = {}

    def entries(self) -> list[Listed]:
        """Each image once."""
        listed = (entry for key in SPLITS for entry in self.lists.get(key, ()))
        return list({place_of(entry.image): entry for entry in listed}.values())

    def line_for(self, path: Path) -> str:
        """How a list or the .data file names this path."""
        return relative(path, self.data.base.folder or ".")

    def append(self, change: Change, key: str, images: list[Path]) -> None:
        """To one of the lists, which is made if need be."""
        entry = self.data.file(key)
        path = Path(entry.value) if entry else self.folder / f"{key}.txt"
        before = read_text(str(path), "image list").splitlines() if entry else []
        if images:
            change.write_lines(path, [*before, *map(self.line_for, images)])
        if images and not entry:
            self._keys[key] = self.line_for(path)

    def save(self, change: Change) -> None:
        data = self.data
        if self.names != project_names(data):
            change.write_lines(data.require("names", "obj.names").value, self.names)
            self._keys["classes"] = str(len(self.names))
        entry = data.file("unlabelled")
        if entry or any(self.unlabelled.values()):
            path = Path(entry.value) if entry else self.folder / UNLABELLED
            change.write(path, unlabelled_text(self.unlabelled, str(path)).encode(errors="replace"))
            self._keys["unlabelled"] = self.line_for(path)
        if self.model_labelled != model_labelled.read_model_labelled(self.folder):
            text = model_labelled.model_labelled_text(self.model_labelled)
            change.write(self.folder / model_labelled.NAME, text.encode())
        if self._keys:
            change.write_lines(
                data.path, _with_keys(read_text(data.path, ".data file"), self._keys)
            )


def _with_keys(text: str, keys: Mapping[str, str]) -> list[str]:
    lines = text.splitlines()
    for key, value in keys.items():
        places = [i for i, line in enumerate(lines) if re.match(rf"\s*{key}\s*=", line, re.I)]
        if places:
            lines[places[0]] = f"{key} = {value}"
        else:
            lines.append(f"{key} = {value}")
    return lines
