"""darknetpy.check"""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, as_text, read_both
from darknetpy.dataset.files import project_files
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.image import write_image
from darknetpy.formats.outputs import PICTURE, prepare_output
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.loader.sheet import MOST_SIDE, draw_sheet
from darknetpy.recipe import advice
from darknetpy.recipe.advice import Topic
from darknetpy.recipe.statistics import measure
from darknetpy.training.options import TrainOptions

if TYPE_CHECKING:
    import torch

    from darknetpy.training.plan import RunPlan


@dataclass(frozen=True)
class CheckResult:
    topics: list[Topic]  # each with a `title`, and lists of `facts` and `advice`
    picture: Path | None

    @property
    def advice(self) -> list[str]:
        return [text for topic in self.topics for text in topic.advice]


def check(
    data: PathLike,
    cfg: PathLike,
    weights: PathLike | None = None,
    *,
    out: PathLike | None = None,
    epochs: float | None = None,
    map_epochs: float = 4,
    freeze: int | Literal["backbone"] = 0,
    finetune: bool = False,
    transfer: bool = False,
    transfer_cfg: PathLike | None = None,
    transfer_names: PathLike | Sequence[str] | None = None,
    clear: bool = False,
    seed: int | None = None,
    backup: PathLike | None = None,
    keep: int | None = None,
    write_limit_gb: float | None = None,
    cache_gb: float | None = None,
    skip_bad: bool = False,
    overrides: Overrides | None = None,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    verbose: bool = False,
) -> CheckResult:
    """What `train` would take with these keywords, and where the cfg differs from the recipe.

    It raises whatever `train` would raise before its first step. `out` names a picture to draw of
    the run's first images.
    """
    keywords = dict(locals())
    began = time.perf_counter()
    with progress.quiet(not verbose):
        project, graph = read_both(data, cfg, overrides, training=True)
        options = TrainOptions.from_keywords(keywords | {"map": _can_be_scored(project)})
        inputs = chain([cfg, weights], project_files(project))
        picture = None if out is None else prepare_output(out, PICTURE, inputs)

        import torch

        from darknetpy.api.compute import backend_for, parse_hardware
        from darknetpy.fitting.forecast import cost_topic, plan_topic
        from darknetpy.model.table import layer_table
        from darknetpy.ops.devices import describe
        from darknetpy.training.plan import plan_run

        with (
            torch.inference_mode(False),
            backend_for(parse_hardware(device, threads, precision, kernels), True) as backend,
        ):
            plan = plan_run(project, graph, backend, options)
            layers = layer_table(plan.graph, backend) if progress.shows_layers() else []
            progress.say("\n".join([*describe(backend), *layers]))
            topics = [plan_topic(plan), cost_topic(plan, began)]
        topics += _recipe_topics(plan, project.path)
        topics.append(advice.recipe_topic(Cfg.read(graph.path).with_net(as_text(overrides))))
        if picture:
            write_image(picture, draw_sheet(_drawable(graph), plan.dataset, plan.names, seed or 0))
        return CheckResult([topic for topic in topics if topic.facts or topic.advice], picture)


def _recipe_topics(plan: "RunPlan", data_path: str) -> list[Topic]:
    graph, dataset = plan.graph, plan.dataset
    names = plan.names or [f"class {label}" for label in range(graph.last_head.classes)]
    statistics = measure(dataset, names, graph.net.hue, graph.net.pixel_range)
    topics = [
        advice.class_topic(names, dataset, plan.validation.truths if plan.validation else None),
        advice.size_topic(graph, dataset),
        advice.anchor_topic(graph, dataset, data_path),
        advice.augmentation_topic(graph.net, statistics),
    ]
    if not plan.options.finetune:  # which sets its own
        topics.append(advice.schedule_topic(graph, dataset, plan.options.weights is not None))
    return topics


def _can_be_scored(data: DataFile) -> bool:
    """Training needs neither names nor a valid list."""
    entries = data.file("names"), data.file("valid")
    return all(x and os.path.isfile(x.value) and os.path.getsize(x.value) for x in entries)


def _drawable(graph: Graph) -> Graph:
    """The sheet shrinks large images anyway, and at a size that cannot train they may not fit."""
    net = graph.net
    step = 1 if net.tile or net.window else max(max(net.width, net.height) // MOST_SIDE, 1)
    width, height = (-(-side // step) for side in (net.width, net.height))
    return replace(graph, net=replace(net, width=width, height=height))
