"""What the recipe knows of a dataset. Only this part of it reads images."""

from collections.abc import Mapping
from dataclasses import dataclass

from darknetpy import progress
from darknetpy.dataset.depth import together
from darknetpy.dataset.index import Dataset, probe_images
from darknetpy.dataset.symmetry import Symmetry, measure_symmetries
from darknetpy.formats.depth import PixelRange, loss_of_depth, range_text
from darknetpy.formats.image import Probe
from darknetpy.graph.cfg import Cfg

DEPTH_SAMPLE = 256  # images that pixel_range is fitted to


@dataclass(frozen=True)
class Statistics:
    dataset: Dataset
    names: list[str]
    symmetries: Mapping[str, Symmetry]


def measure(
    dataset: Dataset, names: list[str], hue: float, pixel_range: PixelRange | None
) -> Statistics:
    return Statistics(dataset, names, measure_symmetries(dataset, hue, pixel_range))


def with_pixel_range(cfg: Cfg, dataset: Dataset) -> Cfg:
    """The cfg stays as it is if it has that key, or if these images lose nothing without it."""
    if cfg.net.get("pixel_range"):
        return cfg
    others = [image for image in dataset.images if not image.lower().endswith((".jpg", ".jpeg"))]
    probes = probe_images(others[:: len(others) // DEPTH_SAMPLE + 1])
    found = [probe.levels for probe in probes if isinstance(probe, Probe) and probe.levels]
    if not found:
        return cfg
    whole = together(found)
    if whole.usual_range() and not loss_of_depth(whole, None):
        return cfg
    value = range_text(whole.low, whole.high)
    progress.notice(
        f"the images have more than 8 bits, so the cfg has pixel_range={value}: the values that "
        "become black and white."
    )
    return cfg.with_net({"pixel_range": value})
