"""Where each draw's crop lands in its slot's image, and the patches that tell the op so."""

from dataclasses import dataclass

import numpy as np

from darknetpy.graph.graph import Graph
from darknetpy.loader.crops import (
    choose_crops,
    extents_of,
    frames_of,
    is_after_cut,
    swapped,
    target_crops,
)
from darknetpy.loader.plan import Draws, Reals
from darknetpy.ops.patches import PATCH, PIXEL, Patches

HUE_TURN = 179 / 180  # Darknet adds 179 x hue to OpenCV's hue, which has 180 steps


@dataclass(frozen=True)
class Layout:
    """Arrays of axis x draws, in whole pixels.

    A crop is stretched over a tile of the network's size. The tile is moved by `shifts`, and the
    part of it from `starts` up to `stops` is shown. Only a mosaic moves or cuts its tiles.
    """

    draws: Draws
    # Along the image's axes:
    sizes: Reals
    corners: Reals  # of the crop
    extents: Reals
    views: Reals | None  # for a window, the crop in which enough of a box must lie to stay labelled
    # Along the network's:
    shifts: Reals
    starts: Reals
    stops: Reals


def lay_out(graph: Graph, draws: Draws, sizes: Reals) -> Layout:
    if draws.targets is not None:
        return _lay_out_on_targets(graph, draws, sizes)
    crops = choose_crops(graph, draws, sizes)
    extents = extents_of(crops, sizes)
    net = np.array(draws.size, np.float64)[:, None]
    starts = shifts = np.zeros_like(sizes)
    stops = starts + net
    if graph.net.mosaic:
        # A quarter shows the corner of its tile that touches the cut, less the tile's margins.
        before, after = _margins(graph, draws, crops, sizes, extents)
        starts, stops = _quarters(draws)
        shifts = np.maximum(starts - before, 0) + np.minimum(stops + after - net, 0)
    views = None if draws.windows is None else crops
    return Layout(draws, sizes, crops[:, 0], extents, views, shifts, starts, stops)


def _lay_out_on_targets(graph: Graph, draws: Draws, sizes: Reals) -> Layout:
    """No tile moves. Each crop is placed so that its own quarter shows its target."""
    starts, stops = _quarters(draws)
    first = swapped(starts, draws.transpose) / frames_of(draws)
    last = swapped(stops, draws.transpose) / frames_of(draws)
    first, last = np.where(draws.flips, [1 - last, 1 - first], [first, last])
    crops, views = target_crops(graph, draws, sizes, first, last)
    extents = extents_of(crops, sizes)
    return Layout(draws, sizes, crops[:, 0], extents, views, np.zeros_like(sizes), starts, stops)


def _quarters(draws: Draws) -> tuple[Reals, Reals]:
    """Where each draw starts and stops in its slot's image."""
    is_after = is_after_cut(draws)
    net = np.array(draws.size, np.float64)[:, None]
    starts = np.where(is_after, draws.cuts, 0.0)
    return starts, np.where(draws.in_mosaic & ~is_after, draws.cuts, net)


def patches_of(layout: Layout) -> Patches:
    """A patch for each draw. Its `pool`, `offset` and `fill` are left to whoever has the image."""
    draws = layout.draws
    frames = frames_of(draws)
    scales = layout.extents / frames
    # Both are rounded first, so that a flipped image has exactly the pixels of the plain one.
    steps = np.rint(scales * PIXEL)
    origins = np.rint((layout.corners + (scales - 1) / 2) * PIXEL)
    firsts = swapped(layout.starts - layout.shifts, draws.transpose)
    patches = np.zeros(len(draws.images), PATCH)
    patches["origin"] = (origins + steps * np.where(draws.flips, frames - 1 - firsts, firsts)).T
    patches["step"] = np.where(draws.flips, -steps, steps).T
    patches["size"] = layout.sizes.T
    patches["low"] = layout.corners.T
    patches["high"] = (layout.corners + layout.extents - 1).T
    patches["start"] = layout.starts.T
    patches["stop"] = layout.stops.T
    patches["transpose"] = draws.transpose
    patches["blend"] = (draws.ranks > 0) & ~draws.in_mosaic
    patches["hue"] = draws.hue * HUE_TURN
    patches["saturation"] = draws.saturation
    patches["exposure"] = draws.exposure
    return patches


def _margins(
    graph: Graph, draws: Draws, crops: Reals, sizes: Reals, extents: Reals
) -> tuple[Reals, Reals]:
    """The padding before and after each tile's image, in the network's pixels and axes."""
    # Darknet scales margins by the image, not the crop. With any more padding that is far out.
    is_padded = graph.net.letter_box or graph.net.tile
    scales = np.where(draws.transpose | is_padded, extents, sizes)
    margins = np.floor(np.maximum(-crops, 0) * frames_of(draws)[:, None] / scales[:, None])
    margins = swapped(np.where(draws.flips[:, None], margins[:, ::-1], margins), draws.transpose)
    return margins[:, 0], margins[:, 1]
