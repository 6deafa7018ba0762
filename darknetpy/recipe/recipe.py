"""The recipe from top to bottom. `prepared` gives a net that can be timed, and then `completed`
fits it to a budget: `init`'s in epochs, or `fit`'s from the measured speed.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from darknetpy.dataset.index import Dataset
from darknetpy.formats.licence import licence_line, licence_of
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.keys import kind_of
from darknetpy.recipe import augmentation, schedule
from darknetpy.recipe.anchors import with_fitted_anchors
from darknetpy.recipe.choice import Choice
from darknetpy.recipe.input_size import InputSize, choose_input, describe_input
from darknetpy.recipe.optimiser import is_converted, with_recipe
from darknetpy.recipe.options import ModelOptions
from darknetpy.recipe.schedule import Budget
from darknetpy.recipe.statistics import Statistics, measure, with_pixel_range


class Recipe(NamedTuple):
    cfg: Cfg
    choices: list[Choice]


def prepared(cfg: Cfg, size: InputSize, options: ModelOptions, from_detector: bool = False) -> Cfg:
    """`cfg` has the dataset's classes already."""
    converted = is_converted(cfg.graph()) and options.recipe == "tuned"
    cfg = cfg.with_net(size.keys())
    cfg.net.update(augmentation.CONVERTED_NET if converted else augmentation.NET)
    cfg.net.update({"batch": schedule.BATCH, "subdivisions": 1})
    for head in cfg.heads:
        head.update(augmentation.CONVERTED_HEAD if converted else augmentation.HEAD)
    for layer in cfg.layers:
        if kind_of(layer) == "dropout":
            layer.update(augmentation.DROPOUT)
    cfg = with_recipe(cfg, options.recipe, from_detector)
    if options.recipe == "darknet":
        cfg.net.update({"window": None})
    return cfg.with_net(options.keys)


def completed(cfg: Cfg, statistics: Statistics, options: ModelOptions, budget: Budget) -> Recipe:
    """The keys that -set gives overrule every choice, and the later choices follow them."""
    dataset = statistics.dataset
    given = options.keys
    cfg, anchors = with_fitted_anchors(cfg, dataset)
    graph = cfg.graph()
    if "max_batches" in given:
        budget = budget._replace(samples=graph.net.schedule.max_batches * graph.net.batch)
    epochs = schedule.whole_epochs(dataset, graph.net, budget.samples)
    variety = augmentation.augmentation(
        statistics, epochs, options.recipe == "darknet", is_converted(graph)
    )
    for choice in variety:
        cfg.net.update(choice.keys)
    if "batch" not in given:
        cfg.net.update(schedule.batch_keys(graph, budget))
    cfg.net.update(given)
    graph = cfg.graph()
    cfg.net.update({"subdivisions": schedule.subdivisions(graph)})
    cfg.net.update({**schedule.length_keys(graph.net, budget), **given})
    choices = [
        *describe_input(graph.net, dataset, bool(options.sides)),
        *anchors,
        *(choice for choice in variety if given.keys().isdisjoint(choice.keys)),
    ]
    return Recipe(cfg, choices)


def by_epochs(cfg: Cfg, dataset: Dataset, names: list[str], options: ModelOptions) -> Recipe:
    """For a run from a backbone, on a machine whose speed is unknown."""
    size = choose_input(dataset, options, cfg.graph())
    cfg = with_pixel_range(prepared(cfg, size, options), dataset)
    net = cfg.graph().net
    statistics = measure(dataset, names, augmentation.HUE, net.pixel_range)
    return completed(cfg, statistics, options, schedule.budget_by_epochs(dataset, net))


def headed(cfg: Cfg, command: str) -> Cfg:
    """For a cfg that nobody wrote by hand, and whose old values nobody needs."""
    tidy = cfg.copy()
    for section in tidy.sections:
        section.lines = [line for line in section.lines if not re.match(r"#\w+=", line)]
    tidy.heading = f"# darknetpy {command}\n\n"
    return with_licence(tidy, licence) if (licence := licence_of(cfg.heading)) else tidy


def with_licence(cfg: Cfg, licence: str) -> Cfg:
    if licence_of(cfg.text):
        return cfg
    return replace(cfg, heading=f"{licence_line(licence)}\n{cfg.heading}")
