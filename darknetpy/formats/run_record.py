"""The names of the files that say how a backup folder's weights were made."""

import re
from pathlib import Path
from typing import NamedTuple


class RunRecord(NamedTuple):
    cfg: Path  # not the cfg's own name, which the user's file may have in this very folder
    names: Path
    command: Path

    @staticmethod
    def of(folder: Path, stem: str) -> "RunRecord":
        endings = "used.cfg", "used.names", "command.txt"
        return RunRecord(*(folder / f"{stem}_{ending}" for ending in endings))

    @staticmethod
    def beside(weights: str) -> "RunRecord":
        return RunRecord.of(Path(weights).parent, cfg_stem(weights))


def cfg_stem(weights: str) -> str:
    """Of the cfg that a backup is named after."""
    return re.sub(r"_(last|best|final|\d+)$", "", Path(weights).stem)
