"""A progress bar on the terminal, for work that turns out to be long."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Timer

DELAY = 2.0
"""In seconds."""

Advance = Callable[[float], None]


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Advance]:
    """Yields a function that adds to the work done. Without a `total`, the bar shows only that work goes on."""
    terminal = sys.__stderr__
    if terminal is None or terminal.closed or not terminal.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(file=terminal),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task, timer = bar.add_task(label, total=total), Timer(DELAY, bar.start)
    timer.start()
    try:
        yield lambda done: bar.advance(task, done)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
