"""model-labelled.json: the labels as a model wrote them, so that corrected ones can be told."""

import json
import os
from collections.abc import Mapping

from darknetpy.errors import FileError
from darknetpy.formats.text import read_text

NAME = "model-labelled.json"
VERSION = 1


def model_labelled_text(labels: Mapping[str, str]) -> str:
    """`labels` has each label file's text, by its image's file name."""
    return json.dumps({"version": VERSION, "labels": labels}, indent=1)


def read_model_labelled(folder: str | os.PathLike[str]) -> dict[str, str]:
    """Empty if the folder has no such file."""
    path = os.path.join(folder, NAME)
    if not os.path.isfile(path):
        return {}
    try:
        content = json.loads(read_text(path, "file of a model's labels"))
        if content["version"] != VERSION:
            raise FileError(path, "a newer darknetpy wrote this. Upgrade this one.")
        return {name: str(text) for name, text in content["labels"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        problem = "this is damaged. Delete it, and every label counts as a person's."
        raise FileError(path, problem) from error
