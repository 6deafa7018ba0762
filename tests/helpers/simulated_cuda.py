"""Streams, events, pinned memory and CUDA graphs, played on the CPU round the emulated kernels.

A copy arrives only when something waits for it, and holds poison until then. Reading a tensor on
the host while a step is being launched is an error. A graph replays the calls that it recorded,
with their numbers frozen. It follows torch's documentation, so it checks our logic and not torch's.
"""

from contextlib import contextmanager

import torch
from emulator import POISON, EmulatedKernels
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from darknetpy.ops.backend import Backend
from darknetpy.training.step import streams

READS = {Tensor.item, Tensor.tolist, Tensor.__bool__, Tensor.__float__, Tensor.__int__, Tensor.cpu}


class Gpu(TorchFunctionMode):
    def __init__(self, monkeypatch):
        super().__init__()
        self.milliseconds = 0  # each kernel takes one
        self.main = self.current = Stream(self)
        self.graph, self.graphs, self.launches = None, 0, 0
        self.pinned, self.staged_bytes, self.is_launching = {}, 0, False
        stand_ins = {
            "Stream": lambda device: Stream(self),
            "Event": lambda **_: Event(self),
            "CUDAGraph": Graph,
            "current_stream": lambda device: self.current,
            "stream": self._switch,
            "graph": self._capture,
        }
        for name, stand_in in stand_ins.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)
        monkeypatch.setattr(Tensor, "record_stream", lambda tensor, stream: None)
        monkeypatch.setattr(streams, "streams_for", streams.CudaStreams)

    def backend(self, dtype=torch.float32):
        return Backend(torch.device("cpu"), dtype, Kernels(self))

    @contextmanager
    def forbidding_waits(self):
        self.is_launching = True
        yield
        self.is_launching = False

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        assert not (self.is_launching and function in READS), f"{function} waits for the GPU"
        if keywords.pop("pin_memory", False):
            return self._pin(function(*arguments, **keywords))
        if function is Tensor.pin_memory:
            if arguments[0].data_ptr() in self.pinned:
                return arguments[0]
            self.staged_bytes += arguments[0].nbytes
            return self._pin(arguments[0].clone())
        if function is Tensor.to and keywords.get("non_blocking"):
            return self._copy_later(*arguments)
        return function(*arguments, **keywords)

    def _pin(self, tensor):
        self.pinned[tensor.data_ptr()] = tensor
        return tensor

    def _copy_later(self, source, device):
        if device == "cpu":
            source = source.clone()
        else:
            assert source.data_ptr() in self.pinned, "a copy from pageable memory waits"
            assert self.current is not self.main, "an upload would hold up the step before"
        copy = torch.empty_like(source)
        copy.untyped_storage().fill_(POISON)
        self.current.copies.append((copy, source))
        return copy

    @contextmanager
    def _switch(self, stream):
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    @contextmanager
    def _capture(self, graph, stream, capture_error_mode):
        self.graph, self.graphs = graph, self.graphs + 1
        try:
            with self._switch(stream), graph:
                yield
        finally:
            self.graph = None


class Stream:
    def __init__(self, gpu):
        self.gpu, self.copies = gpu, []

    def record_event(self):
        event = Event(self.gpu)
        event.record(self)
        return event

    def wait_event(self, event):
        event.arrive()

    def wait_stream(self, stream):
        pass


class Event:
    def __init__(self, gpu):
        self.gpu = gpu

    def record(self, stream):
        self.gpu.milliseconds += 1e-9
        self.time, self.copies, stream.copies = self.gpu.milliseconds, stream.copies, []

    def arrive(self):
        for copy, source in self.copies:
            copy.copy_(source)
        self.copies = []

    def query(self):
        return not self.copies

    def synchronize(self):
        assert not self.gpu.is_launching, "the host waits for the GPU"
        self.arrive()

    def elapsed_time(self, end):
        return end.time - self.time


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if op.is_view:
            return op(*arguments, **keywords)
        frozen = tree_map_only(Tensor, Tensor.detach, arguments)
        if op._schema.is_mutable:  # recording runs nothing
            self.calls.append(lambda: op(*frozen, **keywords))
            return keywords.get("out", arguments[0])
        result = op(*arguments, **keywords)
        place = result.detach()
        self.calls.append(lambda: place.copy_(op(*frozen, **keywords)))
        return result

    @torch.no_grad()
    def replay(self):
        for call in self.calls:
            call()


@contextmanager
def _unobserved():
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


class Kernels(EmulatedKernels):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def empty(self, *arguments, **keywords):
        with _unobserved():
            return super().empty(*arguments, **keywords)

    def call(self, *arguments):
        self.gpu.launches += 1
        if self.gpu.graph is None:
            self._run(*arguments)
        else:
            self.gpu.graph.calls.append(lambda: self._run(*arguments))

    def _run(self, *arguments):
        self.gpu.milliseconds += 1
        with _unobserved():
            super().call(*arguments)
