"""From the user's flags to a Backend. A GPU that cannot be used is an error, never a fallback."""

import os
import warnings
from dataclasses import dataclass

import torch

from darknetpy import machine, native, progress
from darknetpy.errors import DeviceError
from darknetpy.ops.backend import Backend

USE_CPU = "Add -nogpu to run on the CPU."


@dataclass(frozen=True)
class Hardware:
    """What the user asked for."""

    gpu: int | None = None  # None takes the first if there is one; a negative number, the CPU
    threads: int | None = None
    precision: str = "auto"
    kernels: str = "auto"


def choose_backend(hardware: Hardware, training: bool, tune_allocator: bool = True) -> Backend:
    torch.set_num_threads(hardware.threads or machine.physical_cores())
    if tune_allocator:
        machine.keep_freed_memory()
    device = _choose_device(hardware.gpu)
    if device.type == "cuda":
        # By compute capability: torch.cuda.is_bf16_supported() also counts emulation.
        has_bf16 = torch.cuda.get_device_capability(device) >= (8, 0)
        if hardware.precision == "bf16" and not has_bf16:
            raise DeviceError("This GPU has no bf16 arithmetic. Use -precision fp32.")
    else:
        has_bf16 = native.cpu_extension().has_bf16
    bf16 = hardware.precision == "bf16" or (hardware.precision == "auto" and training and has_bf16)
    dtype = torch.bfloat16 if bf16 else torch.float32
    if hardware.kernels == "torch":
        return Backend(device, dtype, None)
    if device.type == "cpu":
        return Backend(device, dtype, native.cpu_kernels())
    _check_architecture(device)
    return Backend(device, dtype, native.cuda_kernels(device), hardware.kernels == "auto")


def synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def device_name(backend: Backend) -> str:
    if backend.device.type == "cuda":
        return f"GPU {backend.device.index}, {torch.cuda.get_device_name(backend.device)}"
    return f"CPU, {machine.processor_name()}"


def describe(backend: Backend) -> list[str]:
    device, threads = device_name(backend), torch.get_num_threads()
    if backend.device.type == "cpu":
        device += f", {threads} thread{'s' * (threads > 1)}"
    if backend.kernels is None:
        path = "torch (the plain PyTorch references)"
    elif backend.use_cudnn:
        path = f"auto (ours for {backend.kernels.name}, and cuDNN for dense convolution)"
    else:
        path = f"native (ours for {backend.kernels.name})"
    return [f"device: {device}", f"precision: {backend.precision}", f"kernels: {path}"]


def _choose_device(gpu: int | None) -> torch.device:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if (gpu is not None and gpu < 0) or (gpu is None and hidden):
        return torch.device("cpu")
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if count == 0 and machine.has_nvidia_card():
        raise DeviceError(f"{_why_unseen([str(item.message) for item in complaints])} {USE_CPU}")
    if count == 0 and not gpu:
        if gpu == 0:  # as in many a pasted recipe
            progress.notice("GPU 0 was asked for, but this machine has none, so the CPU runs.")
        return torch.device("cpu")
    if (gpu or 0) >= count:
        choices = f"Use -i 0 to -i {count - 1}." if count else "This machine has no NVIDIA GPU."
        raise DeviceError(f"There is no GPU {gpu}. {choices} {USE_CPU}")
    device = torch.device("cuda", gpu or 0)
    try:
        torch.cuda.set_device(device)
        torch.ones(1, device=device).sum().item()
    except RuntimeError as error:
        raise DeviceError(
            f"torch {torch.__version__} cannot run on GPU {device.index}: "
            f"{str(error).splitlines()[0]}. {USE_CPU}"
        ) from error
    return device


def _why_unseen(complaints: list[str]) -> str:
    if torch.version.cuda is None:
        return (
            f"There is an NVIDIA GPU, but torch {torch.__version__} was built without CUDA. "
            "Install a CUDA build of torch."
        )
    reason = complaints[0] if complaints else "it finds no working driver"
    return (
        f"There is an NVIDIA GPU, but torch cannot use it: {reason}. Check that nvidia-smi works "
        f"here and shows CUDA {torch.version.cuda} or newer."
    )


def _check_architecture(device: torch.device) -> None:
    major, minor = torch.cuda.get_device_capability(device)
    oldest = native.cuda_extension().oldest_architecture
    if major * 10 + minor < oldest:
        raise DeviceError(
            f"GPU {device.index} is sm_{major}{minor}, but our kernels were built for sm_{oldest} "
            "and newer. Reinstall with an nvcc that knows this card, or use -kernels torch. "
            + USE_CPU
        )
