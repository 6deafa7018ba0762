"""Darknet's exponential moving average (EMA) of the weights, which `ema_alpha` turns on."""

from typing import NamedTuple

from darknetpy.graph.net import Net

LEAD = 1000  # iterations from the average's use to the end, for batch norm to catch up


class EmaShares(NamedTuple):
    """How far each moves towards the other after an update, in this order."""

    average: float
    weights: float


def ema_shares(net: Net, iteration: int, has_average: bool) -> EmaShares:
    start = net.schedule.max_batches // 2
    end = net.schedule.max_batches - LEAD
    if not start <= iteration <= end:
        return EmaShares(0, 0)
    if not has_average:
        return EmaShares(1, 0)
    return EmaShares(0, 1) if iteration == end else EmaShares(1 - net.ema_alpha, 0)
