"""A network's parameters to and from the floats of a .weights file."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy import native
from darknetpy.errors import FileError
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.model.layers import Convolution, Counterpart, Weighted
from darknetpy.model.network import Network
from darknetpy.system import usage

Floats = NDArray[np.float32]
# Published weights have dead filters whose variance has drifted just under 0, as to -7e-44.
VARIANCE_NOISE = 1e-7


def _stored(layers: Sequence[Weighted], counterpart: Counterpart = Tensor.detach) -> list[Tensor]:
    return [part for layer in layers for part in layer.stored(counterpart)]


def _layer_floats(network: Network) -> list[int]:
    return [sum(part.numel() for part in layer.stored()) for layer in network.weighted]


def stored_floats(network: Network) -> int:
    return sum(_layer_floats(network))


def gather(network: Network, counterpart: Counterpart = Tensor.detach) -> Floats:
    """A copy that training does not touch."""
    size = 4 * stored_floats(network)
    if size >= usage.LARGE_COPY:
        native.release_buffers()
    values = np.frombuffer(usage.passing_memory(size), np.float32)
    start = 0
    for part in _stored(network.weighted, counterpart):
        torch.from_numpy(values[start : start + part.numel()]).view(part.shape).copy_(part)
        start += part.numel()
    return values


def scatter(
    layers: Sequence[Weighted], values: Floats, counterpart: Counterpart = Tensor.detach
) -> None:
    start = 0
    for part in _stored(layers, counterpart):
        part.copy_(torch.tensor(values[start : start + part.numel()]).view(part.shape))
        start += part.numel()


def layers_filled(network: Network, values: Floats, path: str, backbone_allowed: bool) -> int:
    """How many weighted layers these values are for. A file that ends between two is a backbone."""
    layers, cfg, size = network.weighted, network.graph.path, len(values)
    ends = list(accumulate(_layer_floats(network)))
    if size not in ends:
        cut = [layer.spec.index for layer, end in zip(layers, ends, strict=True) if end > size]
        fault = f"it ends inside layer {cut[0]}" if cut else "it has more than the cfg uses"
        grey = " Published weights need channels=3, which takes grey images too."
        raise FileError(
            path,
            f"these weights do not fit {cfg}: {fault} ({size:,} numbers for "
            f"{max(ends, default=0):,}). The file is {'cut off, or ' * bool(cut)}for a cfg with "
            "other layers, masks or classes. Use the cfg that it was trained with."
            + grey
            * (network.graph.net.channels == 1),
        )
    count = ends.index(size) + 1
    if count < len(layers) and not backbone_allowed:
        raise FileError(
            path,
            f"this is only a backbone: it stops after layer {layers[count - 1].spec.index} of "
            f"{cfg}. Train from it first, and use the weights that training writes.",
        )
    if not np.isfinite(values).all():
        raise FileError(path, "these weights hold NaN or infinity. Use an earlier backup.")
    # Another net's floats can end at one of our boundaries by chance, but would not be variances.
    for layer, start in zip(layers[:count], [0, *ends], strict=False):
        if not isinstance(layer, Convolution) or not layer.spec.batch_normalize:
            continue
        filters = layer.spec.filters
        if values[start + 3 * filters :][:filters].min() < -VARIANCE_NOISE:
            raise FileError(
                path,
                f"these weights were made for another cfg than {cfg}: they give layer "
                f"{layer.spec.index} a negative variance. Use the cfg that they were trained with.",
            )
    return count


def fill_weights(network: Network, values: Floats, path: str, backbone_allowed: bool) -> int:
    """Returns how many weighted layers were filled. The later ones stay as they are."""
    count = layers_filled(network, values, path, backbone_allowed)
    scatter(network.weighted[:count], values)
    return count


def load_weights(network: Network, path: str, backbone_allowed: bool) -> int:
    return fill_weights(network, read_weights(path).values, path, backbone_allowed)


def snapshot(network: Network, seen: int) -> Weights:
    return Weights(seen, gather(network))
