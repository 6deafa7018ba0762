"""darknetpy check"""

import os
import textwrap
import time
from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.cli.compute import hardware
from darknetpy.cli.inputs import output_file, read_both
from darknetpy.cli.train import keywords
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.image import write_image
from darknetpy.formats.outputs import PICTURE
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Yolo
from darknetpy.loader.sheet import MOST_SIDE, draw_sheet
from darknetpy.loader.windows import Windows
from darknetpy.recipe.advice.classes import augmentation, balance
from darknetpy.recipe.advice.schedule import schedule_topic
from darknetpy.recipe.advice.sizes import anchor_topic, size_topic
from darknetpy.recipe.advice.topic import Topic
from darknetpy.training.options import TrainOptions

if TYPE_CHECKING:
    from darknetpy.training.plan import RunPlan

WIDTH = 100


def run(values: Namespace) -> None:
    began = time.perf_counter()
    data, graph = read_both(values, training=True)
    options = TrainOptions.from_keywords(keywords(values) | {"map": _can_be_scored(data)})

    from darknetpy.fitting.forecast import forecast
    from darknetpy.model.table import layer_table
    from darknetpy.ops.devices import choose_backend, describe
    from darknetpy.training.plan import plan_run
    from darknetpy.training.setup import SHEET

    path = output_file(values, values.out or SHEET, PICTURE)
    backend = choose_backend(hardware(values), training=True)
    plan = plan_run(data, graph, backend, options)
    graph = plan.graph
    dataset = plan.dataset
    valid = plan.validation.truths if plan.validation else None
    names = plan.names or [f"class {label}" for label in range(graph.last_head.classes)]
    progress.say("\n".join(describe(backend)))
    if values.layers:
        progress.say("\n".join(layer_table(graph, backend)))
    count = _say(_plan_topic(plan))
    count += _say(forecast(plan, began))
    is_weighted = any(isinstance(head, Yolo) and head.class_balance for head in graph.heads)
    count += _say(balance(names, dataset, valid, is_weighted))
    count += _say(size_topic(graph, dataset, names))
    count += _say(anchor_topic(graph, dataset, data.path))
    if not options.finetune:  # which sets its own
        has_weights = values.weights is not None
        count += _say(schedule_topic(graph, plan.samples, len(dataset), has_weights))
    count += _say(augmentation(names, graph.net))
    write_image(path, draw_sheet(_drawable(graph), dataset, plan.names, values.seed or 0))
    progress.say(
        f"\n{path} shows images as the network will see them. Check that the boxes fit.\n"
        f"The project can be trained. Pieces of advice: {count or 'none'}."
    )


def _can_be_scored(data: DataFile) -> bool:
    """Training needs neither names nor a valid list."""
    entries = data.file("names"), data.file("valid")
    return all(x and os.path.isfile(x.value) and os.path.getsize(x.value) for x in entries)


def _drawable(graph: Graph) -> Graph:
    """The sheet shrinks large images anyway, and at a size that cannot train they may not fit."""
    net = graph.net
    step = 1 if net.tile else max(max(net.width, net.height) // MOST_SIDE, 1)
    width, height = (-(-side // step) for side in (net.width, net.height))
    return replace(graph, net=replace(net, width=width, height=height))


def _plan_topic(plan: "RunPlan") -> Topic:
    net = plan.graph.net
    dataset = plan.dataset
    images = f"It trains on {len(dataset):,} images with {len(dataset.boxes):,} boxes."
    if backgrounds := sum(len(dataset.boxes_of(image)) == 0 for image in range(len(dataset))):
        images += f" {backgrounds:,} of them are background, with no box."
    if plan.validation:
        valid = plan.validation.truths
        images += f" It is scored on {len(valid):,} others, with {len(valid.boxes):,}."
    facts = [images]
    if net.tile:
        facts.append(Windows(dataset, (net.width, net.height), net.tile_overlap).describe())
    parts = f", in {net.subdivisions} subdivisions" if net.subdivisions > 1 else ""
    facts += [
        f"An iteration is one update of the weights, from {plan.batch} {plan.unit}{parts}.",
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
