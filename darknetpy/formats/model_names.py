"""Telling from its name what kind of model a path is."""

import os

from darknetpy.formats.outputs import EXPORT_SUFFIXES

OTHER_FRAMEWORKS = (".pt", ".pth", ".pb", ".h5", ".keras", ".engine", ".safetensors", ".mlmodel")


def is_whole_model(path: str) -> bool:
    """Whether it names a model by itself, as a cfg does not."""
    endings = (".data", ".weights", *EXPORT_SUFFIXES, *OTHER_FRAMEWORKS)
    return os.path.isdir(path) or path.lower().endswith(endings)
