"""Muon: momentum whose update is made orthogonal, so that a layer learns in all its directions.

torch.optim.Muon takes one matrix at a time, and cannot skip a step without the host reading its
loss. Here the layers of one shape share each product, and the momentum lies in the side file.
"""

import math

import torch
from torch import Tensor

from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE, Convolutional, Layer
from darknetpy.graph.net import Net
from darknetpy.training.optim.flat_buffers import FlatBuffer

NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # Keller Jordan's quintic
ROUNDS = 5
ADAM_SIZE = 0.2  # the usual root mean square of Adam's update, so that one rate suits both


def takes_muon(graph: Graph, layer: Layer) -> bool:
    """Dense convolutions, but for the first and the heads', whose rows each have a meaning."""
    is_inner = IMAGE not in layer.inputs and layer.index not in graph.feeders
    return graph.net.muon and is_inner and isinstance(layer, Convolutional) and layer.groups == 1


def muon(
    net: Net, buffer: FlatBuffer, rate: Tensor, unscale: Tensor | None, dtype: torch.dtype
) -> None:
    """Applies the gradients and clears them. An `unscale` of 0 skips the update.

    `dtype` is that of the products, which need no more than bf16.
    """
    gradients = buffer.gradients()
    velocities = buffer.moments["velocities"]
    share = rate.new_ones(1)
    if unscale is not None:
        share = (unscale > 0).float()
        gradients.mul_(unscale).nan_to_num_(0, 0, 0)
    velocities.lerp_(gradients, share * (1 - net.b1))
    gradients.lerp_(velocities, net.b1)  # Nesterov's
    for matrices in buffer.stacks(gradients):
        size = ADAM_SIZE * math.sqrt(max(matrices.shape[1:]))
        torch.mul(orthogonalised(matrices, dtype).float(), size, out=matrices)
    gradients.add_(buffer.values, alpha=net.decay)
    buffer.values.addcmul_(gradients, rate * share, value=-1)
    buffer.round_again()
    gradients.zero_()


def orthogonalised(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Each matrix with its singular values brought near to 1."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if is_tall else matrices
    x = (x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)).to(dtype)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.mT if is_tall else x
