"""What `fit` is asked for, and what it chooses."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Choice(NamedTuple):
    what: str
    why: str


@dataclass(frozen=True)
class Wishes:
    """The flags that overrule a choice."""

    model: str | None = None
    width: int | None = None
    height: int | None = None
    tile: bool = False
    recipe: str = "tuned"
    latency_ms: float | None = None
    pretrained: str | None = None  # a folder
    keys: dict[str, str] = field(default_factory=dict)  # of [net]

    @property
    def sides(self) -> dict[str, int]:
        sides = {"width": self.width, "height": self.height}
        return {key: side for key, side in sides.items() if side}
