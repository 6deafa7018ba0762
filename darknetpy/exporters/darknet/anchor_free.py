"""[anchor_free] as stock layers: 1 x 1 convolutions decode its boxes for a [yolo] of one anchor."""

import numpy as np

from darknetpy.exporters.darknet.stock import StockNet
from darknetpy.graph.heads import AnchorFree

CERTAIN = 20  # a logit whose logistic is 1
# The logistic is straight near 0. At this scale_x_y, a centre 3 cells away is 0.0006 cells out.
REACH = 256
HINGES = 48  # in the square root of a side. With 16 bins, a side is 0.004 cells out at most


def lower(net: StockNet, head: AnchorFree, cell: tuple[float, float]) -> dict[str, object]:
    """Adds layers after the head's input, and gives the keys of the [yolo] that reads them."""
    source, layout = net.last, head.layout
    channels = np.eye(layout.channels)
    objectness = channels[layout.box] if head.objectness else np.zeros(layout.channels)
    scores = np.vstack([objectness, channels[layout.first_class :]])
    score_biases = [0 if head.objectness else CERTAIN] + [0] * head.classes
    if not head.bins:  # its sizes are Darknet's own, and only its centre is linear
        slope = 4 / REACH
        weights = np.vstack([slope * channels[:2], channels[2:4], scores])
        net.mix(source, weights, [-slope / 2, -slope / 2, 0, 0, *score_biases], "linear")
        return {"anchors": cell, "scale_x_y": REACH}

    # Under new_coords, [yolo] applies no activation, and a side is 4 x anchor x value².
    softmax = "normalize_channels_softmax_maxval"
    sides = [net.mix(source, bins, 0, softmax) for bins in np.split(channels[: layout.box], 4)]
    boxes = _boxes(net, net.route(*sides), head.bins)
    net.route(boxes, net.mix(source, scores, score_biases, "logistic"))
    return {"anchors": (cell[0] / 4, cell[1] / 4), "new_coords": 1}


def _boxes(net: StockNet, shares: int, bins: int) -> int:
    """From each side's shares of its bins to x, y and the roots of w and h, in cells."""
    left, top, right, bottom = np.kron(np.eye(4), np.arange(bins))
    roots = np.linspace(0, np.sqrt(2 * (bins - 1)), HINGES + 1)
    knots = roots[:-1] ** 2
    rows = [(right - left) / 2, (bottom - top) / 2]
    rows += [left + right] * HINGES + [top + bottom] * HINGES
    # Adding `bins` keeps the centre positive, so that relu leaves it alone.
    hinges = net.mix(shares, rows, [bins, bins, *-knots, *-knots], "relu")

    bends = np.diff(np.diff(roots) / np.diff(roots**2), prepend=0)
    weights = np.zeros((4, len(rows)))
    weights[:2, :2] = np.eye(2)
    weights[2:, 2:] = np.kron(np.eye(2), bends)
    return net.mix(hinges, weights, [0.5 - bins, 0.5 - bins, 0, 0], "linear")
