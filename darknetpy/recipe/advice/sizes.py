"""Whether the model, its size and its anchors suit the boxes, and whether tiling would help."""

import math
from dataclasses import replace

import numpy as np

from darknetpy.anchors import Sizes, mean_iou, stride_of
from darknetpy.dataset.index import Dataset
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Region
from darknetpy.graph.net import Net
from darknetpy.loader.windows import epoch_size
from darknetpy.recipe.advice.topic import Topic, some
from darknetpy.recipe.boxes import box_sizes, fitted_anchors
from darknetpy.system import shell

STEP, LEAST_SIDE, MOST_SIDE = 32, 256, 1280  # of the sizes that are proposed
TOLERATED = 0.1  # the share of boxes that may be too small
FINE, COARSE = 8, 16  # the least side of a box, for a net with a grid at stride 8 and without
WORTH_FITTING = 0.05  # a gain in mean IoU


def least_side(graph: Graph) -> int:
    """Darknet's advice is that a box under 16 pixels needs a finer grid than stride 16."""
    return FINE if min(stride_of(graph, head) for head in graph.heads) <= FINE else COARSE


def size_topic(graph: Graph, dataset: Dataset, names: list[str]) -> Topic:
    net, sizes, least = graph.net, box_sizes(dataset, graph.net), least_side(graph)
    image, box = _usual_image(dataset), np.median(sizes, axis=0)
    verb = "cut into windows of" if net.tile else "resized to"
    facts = [
        f"The usual image is {image[0]} x {image[1]}, {verb} {net.width} x {net.height}. The usual "
        f"box is then {box[0]:.0f} x {box[1]:.0f} pixels, and {_small(sizes, least):.1%} of the "
        f"boxes are too small for this model: under {least} pixels on a side."
    ]
    advice = small_box_advice(graph, dataset, names)
    if net.tile:
        advice += _tiled_advice(net, sizes, image)
    else:
        advice += _shape_advice(net, image) or ([] if advice else _spare_advice(net, dataset))
    return Topic("Sizes", facts + ["This model and size suit the boxes."] * (not advice), advice)


def small_box_advice(graph: Graph, dataset: Dataset, names: list[str]) -> list[str]:
    net, least = graph.net, least_side(graph)
    sizes, labels = box_sizes(dataset, net), dataset.boxes[:, 0].astype(int)

    def lost_classes(sizes: Sizes, least: int) -> list[str]:
        small = np.bincount(labels, sizes.min(axis=1) < least)
        return [names[label] for label in np.flatnonzero(small > np.bincount(labels) / 2)]

    def suits(sizes: Sizes, least: int = least) -> bool:
        return _small(sizes, least) <= TOLERATED and not lost_classes(sizes, least)

    if suits(sizes):
        return []
    share, lost, image = _small(sizes, least), lost_classes(sizes, least), _usual_image(dataset)
    lines = [
        f"{share:.1%} of the boxes are under {least} pixels at {net.width} x {net.height}"
        + f", and most of those of {some(lost)}" * bool(lost and share < 0.9)
        + ". They will often be missed."
    ]
    tiled = replace(net, tile=True)
    if not net.tile and math.prod(image) >= 3 * net.width * net.height:
        whole = box_sizes(dataset, tiled)
        if _small(whole, least) <= share / 2 and _cut(whole, net) <= TOLERATED:
            lines.append(
                f"Tiling would help: it keeps the images' own resolution, where that is "
                f"{_small(whole, least):.0%}, and makes {epoch_size(dataset, tiled):,} windows of "
                "them. Run init again with -tile, or put tile=1 in [net] and fit the anchors again."
            )
    larger = () if net.tile else range(max(net.width, net.height) + STEP, MOST_SIDE + 1, STEP)
    for other in (_scaled(net, side) for side in larger if side < max(image) + STEP):
        if suits(grown := box_sizes(dataset, other)):
            lines.append(
                f"At {other.width} x {other.height} it would be {_small(grown, least):.0%}, for "
                f"{_cost(other, net):.1f} times the time and memory: {_size_flags(other)}."
            )
            break
    if least > FINE and _small(sizes, FINE) <= share / 2:
        lines.append(
            f"yolov4-tiny-3l has a finer grid, for boxes down to {FINE} pixels, which leaves "
            f"{_small(sizes, FINE):.0%} too small: init's -model yolov4-tiny-3l."
        )
    if len(lines) == 1:
        lines.append(f"No size up to {MOST_SIDE} mends that. Take the pictures from closer.")
    return ["\n".join(lines)]


def anchor_topic(graph: Graph, dataset: Dataset, data_path: str) -> Topic:
    sizes = box_sizes(dataset, graph.net)
    used = [
        np.reshape(head.anchors, (-1, 2))[list(head.mask)]
        * (stride_of(graph, head) if isinstance(head, Region) else 1)
        for head in graph.heads
    ]
    now = mean_iou(sizes, np.concatenate(used).astype(np.float32))
    best = fitted_anchors(graph, sizes).mean_iou
    fact = f"They fit the boxes with a mean IoU of {now:.0%}. Fitted ones would reach {best:.0%}."
    if best - now < WORTH_FITTING:
        return Topic("Anchors", [f"They fit the boxes well, with a mean IoU of {now:.0%}."], [])
    command = shell.join(["darknetpy", "calc_anchors", data_path, "-cfg", graph.path, "-write"])
    return Topic("Anchors", [fact], [f"Fit the anchors before you train:\n{command}"])


def _tiled_advice(net: Net, sizes: Sizes, image: tuple[int, int]) -> list[str]:
    if image[0] <= net.width and image[1] <= net.height:
        return ["The usual image fits in one window, so tiling gains nothing. Set tile=0."]
    if (cut := _cut(sizes, net)) > TOLERATED:
        return [
            f"{cut:.0%} of the boxes are as large as a window, so the network never sees them "
            "whole. Raise width and height, or set tile=0."
        ]
    return []


def _shape_advice(net: Net, image: tuple[int, int]) -> list[str]:
    stretch = (image[0] / image[1]) / (net.width / net.height)
    if 1 / 1.5 < stretch < 1.5:
        return []
    root = math.sqrt(stretch)
    other = replace(net, width=_rounded(net.width * root), height=_rounded(net.height / root))
    return [
        f"The images' shape differs from the network's by {max(stretch, 1 / stretch):.1f} times. "
        f"{other.width} x {other.height} matches it at about the same cost: {_size_flags(other)}."
    ]


def _spare_advice(net: Net, dataset: Dataset) -> list[str]:
    for side in range(LEAST_SIDE, int(0.7 * max(net.width, net.height)), STEP):
        other = _scaled(net, side)
        if _small(box_sizes(dataset, other), 2 * COARSE) <= TOLERATED / 2:
            return [
                f"The boxes are large. At {other.width} x {other.height}, 95% would still be over "
                f"{2 * COARSE} pixels, for {_cost(other, net):.0%} of the time: "
                f"{_size_flags(other)}."
            ]
    return []


def _usual_image(dataset: Dataset) -> tuple[int, int]:
    assert dataset.sizes is not None
    width, height = dataset.sizes[np.argsort(dataset.sizes.prod(axis=1))[len(dataset) // 2]]
    return int(width), int(height)


def _small(sizes: Sizes, least: int) -> float:
    return float((sizes.min(axis=1) < least).mean())


def _cut(sizes: Sizes, net: Net) -> float:
    return float((sizes >= (net.width, net.height)).any(axis=1).mean())


def _rounded(side: float) -> int:
    return max(round(side / STEP), 1) * STEP


def _scaled(net: Net, longer: int) -> Net:
    scale = longer / max(net.width, net.height)
    return replace(net, width=_rounded(net.width * scale), height=_rounded(net.height * scale))


def _cost(net: Net, against: Net) -> float:
    return net.width * net.height / (against.width * against.height)


def _size_flags(net: Net) -> str:
    return f"init's -width {net.width} -height {net.height}"
