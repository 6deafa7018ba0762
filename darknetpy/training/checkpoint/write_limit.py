"""Spacing a run's backups so that all that it ever writes fits a limit.

That matters where a replaced or deleted file still takes its room, as in Google Drive's trash.
"""

import bisect
from typing import NamedTuple

from darknetpy.errors import UsageError
from darknetpy.graph.graph import Graph

ROW_BYTES = 300  # an iteration's lines in the log and in metrics.csv


class Intervals(NamedTuple):
    """In iterations."""

    last: int
    numbered: int
    score: int  # any score may write _best


def side_file_copies(graph: Graph) -> int:
    """The weights, their momentum, Adam's second moments and the EMA."""
    return 2 + graph.net.adam + bool(graph.net.ema_alpha)


def bytes_written(graph: Graph, intervals: Intervals) -> int:
    """The most that an unbroken run writes, without its charts."""
    iterations = graph.net.schedule.max_batches
    side_file = side_file_copies(graph)
    # Weights and a side file. Without hard links, the one before is copied to the fallback.
    checkpoint = 1 + 2 * side_file
    copies = side_file + (iterations // intervals.last + 1) * checkpoint
    copies += iterations // intervals.numbered
    copies += iterations // intervals.score + 1
    return copies * 4 * graph.stored_floats() + ROW_BYTES * iterations


def within_limit(graph: Graph, wanted: Intervals, limit_gb: float) -> Intervals:
    """The shortest intervals are lengthened first, and no more than they must be."""

    def at_least(least: int) -> Intervals:
        return Intervals(*(max(interval, least) for interval in wanted))

    def fits(least: int) -> bool:
        return bytes_written(graph, at_least(least)) <= limit_gb * 1e9

    never = graph.net.schedule.max_batches + 1
    if not fits(never):
        needed = bytes_written(graph, at_least(never)) / 1e9
        raise UsageError(
            f"-write_limit {limit_gb:g} is too little: with no backup in mid-run, this run still "
            f"writes {needed:.3g} GB. Raise it, or train a smaller model."
        )
    return at_least(bisect.bisect_left(range(never), True, key=fits))
