"""Streams, events, pinned memory and CUDA graphs, played on the CPU round the emulated kernels.

A copy arrives only when something waits for it, and holds poison until then. A race between
streams is an error (see stream_order.py), and so is reading a tensor on the host while a step is
being launched or recorded. A graph replays the calls that it recorded, with their numbers frozen.
It follows torch's documentation, so it checks our logic and not torch's.
"""

from contextlib import contextmanager

import torch
from emulator import POISON, EmulatedKernels
from stream_order import StreamOrder, Timeline
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from darknetpy.ops.backend import Backend
from darknetpy.training.step import streams

READS = {Tensor.item, Tensor.tolist, Tensor.__bool__, Tensor.__float__, Tensor.__int__, Tensor.cpu}


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _place(tensor):
    return id(tensor.untyped_storage()), tensor.storage_offset(), tensor.shape, tensor.stride()


class Gpu(TorchFunctionMode):
    def __init__(self, monkeypatch):
        super().__init__()
        self.milliseconds = 0  # each kernel takes one
        self.order = StreamOrder()
        self.streams = []
        self.main = self.current = Stream(self)
        self.graph = None  # the one being recorded
        self.graphs = 0
        self.launches = 0  # calls of our kernels from Python
        self.pinned = {}
        self.staged_bytes = 0
        self.is_launching = False
        self._ops = TorchOps(self)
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
        monkeypatch.setattr(Tensor, "record_stream", lambda *pair: self.order.record_stream(*pair))
        monkeypatch.setattr(streams, "streams_for", streams.CudaStreams)

    def __enter__(self):
        self._ops.__enter__()
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._ops.__exit__(*error)

    def queue(self, what, used, made=()):
        """Puts a kernel, an op or a copy on the current stream. A graph only records it."""
        if self.graph is None:
            for tensor in made:
                self.order.allocate(tensor, self.current)
            self.order.use([*used, *made], self.current, what)

    def run_op(self, op, arguments, keywords):
        return op(*arguments, **keywords)

    def on_copy(self, what, tensor):
        """For a card that counts."""

    def backend(self, dtype=torch.float32):
        return Backend(torch.device("cpu"), dtype, Kernels(self))

    @contextmanager
    def forbidding_waits(self):
        self.is_launching = True
        yield
        self.is_launching = False

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        if function in READS:
            assert not self.is_launching, f"{function} waits for the GPU"
            assert self.graph is None, f"{function} is not permitted while a graph is recorded"
            self.queue(function, tensors_in(arguments))
            self.order.host |= self.current.clock
        if function is Tensor.is_set_to:  # which launches nothing, and which meta tensors lack
            return _place(arguments[0]) == _place(arguments[1])
        if keywords.pop("pin_memory", False):
            with _unobserved():
                return self._pin(function(*arguments, **keywords))
        if function is Tensor.pin_memory:
            if arguments[0].data_ptr() in self.pinned:
                return arguments[0]
            self.staged_bytes += arguments[0].nbytes
            with _unobserved():
                return self._pin(arguments[0].clone())
        if function is Tensor.to and keywords.get("non_blocking"):
            return self._copy_later(*arguments)
        return function(*arguments, **keywords)

    def _pin(self, tensor):
        self.pinned[tensor.data_ptr()] = tensor
        return tensor

    def _copy_later(self, source, device):
        with _unobserved():
            copy = torch.empty_like(source, device=None if device == "cpu" else device)
            if not copy.is_meta:
                copy.untyped_storage().fill_(POISON)
            sent = source.clone() if device == "cpu" else source
        if device == "cpu":
            self.queue("a download", [source])
        else:
            assert source.data_ptr() in self.pinned, "a copy from pageable memory waits"
            assert self.current is not self.main, "an upload would hold up the step before"
            self.queue("an upload", [], [copy])
        self.on_copy("download" if device == "cpu" else "upload", source)
        self.current.copies.append((copy.detach(), sent))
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
        for each in self.streams:  # torch synchronises the card first
            each.record_event().arrive()
            self.order.host |= each.clock
        self.graph = graph
        self.graphs += 1
        try:
            with self._switch(stream), graph:
                yield
        finally:
            self.graph = None


class _Mode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or torch would spend seconds importing its compiler


class TorchOps(_Mode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        if op.is_view:
            return op(*arguments, **(keywords or {}))
        result = self.gpu.run_op(op, arguments, keywords or {})
        made = [] if op._schema.is_mutable else tensors_in(result)
        self.gpu.queue(op, tensors_in(arguments, keywords), made)
        return result


class Stream(Timeline):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu
        self.copies = []
        gpu.streams.append(self)

    def record_event(self):
        event = Event(self.gpu)
        event.record(self)
        return event

    def wait_event(self, event):
        event.arrive()
        self.follow(event.clock)

    def wait_stream(self, stream):
        self.wait_event(stream.record_event())


class Event:
    def __init__(self, gpu):
        self.gpu = gpu

    def record(self, stream):
        self.gpu.milliseconds += 1e-9
        self.time = self.gpu.milliseconds
        self.clock = stream.clock.copy()
        self.copies = stream.copies
        stream.copies = []

    def arrive(self):
        with _unobserved():
            for copy, source in self.copies:
                copy.copy_(source)
        self.copies = []

    def query(self):
        return not self.copies

    def synchronize(self):
        assert not self.gpu.is_launching, "the host waits for the GPU"
        self.arrive()
        self.gpu.order.host |= self.clock

    def elapsed_time(self, end):
        return end.time - self.time


class Graph(_Mode):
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
            tensor = super().empty(*arguments, **keywords)
        if self.gpu.graph is None:
            self.gpu.order.allocate(tensor, self.gpu.current)
        return tensor

    def call(self, *arguments):
        self.gpu.launches += 1
        if self.gpu.graph is None:
            self._run(*arguments)
        else:
            self.gpu.graph.calls.append(lambda: self._run(*arguments))

    def _run(self, kernel, *arguments):
        self.gpu.milliseconds += 1
        self.gpu.queue(kernel, tensors_in(arguments))
        with _unobserved():
            super().call(kernel, *arguments)
            self._copies = {}  # which would keep the tensors from being freed
