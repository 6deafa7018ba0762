"""The child process. It reads what to check from its standard input."""

import pickle
import sys

import torch

from darknetpy import native
from darknetpy.ops.backend import Backend
from darknetpy.selfcheck import first_mismatch

graph, device, dtype, use_cudnn = pickle.load(sys.stdin.buffer)
torch.cuda.set_device(device)
sys.exit(first_mismatch(graph, Backend(device, dtype, native.cuda_kernels(device), use_cudnn)))
