"""The learning rate of each iteration."""

import math
from itertools import takewhile

from darknetpy.graph.net import Schedule


def learning_rate(schedule: Schedule, iteration: int) -> float:
    """Iterations count from 1: Darknet takes the rate of the one that it has just finished."""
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
            start, cycle, least = 0, schedule.sgdr_cycle, schedule.learning_rate_min
            while start + cycle < iteration:
                start, cycle = start + cycle, cycle * schedule.sgdr_mult
            return (
                least + (base - least) * (1 + math.cos(math.pi * (iteration - start) / cycle)) / 2
            )
    return base
