"""Keeping a run to its time, by changing max_batches as it goes.

Until the cooldown begins, the rate does not depend on max_batches. So a change before then leaves
the very run that the final cfg describes. A later one is made only if the time would be missed.
"""

from collections import deque

TOLERANCE = 0.04  # of the whole time: how far off the end may be, once the cooldown has begun
HYSTERESIS = 0.15  # of the time that is left, in which the speed may well change back
WORTH_A_CHANGE = 0.01
MEMORY = 0.15  # of the whole time: the speed is that of so many of the latest seconds
LEAST_STEPS = 3  # to judge the speed by
LEAST_LEFT = 2  # a GPU has launched the next step already


class Pacer:
    def __init__(self, seconds: float, closing: float, cooldown: float) -> None:
        """`seconds` is all the time that there is, and `closing` what follows training."""
        self.is_exact = True  # no change has come too late
        self._seconds = seconds
        self._deadline = seconds - closing
        self._steady = 1 - cooldown
        self._marks: deque[tuple[int, float]] = deque()

    def length(self, number: int, total: int, spent: float) -> int:
        """The max_batches to go on with, once iteration `number` has ended at `spent` seconds."""
        marks = self._marks
        marks.append((number, spent))
        oldest = spent - MEMORY * self._seconds
        while len(marks) > LEAST_STEPS + 1 and marks[1][1] < oldest:
            marks.popleft()
        if len(marks) <= LEAST_STEPS or number + LEAST_LEFT > total:
            return total
        step = (spent - marks[0][1]) / (number - marks[0][0])
        wanted = number + max(round((self._deadline - spent) / step), LEAST_LEFT)
        miss = abs(wanted - total) * step / self._seconds
        if number + LEAST_LEFT <= self._steady * min(total, wanted):
            return wanted if miss > WORTH_A_CHANGE else total
        if miss > TOLERANCE + HYSTERESIS * max(self._deadline - spent, 0) / self._seconds:
            self.is_exact = False
            return wanted
        return total
