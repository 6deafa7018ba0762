"""Moving batch norm's rolling statistics to other images', while the net's function stays.

Training normalises each batch by its own statistics. If the stored ones are those of other
images, as in a converted net, the first batch therefore undoes most of what the net has learnt.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.formats.image import Image
from darknetpy.graph.layers import IMAGE
from darknetpy.loader.batches import Loader
from darknetpy.loader.staging import StagedImages
from darknetpy.model.layers import Convolution, Pass, conv_shape
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import Source, materialise, nchw

EPSILON = 1e-5


def first_images(loader: Loader, count: int) -> Iterator[Image]:
    """The run's own, as it will draw them."""
    batch = loader.graph.net.batch
    for drawn in loader.batches(range(1, -(-count // batch) + 1), range(min(batch, count))):
        assert not isinstance(drawn.images, StagedImages)
        yield from drawn.images[:count]
        count -= batch


@torch.no_grad()
def remeasure(network: Network, images: Iterable[Image]) -> None:
    """A few dozen images do. Layers from the first that no file has filled stay as they are."""
    normalised = (layer for layer in network.convolutions if layer.spec.batch_normalize)
    moments: dict[Convolution, list[Tensor]] = {x: [] for x in takewhile(_is_filled, normalised)}
    if not moments:
        return
    for image in images:
        for layer, x in _inputs(network, image):
            if layer in moments:
                moments[layer].append(_moments(layer, x))
    for layer, of_images in moments.items():
        means, variances = torch.stack(of_images).unbind(1)
        _move_statistics(layer, means.mean(0), variances.mean(0) + means.var(0, correction=0))


def _is_filled(layer: Convolution) -> bool:
    return layer.rolling_variance is not None and bool(layer.rolling_variance.any())


def _inputs(network: Network, image: Image) -> Iterator[tuple[Convolution, Tensor]]:
    """Each convolution's, at inference. Our kernels fold batch norm in, so this is PyTorch's."""
    device = network.convolutions[0].weights.device
    run = Pass(Backend(device, torch.float32, kernels=None), image.shape[1], image.shape[0])
    pixels = torch.tensor(image[None], device=device)
    outputs = {IMAGE: materialise(run.backend, Source(pixels), torch.float32)}
    for index, output in enumerate(network.outputs(pixels, run)):
        outputs[index], layer = output.values, network.layers[index]
        if isinstance(layer, Convolution):
            yield layer, outputs[layer.spec.inputs[0]]


def _moments(layer: Convolution, x: Tensor) -> Tensor:
    stride_y, stride_x, padding, dilation, groups = conv_shape(layer.spec)
    z = F.conv2d(
        nchw(x), nchw(layer.weights), None, (stride_y, stride_x), padding, dilation, groups
    )
    mean = z.mean(dim=(0, 2, 3))
    return torch.stack([mean, z.sub_(mean[:, None, None]).square_().mean(dim=(0, 2, 3))])


def _move_statistics(layer: Convolution, mean: Tensor, variance: Tensor) -> None:
    assert layer.scales is not None
    assert layer.rolling_mean is not None and layer.rolling_variance is not None
    gain = layer.scales / (layer.rolling_variance + EPSILON).sqrt()
    layer.biases.add_(gain * (mean - layer.rolling_mean))
    layer.scales.copy_(gain * (variance + EPSILON).sqrt())
    layer.rolling_mean.copy_(mean)
    layer.rolling_variance.copy_(variance)
