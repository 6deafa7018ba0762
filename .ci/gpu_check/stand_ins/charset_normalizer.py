"""Stands in for the library, which a GPU machine may lack. gpu-check reads only our own UTF-8."""

from types import SimpleNamespace


def from_bytes(content, **_):
    return SimpleNamespace(best=content.decode)
