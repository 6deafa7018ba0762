"""Whether a cfg's `pixel_range`, or the lack of one, suits a dataset's images."""

from collections.abc import Sequence

import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.formats import depth
from darknetpy.formats.depth import Levels, PixelRange

OUTLIERS = 0.02  # the share of the images that may reach past each end of their joint range
NOTEWORTHY = 0.05  # the share of the images that must lose depth for a warning


def depth_warnings(dataset: Dataset, pixel_range: PixelRange | None) -> list[str]:
    """Raises if the images need a range, and there is none."""
    if not (found := dataset.deep_images()):
        return []
    whole = together([levels for _, levels in found])
    advice = depth.cure(whole.low, whole.high)
    unmapped = [image for image, levels in found if not (pixel_range or levels.usual_range())]
    if unmapped:
        raise depth.DepthError(
            f"{len(unmapped):,} images of {dataset.path}, such as {unmapped[0]}, hold floats or "
            f"32-bit numbers, and the cfg does not say how they map to 8 bits. {advice}"
        )
    if pixel_range is None:
        depth.require_range(whole, f"the images of {dataset.path}")
        if not depth.loss_of_depth(whole, None):
            return []
    losses = [(image, depth.loss_of_depth(levels, pixel_range)) for image, levels in found]
    spoiled = [(image, loss) for image, loss in losses if loss]
    if len(spoiled) <= NOTEWORTHY * len(found):
        return []
    image, loss = spoiled[0]
    return [f"{len(spoiled):,} images of {dataset.path} lose depth. {image} has {loss}. {advice}"]


def together(found: Sequence[Levels]) -> Levels:
    """The values that nearly all of these images keep within."""
    low = np.quantile([levels.low for levels in found], OUTLIERS, method="lower")
    high = np.quantile([levels.high for levels in found], 1 - OUTLIERS, method="higher")
    return Levels(float(low), float(high), all(levels.is_16_bit for levels in found))
