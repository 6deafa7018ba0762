"""Putting batch norm back into convolutions that had it folded in, with the same function.

Filters of norm 1 let one learning rate suit every layer. The rolling statistics must be those of
the training images, or the first batch, which is normalised by its own, changes the function.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.conversion.layers import Layer
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE
from darknetpy.inference.resize import Floats
from darknetpy.model.layers import Convolution, Pass
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather, scatter
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import Source, materialise, nchw

EPSILON = 1e-5
PLAIN = Backend(torch.device("cpu"), torch.float32, kernels=None)


def stored_values(convolutions: Sequence[tuple[Layer, bool]]) -> Floats:
    """The floats of a .weights file, with means of 0 and variances of 1 for now."""
    parts: list[NDArray[np.floating]] = []
    for layer, is_normalised in convolutions:
        weights = layer.weights.reshape(layer.channels, -1).astype(np.float64)
        parts.append(layer.biases)
        if is_normalised:
            norms = np.linalg.norm(weights, axis=1)
            weights /= np.where(norms, norms, 1)[:, None]
            parts += [norms, np.zeros_like(norms), np.full_like(norms, 1 - EPSILON)]
        parts.append(weights.ravel())
    return np.concatenate(parts, dtype=np.float32)


def loaded_network(graph: Graph, values: Floats) -> Network:
    network = Network(graph, seed=None)
    scatter(network.weighted, values)
    return network


@torch.no_grad()
def remeasure(graph: Graph, values: Floats, batches: Iterable[NDArray[np.uint8]]) -> Floats:
    """The same function, with the statistics of these batches of NHWC images. A few dozen do."""
    network = loaded_network(graph, values)
    moments: dict[Convolution, list[Tensor]] = {}
    for batch in batches:
        for image in torch.from_numpy(np.array(batch)).split(1):
            for layer, z in _before_batch_norm(network, image):
                mean = z.mean(dim=(0, 2, 3))
                variance = (z - mean[:, None, None]).square_().mean(dim=(0, 2, 3))
                moments.setdefault(layer, []).append(torch.stack([mean, variance]))
    for layer, of_images in moments.items():
        means, variances = torch.stack(of_images).unbind(1)
        _move_statistics(layer, means.mean(0), variances.mean(0) + means.var(0, correction=0))
    return gather(network)


def _before_batch_norm(network: Network, images: Tensor) -> Iterable[tuple[Convolution, Tensor]]:
    outputs = {IMAGE: materialise(PLAIN, Source(images), torch.float32)}
    run = Pass(PLAIN, images.shape[2], images.shape[1])
    for index, output in enumerate(network.outputs(images, run)):
        outputs[index], layer = output.values, network.layers[index]
        if isinstance(layer, Convolution) and (spec := layer.spec).batch_normalize:
            x, weights = nchw(outputs[spec.inputs[0]]), nchw(layer.weights)
            strides, padding = (spec.stride_y, spec.stride_x), spec.padding * spec.dilation
            yield layer, F.conv2d(x, weights, None, strides, padding, spec.dilation, spec.groups)


def _move_statistics(layer: Convolution, mean: Tensor, variance: Tensor) -> None:
    assert layer.scales is not None
    assert layer.rolling_mean is not None and layer.rolling_variance is not None
    gain = layer.scales / (layer.rolling_variance + EPSILON).sqrt()
    layer.biases.add_(gain * (mean - layer.rolling_mean))
    layer.scales.copy_(gain * (variance + EPSILON).sqrt())
    layer.rolling_mean.copy_(mean)
    layer.rolling_variance.copy_(variance)
