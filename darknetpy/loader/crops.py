"""Darknet's choice of crops, for all of a batch's draws at once.

A crop is the pixels cut from each side of its image, and negative ones are padding. Crops are an
array of axis x (before, after) x draws, and sizes one of axis x draws. Both hold whole numbers.
"""

import numpy as np

from darknetpy.graph.graph import Graph
from darknetpy.loader.plan import Draws, Flags, Reals


def choose_crops(graph: Graph, draws: Draws, sizes: Reals) -> Reals:
    if draws.windows is not None:
        return _window_crops(graph, draws, sizes)
    crops = _jittered(graph, draws, sizes)
    if graph.net.letter_box:
        crops = _letter_boxed(crops, sizes, frames_of(draws))
    elif graph.net.rotate90:
        crops = np.where(draws.transpose, _turned(crops, sizes, draws), crops)
    crops = _zoomed(graph, draws, crops, sizes)
    if graph.net.mosaic:
        crops = np.where(draws.in_mosaic & draws.to_corner, _to_corner(crops, draws), crops)
    return np.where(_is_valid(crops, sizes), crops, 0)


def target_crops(
    graph: Graph, draws: Draws, sizes: Reals, first: Reals, last: Reals
) -> tuple[Reals, Reals]:
    """For window=: crops at the scale of detection, and the part of each that is shown.

    That part runs from `first` to `last`, as shares of the crop, and has the draw's target in it.
    """
    assert draws.targets is not None
    net = graph.net
    scales = np.array([[net.width], [net.height]]) / sizes
    if net.letter_box:
        scales = scales.min(axis=0)
    window = np.ceil(frames_of(draws) / scales)
    extents = _jittered_extents(graph, draws, window)
    shown = (last - first) * extents
    centres = draws.targets[:2] * sizes
    freedom = shown - draws.targets[2:] * sizes
    starts = _within_image(
        centres - shown / 2 + (draws.shifts - 0.5) * freedom, sizes - shown, draws
    )
    crops = _sides(np.rint(starts - first * extents), sizes - extents)
    return crops, _sides(starts, sizes - shown)


def extents_of(crops: Reals, sizes: Reals) -> Reals:
    return np.asarray(sizes - crops[:, 0] - crops[:, 1])


def frames_of(draws: Draws) -> Reals:
    """The network's size along each image's own axes."""
    return swapped(np.array(draws.size, np.float64)[:, None], draws.transpose)


def swapped(pairs: Reals | Flags, transpose: Flags) -> Reals:
    """From an image's axes to the network's, or back."""
    return np.where(transpose, pairs[::-1], pairs)


def is_after_cut(draws: Draws) -> Flags:
    """Whether a draw's quarter lies right of its mosaic's cut, and whether below it."""
    return np.asarray(draws.in_mosaic & (draws.ranks & np.array([[1], [2]]) > 0))


def _is_valid(crops: Reals, sizes: Reals) -> Flags:
    fits = (extents_of(crops, sizes) > 0) & (np.maximum(crops[:, 0], crops[:, 1]) < sizes)
    return np.asarray(fits[0] & fits[1])


def _sides(before: Reals, total: Reals) -> Reals:
    return np.array([before, total - before]).swapaxes(0, 1)


def _jittered(graph: Graph, draws: Draws, sizes: Reals) -> Reals:
    head = graph.last_head
    sides = sizes[:, None]
    crops = np.trunc(np.trunc(sides * head.jitter) * (2 * draws.sides - 1))
    if head.resize == 1:
        return np.asarray(crops)
    zoom = max(head.resize, 1 / head.resize)
    out = np.trunc(sides * (1 - zoom) / 2)
    # A resize below 1 only zooms out.
    into = np.trunc(sides * (1 - 1 / zoom) / 2) if head.resize > 1 else 0
    return np.asarray(np.trunc(crops + out + (into - out) * draws.zooms))


def _zoomed(graph: Graph, draws: Draws, crops: Reals, sizes: Reals) -> Reals:
    """Even in the logarithm, so that the middle scale is that of detection."""
    spare = np.trunc(extents_of(crops, sizes) * (1 - graph.net.zoom ** (1 - 2 * draws.zooms[0])))
    return crops + _sides(np.trunc(spare * draws.shifts), spare)


def _letter_boxed(crops: Reals, sizes: Reals, frames: Reals) -> Reals:
    """Adds the padding that would give the whole image the network's proportions."""
    padding = np.maximum(sizes[::-1] * frames / frames[::-1] - sizes, 0) / 2
    return np.asarray(np.trunc(crops - padding[:, None]))


def _turned(crops: Reals, sizes: Reals, draws: Draws) -> Reals:
    """The crop that fills a net turned on its side, with objects as large as they were."""
    net = np.array(draws.size)[:, None]
    extents = extents_of(crops, sizes)
    spare = extents - np.floor(extents * net[::-1] / net)
    return crops + _sides(np.trunc(spare * draws.shifts), spare)


def _to_corner(crops: Reals, draws: Draws) -> Reals:
    """Slides a crop into the corner of its image that faces away from the mosaic's cut."""
    is_far = swapped(is_after_cut(draws), draws.transpose) != draws.flips
    total = crops[:, 0] + crops[:, 1]
    return _sides(np.where(is_far, total, 0), total)


def _window_crops(graph: Graph, draws: Draws, sizes: Reals) -> Reals:
    """A window, resized by the jitter and moved up to half way to its neighbours."""
    assert draws.windows is not None
    net = graph.net
    window = np.array([[net.width], [net.height]], np.float64)
    extents = swapped(_jittered_extents(graph, draws, window), draws.transpose)
    spare = sizes - extents
    reach = window * (1 - net.tile_overlap)
    start = (window - extents) / 2 + draws.windows + (draws.shifts - 0.5) * reach
    return _sides(np.rint(_within_image(start, spare, draws)), spare)


def _jittered_extents(graph: Graph, draws: Draws, window: Reals) -> Reals:
    jitter = _zoomed(graph, draws, _jittered(graph, draws, window), window)
    return np.where(_is_valid(jitter, window), extents_of(jitter, window), window)


def _within_image(starts: Reals, spare: Reals, draws: Draws) -> Reals:
    """An image smaller than the window lies anywhere in it, at its own size."""
    return np.where(spare > 0, np.minimum(np.maximum(starts, 0), spare), spare * draws.shifts)
