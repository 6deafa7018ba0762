"""A run's figures as TensorBoard's events."""

import importlib.util
import math
from collections.abc import Mapping
from pathlib import Path

from darknetpy.errors import DarknetError

# From a field of Iteration to its tag.
TAGS = {
    "loss": "loss/train",
    "average_loss": "loss/average",
    "valid_loss": "loss/valid",
    "map": "mAP",
    "rate": "learning_rate",
    "images_per_second": "images_per_second",
}


def require() -> None:
    if not importlib.util.find_spec("tensorboard"):
        raise DarknetError("-tensorboard needs TensorBoard. Install it: pip install tensorboard")


class Board:
    def __init__(self, folder: Path, start: int) -> None:
        """Drops the events after iteration `start`, which this run makes again."""
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder), purge_step=start + 1, flush_secs=10)

    def add(self, iteration: int, figures: Mapping[str, float | None]) -> None:
        for name, tag in TAGS.items():
            value = figures.get(name)
            if value is not None and math.isfinite(value):
                self._writer.add_scalar(tag, value, iteration)

    def close(self) -> None:
        self._writer.close()
