"""The learning-rate schedule: each iteration's rate, and stretching it to a number of epochs."""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile
from typing import Any

from darknetpy.graph.graph import Graph
from darknetpy.graph.net import Schedule

FINETUNE_RATE = 0.3  # of the cfg's
FINETUNE_LENGTH = 0.2
FINETUNE_LEAST = 100  # iterations, unless the cfg has fewer


def learning_rate(schedule: Schedule, iteration: int) -> float:
    """Iterations count from 1: Darknet takes the rate of the one that it has just finished."""
    if schedule.only_measures(iteration):
        return 0.0
    rate = _rate_of_policy(schedule, iteration)
    if schedule.cooldown:
        measuring = schedule.max_batches - schedule.last_update
        length = max(schedule.cooldown * schedule.max_batches - measuring, 0)
        rate *= min((schedule.last_update + 1 - iteration) / (length + 1), 1)
    return rate


def _rate_of_policy(schedule: Schedule, iteration: int) -> float:
    base = schedule.learning_rate
    if iteration < schedule.burn_in:
        return base * math.pow(iteration / schedule.burn_in, schedule.power)
    match schedule.policy:
        case "step":
            return base * schedule.scale ** (iteration // schedule.step)
        case "steps":
            passed = list(takewhile(lambda step: step <= iteration, schedule.steps))
            return base * math.prod(schedule.scales[: len(passed)])
        case "exp":
            return base * schedule.gamma**iteration
        case "poly":
            return base * math.pow(1 - iteration / schedule.max_batches, schedule.power)
        case "sigmoid":
            return base / (1 + math.exp(min(schedule.gamma * (iteration - schedule.step), 700)))
        case "sgdr":
            least = schedule.learning_rate_min
            start = 0
            cycle = schedule.sgdr_cycle
            while start + cycle < iteration:
                start += cycle
                cycle *= schedule.sgdr_mult
            return (
                least + (base - least) * (1 + math.cos(math.pi * (iteration - start) / cycle)) / 2
            )
    return base


def with_length(graph: Graph, iterations: int) -> Graph:
    """Nothing else changes, so a run that has not reached its cooldown is the same so far."""
    schedule = replace(graph.net.schedule, max_batches=iterations)
    return replace(graph, net=replace(graph.net, schedule=schedule))


def for_finetuning(graph: Graph, kept: Collection[str]) -> Graph:
    """A short run at a lower rate, which falls along a cosine. The keys in `kept` stay."""
    old = graph.net.schedule
    last = old.max_batches
    if "max_batches" not in kept:
        last = max(round(last * FINETUNE_LENGTH), min(last, FINETUNE_LEAST))
    rate = old.learning_rate if "learning_rate" in kept else old.learning_rate * FINETUNE_RATE
    gentle: dict[str, Any] = {
        "policy": "sgdr",
        "learning_rate": rate,
        "learning_rate_min": rate / 100,
        "max_batches": last,
        "sgdr_cycle": last,
        "burn_in": last // 10,  # while the optimiser's momentum builds up
        "power": 1,
        "cooldown": 0,
    }
    schedule = replace(old, **{key: value for key, value in gentle.items() if key not in kept})
    return replace(graph, net=replace(graph.net, schedule=schedule))


def with_epochs(graph: Graph, epochs: float, samples: int, kept: Collection[str] = ()) -> Graph:
    """The same schedule, stretched to this length. The keys in `kept` stay as they are."""
    old = graph.net.schedule
    last = max(math.ceil(round(epochs * samples / graph.net.batch, 6)), 1)
    ratio = last / old.max_batches
    scaled: dict[str, Any] = {
        "max_batches": last,
        "burn_in": round(old.burn_in * ratio),
        "steps": tuple(round(step * ratio) for step in old.steps),
        "step": max(round(old.step * ratio), 1),
        "sgdr_cycle": max(round(old.sgdr_cycle * ratio), 1),
    }
    if old.policy in ("exp", "sigmoid"):
        scaled["gamma"] = old.gamma ** (1 / ratio) if old.policy == "exp" else old.gamma / ratio
    schedule = replace(old, **{key: value for key, value in scaled.items() if key not in kept})
    return replace(graph, net=replace(graph.net, schedule=schedule))
