"""fp16's loss scale. It lives in device memory, and is judged there, so that no step waits."""

from collections.abc import Mapping

import torch
from torch import Tensor

# Darknet's deltas are sums and not means, so gradients start large, and cuDNN returns those of the
# weights in fp16. Hence the low start, and a floor below 1. Powers of two scale without rounding.
FIRST = 2.0**4
LEAST = 2.0**-10
MOST = 2.0**16
GROWTH_INTERVAL = 200  # good steps in a row


class LossScale:
    def __init__(self, device: torch.device, state: Mapping[str, float]) -> None:
        values = [state.get("loss_scale", FIRST), state.get("good_steps", 0)]
        self._values = torch.tensor(values, dtype=torch.float32, device=device)
        self.scale, self._good_steps = self._values.unbind()

    def state(self) -> dict[str, float]:
        return dict(zip(("loss_scale", "good_steps"), self._values.tolist(), strict=True))

    def adjust(self, forward_is_good: Tensor, is_good: Tensor) -> Tensor:
        """Returns whether the scale was to blame for a bad step, and so has been halved."""
        overflowed = forward_is_good & ~is_good & (self.scale > LEAST)
        self._good_steps.add_(1).mul_(is_good)
        grows = self._good_steps >= GROWTH_INTERVAL
        self._good_steps.mul_(~grows)
        self.scale.mul_(1 + grows - 0.5 * overflowed).clamp_(max=MOST)
        return overflowed
