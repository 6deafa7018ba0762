"""darknetpy download"""

import os
from argparse import Namespace
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import UsageError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import prepare_output, same_as
from darknetpy.graph.graph import load_graph
from darknetpy.project.download import cached, fetch
from darknetpy.zoo.backbones import BACKBONES, backbone_for, published_graph
from darknetpy.zoo.models import MODELS
from darknetpy.zoo.starting import check_model


def run(values: Namespace) -> None:
    name = {x.name: x.models[0] for x in BACKBONES}.get(values.model, values.model)
    check_model(name, {})
    graph = published_graph(name) if name in MODELS else load_graph(name)
    if (backbone := backbone_for(graph)) is None:
        models = ", ".join(model for backbone in BACKBONES for model in backbone.models)
        raise UsageError(
            f"no backbone is known to fit {name}. Get one from the cfg's publisher. "
            f"There are backbones for {models}, and for cfgs that start with their layers."
        )
    if values.url is None and cached(backbone, graph):
        progress.say(f"{backbone.name} is in the cache already.")
    else:
        fetch(backbone, graph, values.url)
    path = backbone.path
    if values.out:
        is_folder = os.path.isdir(values.out) or values.out.endswith("/")
        path = Path(values.out, backbone.name) if is_folder else Path(values.out)
        content = backbone.path.read_bytes()
        prepare_output(path, same_as(content, "this backbone"))
        write_atomically(path, content)
    progress.say(f"It fits the first {backbone.layers} layers of {name}. Train from:\n{path}")
