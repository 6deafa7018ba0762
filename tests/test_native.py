"""The door to the extension: the CPU's reused buffers, and which device a call may touch."""

import random
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

from darknetpy import native
from darknetpy.ops.source import Source


def page_faults(work):
    resource = pytest.importorskip("resource")
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    work()
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


def test_freed_memory_serves_tensors_of_other_sizes_until_it_is_released():
    kernels = native.cpu_kernels()

    def fill(*megabytes):
        for tensor in [kernels.empty((size << 20,), torch.uint8) for size in megabytes]:
            tensor.numpy().fill(1)

    fill(40, 40, 40)
    assert page_faults(lambda: fill(100, 8, 8)) < 20
    native.release_buffers()
    assert page_faults(lambda: fill(100, 8, 8)) >= 50  # even with huge pages


def test_live_tensors_never_share_memory():
    kernels = native.cpu_kernels()
    choices = random.Random(0)
    live = {}
    for number in range(400):
        # A view alone keeps its block.
        live[number] = kernels.empty((choices.randrange(2, 60_000),), torch.int32).fill_(number)[1:]
        if choices.random() < 0.45:
            del live[choices.choice(list(live))]
        if number % 100 == 0:
            native.release_buffers()
    assert all(tensor.eq(number).all() for number, tensor in live.items())


@pytest.mark.parametrize("dtype", native.DTYPE_CODES)
@pytest.mark.parametrize("shape", [(), (0, 4), (3, 1, 5, 2), (70, 1000)])
def test_a_buffer_is_an_ordinary_tensor(dtype, shape):
    tensor = native.cpu_kernels().empty(shape, dtype)
    assert tensor.shape == shape and tensor.dtype == dtype and tensor.is_contiguous()
    assert tensor.data_ptr() % 64 == 0 and tensor._base is None


@pytest.mark.parametrize("shape", [(1 << 50,), (1 << 40, 1 << 40)])
def test_an_impossible_buffer_is_a_memory_error(shape):
    with pytest.raises(MemoryError):
        native.cpu_kernels().empty(shape)


def test_a_tensor_on_another_device_is_refused():
    kernels = native.cpu_kernels()
    here = torch.ones(1, 1, 1, 4)
    with pytest.raises(ValueError, match=r"the CPU cannot take a torch\.float32 tensor on meta"):
        kernels.call("store", Source(here.to("meta")), None, here)
    on_gpu_0 = SimpleNamespace(dtype=here.dtype, device="cuda:0", is_cuda=True, get_device=int)
    for tensor in here, on_gpu_0:
        with pytest.raises(ValueError, match=f"GPU 1 cannot take .* on {tensor.device}"):
            kernels.target.store((1, 1, 0, None), Source(tensor), None, tensor)


def test_a_kernel_on_another_gpu_leaves_the_current_one_alone(monkeypatch):
    thread = SimpleNamespace(gpu=0)

    @contextmanager
    def device(index):
        before = thread.gpu
        thread.gpu = index
        yield
        thread.gpu = before

    def set_device(index):  # as csrc/cuda/launch.cuh does
        thread.gpu = index
        return True

    monkeypatch.setattr(torch.cuda, "current_device", lambda: thread.gpu)
    monkeypatch.setattr(torch.cuda, "device", device)
    target = SimpleNamespace(store=lambda launch: set_device(launch[1]), has_mma=set_device)
    kernels = native.CudaKernels("CUDA", target, torch.device("cuda", 1))
    monkeypatch.setattr(kernels, "launch", lambda: (1, 1, 0, None))
    kernels.call("store")
    assert kernels.has_mma and thread.gpu == 0
