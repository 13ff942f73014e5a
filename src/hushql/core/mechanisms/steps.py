"""Lets the auditor watch the noisy steps of its own draws.

The watcher belongs to one thread's context, so a query that runs beside an audit never meets it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Output = TypeVar("_Output")

Watcher = Callable[[Callable[..., Any], tuple[Any, ...]], Any]
"""Is called in place of a step, with the step and its arguments."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def watched(step: Callable[_Arguments, _Output]) -> Callable[_Arguments, _Output]:
    @wraps(step)
    def run(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Output:
        if (watcher := _watcher.get()) is None:
            return step(*arguments, **named)
        output: _Output = watcher(step, (*arguments, *named.values()))
        return output

    return run


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
