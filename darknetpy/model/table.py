"""The layer table, with the kernels that a backend gives each layer."""

from darknetpy.graph import layers as specs
from darknetpy.graph.graph import Graph
from darknetpy.graph.table import table_rows
from darknetpy.model.layers import conv_shape
from darknetpy.ops import conv_library
from darknetpy.ops.backend import Backend


def layer_table(graph: Graph, backend: Backend) -> list[str]:
    return table_rows(graph, lambda layer: _path(graph, layer, backend))


def _path(graph: Graph, layer: specs.Layer, backend: Backend) -> str:
    if backend.kernels is None:
        return "torch"
    if isinstance(layer, specs.Convolutional):
        weights = (
            layer.filters,
            layer.size,
            layer.size,
            graph.input_channels(layer) // layer.groups,
        )
        if conv_library.is_faster(backend, weights, conv_shape(layer)):
            return "cuDNN + ours" if backend.kernels.on_gpu else "oneDNN + ours"
    return "ours"
