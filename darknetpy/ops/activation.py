"""The activations, in the order of csrc/core/activations.h, and their references."""

from collections.abc import Callable
from enum import IntEnum

import torch
import torch.nn.functional as F
from torch import Tensor

Activation = IntEnum("Activation", "linear leaky relu logistic mish swish", start=0)

# Each may overwrite its input.
REFERENCE_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    Activation.linear: lambda x: x,
    Activation.leaky: lambda x: F.leaky_relu(x, 0.1, inplace=True),
    Activation.relu: torch.relu_,
    Activation.logistic: torch.sigmoid,
    Activation.mish: F.mish,
    Activation.swish: F.silu,
}
