"""fit.json: a run's choices and how far it has got, so that it can go on after a kill.

Each run has a folder of its own among the backups, with its record. A run whose model the project
takes also leaves its record beside that model.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.versioned import read_versioned, versioned_text
from darknetpy.project.layout import FIT_RECORD
from darknetpy.recipe.options import ModelOptions

VERSION = 2

# "planned" has its cfg and starting weights, and "training" has backups too.
Phase = Literal["imported", "planned", "training", "finished"]


@dataclass
class FitRecord:
    phase: Phase = "imported"
    run: int = 0  # its number, from 1. Version 1's runs had no folders
    options: ModelOptions = field(default_factory=ModelOptions)
    minutes: float = 0
    spent: float = 0  # seconds, by every call so far
    closing: float = 0  # seconds that scoring and the report will take
    seed: int = 0
    frozen: int = 0  # layers
    choices: list[tuple[str, str]] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)  # keys of [net], only for training on
    is_exact: bool = True  # `command` repeats the run bit for bit
    # Digests of the project: as the run found it and, once that has finished, as it left it.
    state: str = ""
    source_state: str = ""
    imported: dict[str, Any] = field(default_factory=dict)  # version 1 named the source here
    # These are set when it has finished.
    command: str = ""
    is_taken: bool = True  # whether its model became the project's
    scores: dict[str, float] = field(default_factory=dict)  # of the project's model

    @property
    def trains_on(self) -> bool:
        return bool(self.settings)

    def text(self) -> str:
        return versioned_text(VERSION, asdict(self))

    def write(self, folder: Path) -> None:
        write_atomically(folder / FIT_RECORD, self.text().encode())

    @staticmethod
    def read(folder: Path) -> "FitRecord | None":
        path = folder / FIT_RECORD
        if not path.is_file():
            return None
        cure = "Move it away, and run fit again."
        with read_versioned(path, "record of a fit", VERSION, cure) as content:
            if content.pop("version") == 1:
                _migrate(content)
            content["options"] = ModelOptions(**content["options"])
            return FitRecord(**content)


def _migrate(content: dict[str, Any]) -> None:
    options = content.pop("wishes")
    content["options"] = options | {"tile": options.get("tile") or None}
    del content["map_epochs"]
    if scores := content["scores"]:
        scores["score"] = scores["ap50"]
