"""Our net's boxes and scores against onnxruntime's, in every slot."""

import numpy as np
import torch

from darknetpy.inference.network import NetworkRuntime
from darknetpy.inference.resize import Floats
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend

TOLERANCE = 2e-3
# Nearly every score on a generated picture is tiny, so a score's error is a share of the score.
LEAST_SCORE = 1e-3


def difference(network: Network, image: Floats, theirs: Floats) -> float:
    """The largest. A box's is a share of the input's side, or of the box if that is larger."""
    runtime = NetworkRuntime(network, Backend(torch.device("cpu"), torch.float32, kernels=None))
    ours = np.delete(runtime.predictions(torch.from_numpy(image)[None])[0].numpy(), 4, axis=1)
    sides = np.tile(runtime.size, 2)
    ours[:, :4] *= sides
    floors = np.concatenate([sides, np.full(ours.shape[1] - 4, LEAST_SCORE)], dtype=np.float32)
    with np.errstate(invalid="ignore"):
        errors = np.abs(ours - theirs) / np.maximum(np.abs(theirs), floors)
    return float(np.nan_to_num(np.where(ours == theirs, 0, errors), nan=np.inf).max())
