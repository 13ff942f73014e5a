"""Lets a client cancel its statement.

A cancelled statement is never charged from then on, and its client hears so at once. But one that has reached its
charge runs on. Stopping it would count as a failure, and would let the analyst choose a time limit to the millisecond
and see whether the work had ended by then. What the client is told depends only on work that read no private row.
"""

from collections.abc import Awaitable, Callable
from threading import Lock
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

from hushql.server.pgwire.problems import Problem

_T = TypeVar("_T")


class Work:
    """One request to the service, which outlives its client's interest in it."""

    def __init__(self) -> None:
        self._lock, self._over = Lock(), anyio.Event()
        self._is_cancelled = self._is_approved = False

    async def outcome(self, background: TaskGroup, job: Callable[["Work"], Awaitable[_T]]) -> _T:
        results: list[_T] = []
        errors: list[Exception] = []

        async def run() -> None:
            try:
                results.append(await job(self))
            except Exception as error:
                errors.append(error)
            self._over.set()

        background.start_soon(run)
        await self._over.wait()
        self.check()
        if errors:
            raise errors[0]
        if not results:
            hint = "It runs on, and with reuse its answer is free when you ask again."
            raise Problem("57014", "The query was cancelled, but had reached its charge.", hint)
        return results[0]

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
        self._over.set()

    def check(self) -> None:
        if self._is_cancelled and not self._is_approved:
            raise Problem("57014", "The query was cancelled.", "No budget was spent.")

    def check_wanted(self) -> None:
        """A cancel that came too late for this work still stops the statements that follow it."""
        if self._is_cancelled:
            raise Problem("57014", "The remaining statements were cancelled.", "No budget was spent on them.")

    def approve(self) -> None:
        """The ledger calls this from the query's thread, at the last moment before a charge."""
        with self._lock:
            self.check()
            self._is_approved = True
