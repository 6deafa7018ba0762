"""darknetpy download"""

import os
from argparse import Namespace
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import UsageError
from darknetpy.fitting.download import cached, fetch
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import prepare_output, same_as
from darknetpy.graph.graph import load_graph
from darknetpy.zoo.backbones import BACKBONES, backbone_for, published_graph
from darknetpy.zoo.detectors import DETECTORS, detector_for
from darknetpy.zoo.models import MODELS
from darknetpy.zoo.starting import check_model


def run(values: Namespace) -> None:
    name = {x.name: x.models[0] for x in (*BACKBONES, *DETECTORS)}.get(values.model, values.model)
    is_whole = values.detector or any(values.model == x.name for x in DETECTORS)
    check_model(name, {})
    graph = published_graph(name) if name in MODELS else load_graph(name)
    published = detector_for(name, graph) if is_whole else backbone_for(graph)
    if published is None:
        models = ", ".join(model for backbone in BACKBONES for model in backbone.models)
        raise UsageError(
            f"no backbone is known to fit {name}. Get one from the cfg's publisher. "
            f"There are backbones for {models}, and for cfgs that start with their layers."
        )
    if is_whole:
        graph = published_graph(published.models[0])
    if values.url is None and cached(published, graph):
        progress.say(f"{published.name} is in the cache already.")
    else:
        fetch(published, graph, values.url)
    path = published.path
    if values.out:
        is_folder = os.path.isdir(values.out) or values.out.endswith(("/", os.sep))
        path = Path(values.out, published.name) if is_folder else Path(values.out)
        content = published.path.read_bytes()
        prepare_output(path, same_as(content, "this detector" if is_whole else "this backbone"))
        write_atomically(path, content)
    if is_whole:
        progress.say(f"It is {published.models[0]} for COCO, which `fit` starts from:\n{path}")
    else:
        progress.say(f"It fits the first {published.layers} layers of {name}. Train from:\n{path}")
