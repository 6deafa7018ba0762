"""From the user's flags to a Backend. A GPU that cannot be used is an error, never a fallback."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from darknetpy import native, progress
from darknetpy.errors import DeviceError
from darknetpy.ops.backend import Backend
from darknetpy.system import machine, nvidia, usage
from darknetpy.system.hardware import Hardware as Hardware
from darknetpy.system.hardware import cpu_name, setup_lines

USE_CPU = "Add -nogpu to run on the CPU."
DOCTOR = "`darknetpy doctor` gives the command that mends this."
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Under Windows, of the free memory: for the kernels and libraries that load outside torch's cache.
WINDOWS_RESERVE = 512 << 20


def choose_backend(hardware: Hardware, training: bool, tune_allocator: bool = True) -> Backend:
    torch.set_num_threads(hardware.threads or machine.physical_cores())
    if tune_allocator:
        usage.keep_freed_memory()
    device = _choose_device(hardware)
    dtype = DTYPES[_choose_precision(hardware, device, training)]
    if hardware.kernels == "torch":
        return Backend(device, dtype, None)
    if device.type == "cpu":
        return Backend(device, dtype, native.cpu_kernels())
    if hardware.kernels == "auto" and nvidia.TORCH_CHOSEN.exists():
        progress.warn(
            f"darknetpy was installed without its CUDA kernels ({nvidia.SETTING}=torch), so this "
            "run uses -kernels torch, which is slower."
        )
        return Backend(device, dtype, None)
    _check_architecture(device)
    return Backend(device, dtype, native.cuda_kernels(device), hardware.kernels == "auto")


@contextmanager
def capped_allocator(device: torch.device) -> Iterator[None]:
    """Windows' driver never refuses memory: it spills into the computer's, and training crawls.
    So there torch is made to refuse what the card does not have."""
    if device.type != "cuda" or not machine.is_under_windows():
        yield
        return
    before = torch.cuda.get_per_process_memory_fraction(device)
    free, total = torch.cuda.mem_get_info(device)
    limit = max(free + torch.cuda.memory_reserved(device) - WINDOWS_RESERVE, 0)
    torch.cuda.set_per_process_memory_fraction(min(limit / total, before), device)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(before, device)


def gpu_room(device: torch.device) -> int:
    """The bytes that torch may use on a card, with those that it holds already."""
    free, total = torch.cuda.mem_get_info(device)
    allowed = torch.cuda.get_per_process_memory_fraction(device) * total
    return int(min(free + torch.cuda.memory_reserved(device), allowed))


def card_of(device: torch.device) -> nvidia.Card:
    major, minor = torch.cuda.get_device_capability(device)
    return nvidia.Card(torch.cuda.get_device_name(device), 10 * major + minor)


def _choose_precision(hardware: Hardware, device: torch.device, training: bool) -> str:
    if device.type == "cuda":
        best = card_of(device).precision
        if hardware.precision == "bf16" != best:
            raise DeviceError(f"This GPU has no bf16 arithmetic. Use -precision {best}.")
    else:
        best = "bf16" if native.cpu_extension().has_bf16 else "fp32"
        if hardware.precision == "fp16" and hardware.kernels != "torch":
            raise DeviceError("-precision fp16 is for GPUs. On the CPU, use fp32 or bf16.")
    if hardware.precision == "auto":
        return best if training else "fp32"
    return hardware.precision


def synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def release_cached_memory(device: torch.device) -> None:
    """A GPU loads each kernel at its first use, into memory that torch's cache must not hold."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
    else:
        native.release_buffers()


def device_name(backend: Backend) -> str:
    if backend.device.type == "cuda":
        return f"GPU {backend.device.index}, {torch.cuda.get_device_name(backend.device)}"
    return f"CPU, {machine.processor_name()}"


def describe(backend: Backend) -> list[str]:
    on_cpu = backend.device.type == "cpu"
    device = cpu_name(torch.get_num_threads()) if on_cpu else device_name(backend)
    if backend.kernels is None:
        path = "torch (the plain PyTorch references)"
    elif backend.use_cudnn:
        path = f"auto (ours for {backend.kernels.name}, and cuDNN for dense convolution)"
    else:
        path = f"native (ours for {backend.kernels.name})"
    return setup_lines(device, backend.precision, path)


def _choose_device(hardware: Hardware) -> torch.device:
    if hardware.refuses_gpu:
        return torch.device("cpu")
    gpu = hardware.gpu
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if count == 0 and machine.has_nvidia_card():
        reason = _why_unseen([str(item.message) for item in complaints])
        raise DeviceError(f"{reason} {DOCTOR} {USE_CPU}")
    if count == 0 and not gpu:
        hardware.note_missing_gpu()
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
            f"{str(error).splitlines()[0]}. {DOCTOR} {USE_CPU}"
        ) from error
    return device


def _why_unseen(complaints: list[str]) -> str:
    if torch.version.cuda is None:
        return f"There is an NVIDIA GPU, but torch {torch.__version__} was built without CUDA."
    reason = complaints[0] if complaints else "it finds no working driver"
    return f"There is an NVIDIA GPU, but torch cannot use it: {reason}."


def _check_architecture(device: torch.device) -> None:
    card, oldest = card_of(device), native.cuda_extension().oldest_architecture
    if card.architecture < oldest:
        raise DeviceError(
            f"GPU {device.index} is sm_{card.architecture}, but our kernels were built for "
            f"sm_{oldest} and newer. {DOCTOR} Or use -kernels torch. {USE_CPU}"
        )
