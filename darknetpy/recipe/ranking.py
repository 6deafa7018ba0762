"""Which models `fit` tries, and in which order."""

from darknetpy.recipe.input_size import InputSize
from darknetpy.zoo.models import RECORDS, ModelRecord

FINE_GRID_UNDER = 32  # pixels. Small boxes under this get a head at stride 8


def first_choices(recipe: str) -> list[ModelRecord]:
    """The best first. The others are for when its weights cannot be had, or it is too slow."""
    return [record for record in reversed(_ranked(recipe)) if not record.upgrade_at]


def upgrade(record: ModelRecord, samples: float, recipe: str) -> ModelRecord | None:
    """A larger model, if the time gives this one more samples than it can make use of."""
    ranked = _ranked(recipe)
    above = ranked[ranked.index(record) + 1 :]
    return above[0] if above and 0 < above[0].upgrade_at <= samples else None


def for_boxes(record: ModelRecord, size: InputSize) -> ModelRecord:
    """With a finer head, if it has such a variant and the boxes need one."""
    variants = (other for other in RECORDS.values() if other.extends == record.name)
    return next(variants, record) if size.small < FINE_GRID_UNDER else record


def _ranked(recipe: str) -> list[ModelRecord]:
    """By rising rank. Darknet's recipe is for Darknet's own heads."""
    records = (x for x in RECORDS.values() if x.rank is not None and (x.build or recipe == "tuned"))
    return sorted(records, key=lambda record: record.rank or 0)
