"""The child process. It reads what to check from its standard input."""

import pickle
import sys

import torch

from darknetpy import native
from darknetpy.ops.backend import Backend
from darknetpy.selfcheck import CANNOT_OPEN, first_mismatch

graph, device, dtype, use_cudnn = pickle.load(sys.stdin.buffer)
try:
    torch.cuda.set_device(device)
    torch.ones(1, device=device).item()
except RuntimeError:
    # The parent has done just this. So the card is in exclusive-process mode, or is full.
    print(CANNOT_OPEN)
    sys.exit(1)
sys.exit(first_mismatch(graph, Backend(device, dtype, native.cuda_kernels(device), use_cudnn)))
