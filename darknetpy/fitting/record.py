"""fit.json: how far `fit` has got in a project, so that it can go on after a kill."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from darknetpy.errors import FileError
from darknetpy.formats.atomic import write_atomically

NAME = "fit.json"
VERSION = 1

# "planned" has its cfg and starting weights, and "training" has backups too.
Phase = Literal["imported", "planned", "training", "finished"]


@dataclass
class FitRecord:
    phase: Phase
    imported: dict[str, Any]  # the source, and the flags that it was read with
    wishes: dict[str, Any] = field(default_factory=dict)
    minutes: float = 0
    spent: float = 0  # seconds, by every call so far
    closing: float = 0  # seconds that scoring and the report will take
    seed: int = 0
    frozen: int = 0  # layers
    choices: list[tuple[str, str]] = field(default_factory=list)
    # These two are set only for training on.
    settings: dict[str, str] = field(default_factory=dict)  # keys of [net], for this run alone
    map_epochs: float = 0
    is_exact: bool = True  # the printed command repeats the run bit for bit
    scores: dict[str, float] = field(default_factory=dict)  # once it has finished

    def write(self, folder: Path) -> None:
        text = json.dumps({"version": VERSION, **asdict(self)}, indent=1)
        write_atomically(folder / NAME, text.encode())

    @staticmethod
    def read(folder: Path) -> "FitRecord | None":
        path = folder / NAME
        if not path.is_file():
            return None
        try:
            content = json.loads(path.read_bytes())
            if content.pop("version") != VERSION:
                raise FileError(str(path), "a newer darknetpy wrote this. Upgrade this one.")
            return FitRecord(**content)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            problem = f"this record is damaged. Delete it, and run: darknetpy fit {folder}"
            raise FileError(str(path), problem) from error
