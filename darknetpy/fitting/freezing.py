"""Leaving a pretrained net's first layers as they are, to buy more steps."""

from darknetpy.graph.graph import Graph
from darknetpy.ops.backend import Backend
from darknetpy.recipe.choices import Choice

FROZEN_UNDER = 8  # the stride. Finer layers see edges and colours, which all images share


def layers_to_freeze(graph: Graph, backend: Backend) -> int:
    """On a CPU they are a third of a thin net's step. A GPU has the time for them."""
    coarse = (
        layer.index
        for layer in graph.layers
        if graph.net.width >= FROZEN_UNDER * graph.shapes[layer.index].width
    )
    count = min(next(coarse, 0), graph.backbone_end())
    return 0 if backend.on_gpu else count


def freezing_choices(count: int) -> list[Choice]:
    why = "they see only edges and colours, and their time buys more steps"
    return [Choice(f"the first {count} layers frozen", why)] if count else []
