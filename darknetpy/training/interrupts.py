"""Ctrl-C and SIGTERM ask the loop to save and stop. A second one does not wait for that."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# SIGBREAK is Windows' Ctrl-Break.
SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGBREAK")]
SIGPIPE = 13  # which Windows does not have
_may_exit = ContextVar("may_exit", default=False)


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, which has saved."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.signal = number

    def __str__(self) -> str:
        name = "SIGPIPE" if self.signal == SIGPIPE else signal.Signals(self.signal).name
        return f"{name} stopped the run, which is saved."


@dataclass
class Interrupt:
    signal: int = 0


@contextmanager
def owning_the_process() -> Iterator[None]:
    """A second signal then ends the process. Otherwise it goes to the caller's own handler."""
    token = _may_exit.set(True)
    try:
        yield
    finally:
        _may_exit.reset(token)


@contextmanager
def catching() -> Iterator[Interrupt]:
    interrupt = Interrupt()
    may_exit = _may_exit.get()
    # Only the main thread gets signals, and a handler that is not Python's cannot be put back.
    is_main = threading.current_thread() is threading.main_thread()
    before = {each: signal.getsignal(each) for each in SIGNALS if is_main}
    before = {each: handler for each, handler in before.items() if handler is not None}

    def note(number: int, _frame: object) -> None:
        interrupt.signal = number
        # The system's own handler needs no turn of the interpreter, which may be waiting on a disk.
        for each, handler in before.items():
            signal.signal(each, signal.SIG_DFL if may_exit else handler)

    for each in before:
        signal.signal(each, note)
    try:
        yield interrupt
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
