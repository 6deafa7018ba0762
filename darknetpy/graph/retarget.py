"""Giving a cfg's heads other classes or anchors, with the filters that they then need."""

from collections.abc import Sequence

from darknetpy.errors import FileError
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import needed_filters
from darknetpy.graph.keys import Keys, kind_of


def with_classes(cfg: Cfg, classes: int) -> Cfg:
    """The cfg's present filters need not suit its present classes."""
    edited = cfg.copy()
    if len(Keys(edited.net, []).reals("class_thresh")) != classes:
        edited.net.update({"class_thresh": None})
    for head in edited.heads:
        if len(Keys(head, []).reals("counters_per_class")) != classes:
            head.update({"counters_per_class": None})
        head.update({"classes": classes})
    return _with_filters(edited)


def with_anchors(cfg: Cfg, anchors: str, masks: Sequence[Sequence[int]]) -> Cfg:
    """`masks` has one for each head, in order."""
    edited = cfg.copy()
    for head, mask in zip(edited.heads, masks, strict=True):
        if kind_of(head) != "region":
            head.update({"mask": ",".join(map(str, mask))})
        head.update({"anchors": anchors, "num": len(anchors.split(",")) // 2})
    return _with_filters(edited)


def _with_filters(cfg: Cfg) -> Cfg:
    if not cfg.heads:
        raise FileError(cfg.path, "there is no head, such as [yolo]. Use a detector's cfg.")
    for index, filters in needed_filters(cfg.sections).items():
        cfg.layers[index].update({"filters": filters})
    return cfg
