"""A network's parameters to and from the floats of a .weights file."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from darknetpy.errors import FileError
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.model.layers import Convolution
from darknetpy.model.network import Network
from darknetpy.ops.source import nchw


@dataclass(frozen=True)
class Loaded:
    seen: int
    convolutions: int
    whole: bool  # otherwise it is a backbone


def _stored(layer: Convolution) -> list[Tensor]:
    """In the file's order, where weights are filters x channels x size x size."""
    parts = (layer.biases, layer.scales, layer.rolling_mean, layer.rolling_variance)
    return [part.detach() for part in (*parts, nchw(layer.weights)) if part is not None]


def load_weights(network: Network, path: str, backbone_allowed: bool) -> Loaded:
    """A file that ends between two layers is a backbone: the later layers stay as they are."""
    weights, layers, cfg = read_weights(path), network.convolutions, network.graph.path
    size = len(weights.values)
    ends = list(accumulate(sum(map(Tensor.numel, _stored(layer))) for layer in layers))
    if size not in ends:
        cut = [layer.spec.index for layer, end in zip(layers, ends, strict=True) if end > size]
        fault = f"it ends inside layer {cut[0]}" if cut else "it has more than the cfg uses"
        raise FileError(
            path,
            f"these weights do not fit {cfg}: {fault} ({size:,} numbers for "
            f"{max(ends, default=0):,}). The file is cut off, or was made for another cfg or "
            "number of classes. Use that cfg, or train from a backbone such as yolov4.conv.137.",
        )
    count = ends.index(size) + 1
    if count < len(layers) and not backbone_allowed:
        raise FileError(
            path,
            f"this is only a backbone: it stops after layer {layers[count - 1].spec.index} of "
            f"{cfg}. Train from it first, and use the weights that training writes.",
        )
    if not np.isfinite(weights.values).all():
        raise FileError(path, "these weights hold NaN or infinity. Use an earlier backup.")
    start = 0
    for part in (part for layer in layers[:count] for part in _stored(layer)):
        part.copy_(torch.tensor(weights.values[start : start + part.numel()]).view(part.shape))
        start += part.numel()
    return Loaded(weights.seen, count, count == len(layers))


def snapshot(network: Network, seen: int) -> Weights:
    """A copy that training does not touch."""
    parts = [part for layer in network.convolutions for part in _stored(layer)]
    values = torch.empty(sum(map(Tensor.numel, parts)))
    for part, place in zip(
        parts, torch.split(values, [part.numel() for part in parts]), strict=True
    ):
        place.view(part.shape).copy_(part)
    return Weights(seen, values.numpy())
