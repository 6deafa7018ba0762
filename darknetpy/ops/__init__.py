"""A file per op: its plain PyTorch reference, its kernel launch and its autograd Function.

Tensors are NHWC. Each op takes a Backend, and runs its reference if that has no kernels.
"""
