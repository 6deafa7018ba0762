"""model-labelled.json: the labels as a model wrote them, so that corrected ones can be told."""

import os
from collections.abc import Mapping

from darknetpy.formats.versioned import read_versioned, versioned_text

NAME = "model-labelled.json"
VERSION = 1


def model_labelled_text(labels: Mapping[str, str]) -> str:
    """`labels` has each label file's text, by its image's file name."""
    return versioned_text(VERSION, {"labels": labels})


def read_model_labelled(folder: str | os.PathLike[str]) -> dict[str, str]:
    """Empty if the folder has no such file."""
    path = os.path.join(folder, NAME)
    if not os.path.isfile(path):
        return {}
    cure = "Delete it, and every label counts as a person's."
    with read_versioned(path, "file of a model's labels", VERSION, cure) as content:
        return {name: str(text) for name, text in content["labels"].items()}
