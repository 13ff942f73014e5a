"""How long a query may run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Timer

from hushql.errors import EngineError

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Sets a deadline for this thread's work in the block. It can shorten one that is in force, but not extend it."""
    limits = (_deadline.get(), None if seconds is None else time.monotonic() + seconds)
    token = _deadline.set(min((each for each in limits if each is not None), default=None))
    try:
        yield
    finally:
        _deadline.reset(token)


@contextmanager
def paused() -> Iterator[None]:
    """Stops the clock, so that the time spent in the block does not count towards the innermost limit."""
    deadline, start = _deadline.get(), time.monotonic()
    _deadline.set(None)
    try:
        yield
    finally:
        _deadline.set(None if deadline is None else deadline + time.monotonic() - start)


def check_time() -> None:
    """Raises `EngineError` if the time is up. Long work in Python, such as planning or drawing noise, calls it."""
    if (deadline := _deadline.get()) is not None and time.monotonic() > deadline:
        raise EngineError("The query timed out.")


def seconds_left(timeout: float | None) -> float | None:
    """Gives the seconds until the deadline or `timeout`, whichever is less, or None if there is neither."""
    deadline = _deadline.get()
    limits = [each for each in (timeout, deadline and deadline - time.monotonic()) if each is not None]
    return max(min(limits), 0.001) if limits else None


@contextmanager
def stopping(stop: Callable[[], object], timeout: float | None) -> Iterator[None]:
    """Once the time is up, calls `stop` from another thread, again and again until the block ends."""
    if (seconds := seconds_left(timeout)) is None:
        yield
        return

    def insist() -> None:
        stop()
        while not timer.finished.wait(0.1):
            stop()

    timer = Timer(seconds, insist)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
