"""Where layers' outputs go on a GPU, so that none is copied or computed twice."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from darknetpy.graph import layers as specs
from darknetpy.graph.graph import Graph
from darknetpy.model.layers import Pass, pool_shape
from darknetpy.ops.maxpool import maxpool_of_route
from darknetpy.ops.route import Joint
from darknetpy.ops.source import Source, materialise

# Their output is the one tensor that they take from Backend.output.
_PLACEABLE = (specs.Pool, specs.Upsample, specs.Reorganising, specs.Dropout)
Forward = Callable[[Sequence[Source], Pass], Source]


def shared_outputs(graph: Graph) -> set[int]:
    """The layers that several convolutions read, directly or through routes that only pass on."""
    origins: dict[int, int] = {}
    readers: Counter[int] = Counter()
    for spec in graph.layers:
        origin = origins.get(spec.inputs[0], spec.inputs[0])
        if isinstance(spec, specs.Route) and len(spec.inputs) == spec.groups == 1:
            origins[spec.index] = origin
        elif isinstance(spec, specs.Convolutional):
            readers[origin] += 1
    return {index for index, count in readers.items() if count > 1}


def _writes_its_output(spec: specs.Layer) -> bool:
    """A convolution does not: the route itself activates it into place."""
    if isinstance(spec, specs.Shortcut):
        return spec.activation == "linear"
    return isinstance(spec, _PLACEABLE)


def _route_and_pool(pool: specs.Maxpool, inputs: Sequence[Source], run: Pass) -> Source:
    return maxpool_of_route(run.backend, inputs, pool_shape(pool))


def _pass_on(inputs: Sequence[Source], run: Pass) -> Source:
    return inputs[0]


class Placement:
    def __init__(self, graph: Graph) -> None:
        self.shared = shared_outputs(graph)
        # For a layer: the route whose buffer it writes, its first channel there, and their total.
        self.places: dict[int, tuple[int, int, int]] = {}
        readers = Counter(link for spec in graph.layers for link in spec.inputs)
        writers = {spec.index for spec in graph.layers if _writes_its_output(spec)}
        for spec in graph.layers:
            if not isinstance(spec, specs.Route) or len(spec.inputs) == 1 or spec.groups > 1:
                continue
            widths = [graph.shapes[link].channels for link in spec.inputs]
            for i, link in enumerate(spec.inputs):
                # cuDNN would need a dense copy of an output that it read too.
                if link in writers and readers[link] == 1:
                    self.places[link] = spec.index, sum(widths[:i]), sum(widths)
                    self.places[spec.index] = spec.index, 0, sum(widths)
        # What runs in a layer's place, when only the heads' inputs are wanted.
        self.fused: dict[int, Forward] = {}
        self.forks: dict[int, specs.Route] = {}  # routes that take their group by ops.route.fork
        self._fuse_pools(graph, readers)
        self._find_forks(graph)

    def _fuse_pools(self, graph: Graph, readers: Counter[int]) -> None:
        for spec, pool in pairwise(graph.layers):
            is_join = isinstance(spec, specs.Route) and len(spec.inputs) > spec.groups == 1
            if not is_join or not isinstance(pool, specs.Maxpool) or pool.inputs != (spec.index,):
                continue
            if readers[spec.index] == 1 and not {spec.index, pool.index} & self.places.keys():
                self.fused[spec.index] = partial(_route_and_pool, pool)
                self.fused[pool.index] = _pass_on

    def _find_forks(self, graph: Graph) -> None:
        """As in yolov4-tiny's blocks: after the group, only pooled routes read the whole."""
        for spec in graph.layers:
            if not isinstance(spec, specs.Route) or spec.groups == 1 or len(spec.inputs) > 1:
                continue
            later = [x.index for x in graph.layers[spec.index + 1 :] if spec.inputs[0] in x.inputs]
            if later and all(index in self.fused for index in later):
                self.forks[spec.index] = spec
        self.fused |= dict.fromkeys(self.forks, _pass_on)

    def direct(self, index: int, run: Pass, joints: dict[int, Joint]) -> Pass:
        """The pass for one layer. `joints` starts empty for each run through the network."""
        kernels = run.backend.kernels
        if index not in self.places or kernels is None:
            return run
        route, start, channels = self.places[index]
        joint = joints.setdefault(route, Joint(kernels, run.backend.dtype, channels))
        if route == index:
            del joints[route]
        return replace(run, backend=replace(run.backend, place=partial(joint.place, start)))

    def settle(self, index: int, run: Pass, output: Source) -> Source:
        """A shared output is activated once and kept, not for each reader in each direction."""
        backend = run.backend
        if index not in self.shared:
            return output
        if output.table is None or output.values.dtype != backend.dtype:
            return output
        return Source(materialise(backend, output, backend.dtype))
