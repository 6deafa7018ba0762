"""Fitting a cfg's `pixel_range` to images of more than 8 bits."""

from collections.abc import Sequence

from darknetpy import progress
from darknetpy.dataset.depth import together
from darknetpy.dataset.index import probe_images
from darknetpy.formats.cfg import parse_cfg
from darknetpy.formats.depth import loss_of_depth, range_text
from darknetpy.formats.image import Probe
from darknetpy.zoo.retarget import set_net

SAMPLE = 256  # images that the range is fitted to


def with_pixel_range(text: str, path: str, images: Sequence[str]) -> str:
    """The cfg stays as it is if it has the key, or if these images lose nothing without it."""
    if "pixel_range" in parse_cfg(text, path)[0].entries:
        return text
    others = [image for image in images if not image.lower().endswith((".jpg", ".jpeg"))]
    probes = probe_images(others[:: len(others) // SAMPLE + 1])
    found = [probe.levels for probe in probes if isinstance(probe, Probe) and probe.levels]
    if not found:
        return text
    whole = together(found)
    if whole.usual_range() and not loss_of_depth(whole, None):
        return text
    value = range_text(whole.low, whole.high)
    progress.notice(
        f"the images have more than 8 bits, so the cfg has pixel_range={value}: the values that "
        "become black and white."
    )
    return set_net(text, path, {"pixel_range": value})
