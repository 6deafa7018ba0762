"""darknetpy check"""

import os
import textwrap
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from darknetpy import machine, progress
from darknetpy.cli.compute import hardware
from darknetpy.cli.inputs import overrides, read_both
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.project import Project, ValidationSet
from darknetpy.formats.image import write_image
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Yolo
from darknetpy.loader.sheet import MOST_SIDE, draw_sheet
from darknetpy.loader.windows import Windows, epoch_size
from darknetpy.project.advice.classes import augmentation, balance
from darknetpy.project.advice.schedule import schedule_topic
from darknetpy.project.advice.sizes import anchor_topic, size_topic
from darknetpy.project.advice.topic import Topic
from darknetpy.training.plan import Plan, plan_of, with_epochs

WIDTH = 100


def run(values: Namespace) -> None:
    began = time.perf_counter()
    data, graph = read_both(values, training=True)
    project = Project(data, graph.last_head.classes, graph.last_head.classes_place)
    dataset, (names, validation) = project.training(), _optional_parts(project)
    project.check_the_rest()
    project.settle(values.skip_bad)
    if values.epochs:
        graph = with_epochs(graph, values.epochs, epoch_size(dataset, graph.net), overrides(values))
    plan = plan_of(data, graph, dataset)

    from darknetpy.ops.devices import choose_backend, describe
    from darknetpy.project.forecast import Run, forecast
    from darknetpy.training.options import Options
    from darknetpy.training.setup import SHEET, check_sizes

    check_sizes(graph)
    options = Options(
        weights=values.weights,
        transfer=values.transfer or values.transfer_cfg is not None,
        transfer_cfg=values.transfer_cfg,
        freeze=values.freeze or 0,
        clear=values.clear,
        epochs=values.epochs,
        map_epochs=values.mAP_epochs,
        backup=values.backup,
        keep=values.keep,
        threads=values.threads or machine.physical_cores(),
        cache_bytes=None if values.cache is None else int(values.cache * 1e9),
    )
    backend = choose_backend(hardware(values), training=True)
    valid = validation.truths if validation else None
    progress.say("\n".join(describe(backend)))
    count = _say(_plan_topic(plan, graph, dataset, valid))
    count += _say(forecast(Run(data, graph, plan, dataset, validation, options), backend, began))
    is_weighted = any(isinstance(head, Yolo) and head.class_balance for head in graph.heads)
    count += _say(balance(names, dataset, valid, is_weighted))
    count += _say(size_topic(graph, dataset, names))
    count += _say(anchor_topic(graph, dataset, data.path))
    count += _say(schedule_topic(graph, plan.samples, plan.images, values.weights is not None))
    count += _say(augmentation(names, graph.net))
    path = Path(values.out or SHEET)
    write_image(path, draw_sheet(_drawable(graph), dataset, names, values.seed or 0))
    progress.say(
        f"\n{path} shows images as the network will see them. Check that the boxes fit.\n"
        f"The project can be trained. Pieces of advice: {count or 'none'}."
    )


def _optional_parts(project: Project) -> tuple[list[str], ValidationSet | None]:
    """Training needs neither names nor a valid list."""
    names, valid = (project.data.file(key) for key in ("names", "valid"))
    if not (names and os.path.isfile(names.value)):
        return [f"class {label}" for label in range(project.classes or 0)], None
    has_valid = valid and os.path.isfile(valid.value) and os.path.getsize(valid.value)
    return project.names(), project.validation() if has_valid else None


def _drawable(graph: Graph) -> Graph:
    """The sheet shrinks large images anyway, and at a size that cannot train they may not fit."""
    net = graph.net
    step = 1 if net.tile else max(max(net.width, net.height) // MOST_SIDE, 1)
    width, height = (-(-side // step) for side in (net.width, net.height))
    return replace(graph, net=replace(net, width=width, height=height))


def _plan_topic(plan: Plan, graph: Graph, dataset: Dataset, valid: Dataset | None) -> Topic:
    net = graph.net
    backgrounds = sum(len(dataset.boxes_of(image)) == 0 for image in range(len(dataset)))
    facts = [
        f"It trains on {plan.images:,} images with {plan.boxes:,} boxes."
        + f" {backgrounds:,} of them are background, with no box." * bool(backgrounds)
        + (f" It is scored on {len(valid):,} others, with {len(valid.boxes):,}." if valid else "")
    ]
    if net.tile:
        facts.append(Windows(dataset, (net.width, net.height), net.tile_overlap).describe())
    facts += [
        f"An iteration is one update of the weights, from {plan.batch} {plan.unit}"
        + f", in {net.subdivisions} subdivisions" * (net.subdivisions > 1)
        + ".",
        f"An epoch is one pass over the {plan.samples:,} {plan.unit}: "
        f"{plan.iterations_per_epoch:,.1f} iterations.",
        f"The run is {plan.iterations:,} iterations, which is {plan.epochs:,.1f} epochs.",
    ]
    return Topic("Plan", facts, [])


def _say(topic: Topic) -> int:
    """Returns how many pieces of advice it had."""
    lines = [line for fact in topic.facts for line in _wrapped(fact, "  ", "  ")]
    for advice in topic.advice:
        first, *rest = advice.splitlines()
        lines += _wrapped(first, "  advice: ", " " * 10)
        lines += [line for more in rest for line in _wrapped(more, " " * 10, " " * 10)]
    if lines:
        progress.say("\n".join(["", topic.title, *lines]))
    return len(topic.advice)


def _wrapped(text: str, first: str, rest: str) -> list[str]:
    if text.startswith("darknetpy "):  # which must stay whole, to be pasted
        return [first + text]
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
