"""A cfg that is edited as data. Its comments and layout stay, and errors name its own lines."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from darknetpy.errors import FileError
from darknetpy.formats.cfg import Section, parse_cfg
from darknetpy.formats.text import read_text
from darknetpy.graph.graph import Graph, build_graph
from darknetpy.graph.keys import kind_of
from darknetpy.graph.vocabulary import HEADS


@dataclass
class Cfg:
    """Change keys with `Section.update`, and layers by editing `sections`."""

    path: str
    sections: list[Section]  # [net], and then the layers
    heading: str = ""  # the comments above [net]

    @staticmethod
    def parse(text: str, path: str) -> "Cfg":
        sections = parse_cfg(text, path)
        if not sections or kind_of(sections[0]) != "net":
            raise FileError(path, "a cfg must have [net] first, and then its layers.")
        above = text.splitlines(keepends=True)[: (sections[0].place.line or 1) - 1]
        return Cfg(path, sections, "".join(above))

    @staticmethod
    def read(path: str) -> "Cfg":
        return Cfg.parse(read_text(path, "cfg file"), path)

    @property
    def net(self) -> Section:
        return self.sections[0]

    @property
    def layers(self) -> list[Section]:
        """In the order of `Graph.layers`."""
        return self.sections[1:]

    @property
    def heads(self) -> list[Section]:
        return [section for section in self.layers if kind_of(section) in HEADS]

    @property
    def text(self) -> str:
        *others, last = ("".join(section.lines) for section in self.sections)
        ended = (text if text.endswith(("\n", "\r")) else f"{text}\n" for text in others)
        return "".join([self.heading, *ended, last])

    def graph(self, overrides: Mapping[str, str] | None = None) -> Graph:
        return build_graph(self.sections, self.path, overrides or {})

    def copy(self) -> "Cfg":
        sections = [
            replace(x, entries={**x.entries}, overruled=[*x.overruled], lines=[*x.lines])
            for x in self.sections
        ]
        return replace(self, sections=sections)

    def with_net(self, keys: Mapping[str, object]) -> "Cfg":
        edited = self.copy()
        edited.net.update(keys)
        return edited

    def changes_from(self, before: "Cfg") -> list[tuple[Section, str]]:
        """The keys that were set or removed, each with its section. The layers must be the same."""
        return [
            (new, key)
            for old, new in zip(before.sections, self.sections, strict=True)
            for key in new.entries | old.entries
            if old.get(key) != new.get(key)
        ]
