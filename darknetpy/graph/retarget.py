"""Giving a cfg's heads other classes or anchors, with the filters that they then need."""

from collections.abc import Iterator, Sequence

from darknetpy.errors import FileError
from darknetpy.formats.cfg import Section
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import SECTIONS
from darknetpy.graph.heads import Head
from darknetpy.graph.keys import Keys, kind_of


def with_classes(cfg: Cfg, classes: int) -> Cfg:
    """The cfg's present filters need not suit its present classes."""
    edited = cfg.copy()
    for index, head in _heads(edited):
        if len(Keys(head, []).reals("counters_per_class")) != classes:
            head.update({"counters_per_class": None})
        head.update({"classes": classes})
        _set_filters(edited, index)
    return edited


def with_anchors(cfg: Cfg, anchors: str, masks: Sequence[Sequence[int]]) -> Cfg:
    """`masks` has one for each head, in order."""
    edited = cfg.copy()
    for (index, head), mask in zip(_heads(edited), masks, strict=True):
        if kind_of(head) != "region":
            head.update({"mask": ",".join(map(str, mask))})
        head.update({"anchors": anchors, "num": len(anchors.split(",")) // 2})
        _set_filters(edited, index)
    return edited


def _heads(cfg: Cfg) -> Iterator[tuple[int, Section]]:
    if not (heads := {id(head) for head in cfg.heads}):
        raise FileError(cfg.path, "there is no [yolo] or [region] layer. Use a detector's cfg.")
    return ((index, x) for index, x in enumerate(cfg.layers) if id(x) in heads)


def _set_filters(cfg: Cfg, index: int) -> None:
    feeder, section = cfg.sections[index : index + 2]
    if kind_of(feeder) != "convolutional":
        raise FileError(section.place, "this head needs a convolution before it.")
    head = SECTIONS[kind_of(section)].read(Keys(section, []), index)
    assert isinstance(head, Head)
    feeder.update({"filters": head.channels})
