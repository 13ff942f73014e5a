"""Shares a fixed number of threads fairly among analysts."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from hushql.errors import Error

_PATIENCE_SECONDS = 10


class Busy(Error):
    """The analyst has too many requests under way. Other analysts' requests never cause this by themselves."""

    def __init__(self) -> None:
        super().__init__("Too many of your requests are under way. Try again when one has ended. No budget was spent.")


class Slots:
    """Hands out slots. A request gets one if its analyst holds fewer slots than are free, and otherwise waits.

    So one analyst holds at most half of them, rounded up, and the last one goes only to somebody who has none. All its
    users must be on one event loop.
    """

    def __init__(self, count: int, most_requests: int) -> None:
        """`most_requests` is how many one analyst may have under way, whether they hold a slot or wait for one."""
        self._count, self._most_requests = count, most_requests
        self._held: Counter[str] = Counter()
        self._waiting: dict[anyio.Event, str] = {}

    @asynccontextmanager
    async def held_by(self, analyst: str) -> AsyncIterator[None]:
        """Waits for a slot, and holds it for the block.

        Raises `Busy` if the analyst has too many requests, or if this one waits long while they hold other slots.
        """
        if self._held[analyst] + list(self._waiting.values()).count(analyst) >= self._most_requests:
            raise Busy
        granted = anyio.Event()
        self._waiting[granted] = analyst
        try:
            self._grant()
            while not granted.is_set():
                with anyio.move_on_after(_PATIENCE_SECONDS):
                    await granted.wait()
                if self._held[analyst] and not granted.is_set():
                    raise Busy
            yield
        finally:
            if granted.is_set():
                self._held -= Counter([analyst])
                self._grant()
            else:
                del self._waiting[granted]

    def _grant(self) -> None:
        """Give free slots to the analysts who hold the fewest, and among those to the request that came first."""
        while self._waiting:
            granted, analyst = min(self._waiting.items(), key=lambda waiting: self._held[waiting[1]])
            if self._held[analyst] >= self._count - self._held.total():
                return
            del self._waiting[granted]
            self._held[analyst] += 1
            granted.set()
