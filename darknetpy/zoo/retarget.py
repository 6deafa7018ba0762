"""A user's own cfg for other classes or another size. Every other byte of it stays."""

import re
from collections.abc import Mapping, Sequence

from darknetpy.errors import FileError
from darknetpy.formats.cfg import Section, parse_cfg

# For each head: the values per anchor beside its classes.
HEAD_VALUES = {"yolo": 5, "region": 5, "gaussian_yolo": 9}
VALUE = r"(=[ \t]*)[^#;\r\n]*?(?=\s*([#;]|$))"


class Editor:
    """Changes the text of a cfg, given sections that were parsed from it."""

    def __init__(self, text: str) -> None:
        self.lines = text.splitlines(keepends=True)
        self.changes: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def set(self, section: Section, key: str, value: object) -> None:
        entry = section.entries.get(key)
        if entry and entry.value == str(value).replace(" ", ""):
            return
        number = (entry or section).place.line or 0
        line = self.lines[number - 1]
        if entry:
            self.lines[number - 1] = re.sub(VALUE, rf"\g<1>{value}", line, count=1)
        else:
            ending = "\r\n" if line.endswith("\r\n") else "\n"
            self.lines[number - 1] = f"{line.rstrip()}{ending}{key}={value}{ending}"
        self.changes.append(f"line {number}: {key}={value}")

    def comment_out(self, section: Section, key: str, why: str) -> None:
        number = section.entries[key].place.line or 0
        self.lines[number - 1] = f"#{self.lines[number - 1]}"
        self.changes.append(f"line {number}: {key} is commented out, {why}")


def _value(section: Section, key: str, default: str) -> str:
    return section.entries[key].value if key in section.entries else default


def _count(text: str) -> int:
    return len(text.rstrip(",").split(","))


def retarget(text: str, path: str, classes: int, net: Mapping[str, int]) -> tuple[str, list[str]]:
    """The new text, and a line for each change. `net` holds keys to set in [net]."""
    sections, editor = parse_cfg(text, path), Editor(text)
    heads = [index for index, section in enumerate(sections) if section.name in HEAD_VALUES]
    if not heads:
        raise FileError(path, "there is no [yolo] or [region] layer. Use a detector's cfg.")
    if _value(sections[0], "batch", "1") == "1":  # which cannot be trained
        net = {"batch": 64, "subdivisions": 16, **net}
    for key, value in net.items():
        editor.set(sections[0], key, value)
    for index in heads:
        head, feeder = sections[index], sections[index - 1]
        mask, total = _value(head, "mask", ""), _value(head, "num", "1")
        if feeder.name not in ("convolutional", "conv") or not total.isdecimal():
            raise FileError(head.place, "a head needs a whole num, and a convolution before it.")
        anchors = _count(mask) if mask else int(total)
        editor.set(feeder, "filters", (classes + HEAD_VALUES[head.name]) * anchors)
        editor.set(head, "classes", classes)
        counters = _value(head, "counters_per_class", "")
        if counters and _count(counters) != classes:
            editor.comment_out(head, "counters_per_class", "being for other classes")
    return editor.text, editor.changes


def set_net(text: str, path: str, keys: Mapping[str, object]) -> str:
    net, editor = parse_cfg(text, path)[0], Editor(text)
    for key, value in keys.items():
        editor.set(net, key, value)
    return editor.text


def set_anchors(
    text: str, path: str, anchors: str, masks: Sequence[Sequence[int]]
) -> tuple[str, list[str]]:
    """The new text, and a line for each change. `masks` has one for each head, in order."""
    sections, editor = parse_cfg(text, path), Editor(text)
    heads = [index for index, section in enumerate(sections) if section.name in HEAD_VALUES]
    for index, mask in zip(heads, masks, strict=True):
        head, feeder = sections[index], sections[index - 1]
        if feeder.name not in ("convolutional", "conv"):
            raise FileError(head.place, "a head needs a convolution before it.")
        classes = int(_value(head, "classes", "20"))
        editor.set(feeder, "filters", (classes + HEAD_VALUES[head.name]) * len(mask))
        if head.name != "region":
            editor.set(head, "mask", ",".join(map(str, mask)))
        editor.set(head, "anchors", anchors)
        editor.set(head, "num", _count(anchors) // 2)
    return editor.text, editor.changes
