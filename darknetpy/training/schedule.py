"""The learning rate of each iteration, and its part in the average of the weights."""

import math
from itertools import takewhile

from darknetpy.graph.net import Net, Schedule

AVERAGE_LEAD = 1000  # iterations from the average's use to the end, for batch norm to catch up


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


def averaging(net: Net, iteration: int, has_average: bool) -> tuple[float, float]:
    """After an update: how far the average moves to the weights, and then they to the average."""
    start, end = net.schedule.max_batches // 2, net.schedule.max_batches - AVERAGE_LEAD
    if not start <= iteration <= end:
        return 0, 0
    if not has_average:
        return 1, 0
    return (0, 1) if iteration == end else (1 - net.ema_alpha, 0)
