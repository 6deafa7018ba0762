"""Ctrl-C and SIGTERM ask the loop to save and stop. A second one ends the process at once."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass
class Interrupt:
    signal: int | None = None


@contextmanager
def catching() -> Iterator[Interrupt]:
    interrupt = Interrupt()

    def note(number: int, _frame: object) -> None:
        interrupt.signal = number
        # The system's own handler needs no turn of the interpreter, which may be waiting on a disk.
        for each in SIGNALS:
            signal.signal(each, signal.SIG_DFL)

    before = [signal.signal(number, note) for number in SIGNALS]
    try:
        yield interrupt
    finally:
        for number, handler in zip(SIGNALS, before, strict=True):
            signal.signal(number, handler)
