"""The augmentation that a dataset allows, and that a run is long enough to gain from."""

import math

from darknetpy.dataset.index import Dataset
from darknetpy.fitting.symmetry import Symmetry, measure_symmetries
from darknetpy.graph.graph import Graph
from darknetpy.loader.windows import epoch_size
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.recipe.choices import Choice

LONG = 25  # epochs. A shorter run learns more from plainer images
CLOSE_MOSAIC = 0.1
FAMILIAR = 0.93
WORDS = {"flip": "mirroring", "flip_vertical": "vertical flips", "rotate90": "quarter turns"}


def choose_augmentation(
    graph: Graph,
    dataset: Dataset,
    names: list[str],
    samples: float,
    donor: Network | None,
    backend: Backend,
) -> tuple[dict[str, object], list[Choice]]:
    """Keys of [net], and the reasons for them."""
    net = graph.net
    epochs = (
        samples / epoch_size(dataset, net) * math.prod(net.window_size) / (net.width * net.height)
    )
    keys: dict[str, object] = {}
    seen = f"the run is worth {epochs:,.1f} epochs of whole images"
    if epochs >= LONG:
        keys = {"mosaic": 1, "close_mosaic": CLOSE_MOSAIC}
        choices = [
            Choice("mosaic, until near the end", f"{seen}, and would else learn them by heart")
        ]
    else:
        choices = [Choice("no mosaic", f"{seen}, which are too few to gain from it")]
    if donor is None:
        return keys, choices
    symmetries = measure_symmetries(dataset, donor.to(backend.device), backend, net.pixel_range)
    for key, symmetry in symmetries.items():
        is_used, why = _verdict(key, symmetry, names, epochs)
        keys[key] = int(is_used)
        choices.append(Choice(WORDS[key] if is_used else f"no {WORDS[key]}", why))
    return keys, choices


def _verdict(key: str, symmetry: Symmetry, names: list[str], epochs: float) -> tuple[bool, str]:
    if symmetry.confused is not None:
        return False, f"it makes {names[symmetry.confused]} look like another class"
    if key == "flip":
        return True, "it makes no class look like another"
    if symmetry.familiarity < FAMILIAR:
        return False, "the objects have a usual way up"
    if epochs < LONG:
        return False, "the run is too short to gain from more variety"
    return True, "the objects look as familiar that way"
