"""A progress bar on the terminal, for work that turns out to be long."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from threading import Timer
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress

DELAY = 2.0
"""The seconds that work must last before its bar is shown."""

Advance = Callable[[float], None]

_shown: ContextVar["Progress | None"] = ContextVar("shown", default=None)


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Advance]:
    """Yields a function that adds to the work done. Without a `total`, the bar shows only that work goes on.

    Work inside other work gets a line under it.
    """
    terminal = sys.__stderr__
    if terminal is None or terminal.closed or not terminal.isatty():
        yield lambda _: None
        return
    with nullcontext(outer) if (outer := _shown.get()) else _display(terminal) as bars:
        task = bars.add_task(label, total=total)
        try:
            yield lambda done: bars.advance(task, done)
        finally:
            bars.remove_task(task)


@contextmanager
def _display(terminal: TextIO) -> Iterator["Progress"]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(file=terminal),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    timer, token = Timer(DELAY, bars.start), _shown.set(bars)
    timer.start()
    try:
        yield bars
    finally:
        _shown.reset(token)
        timer.cancel()
        timer.join()
        if bars.live.is_started:
            bars.stop()
