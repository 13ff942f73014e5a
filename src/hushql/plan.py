"""What the planner hands on: the releases to make, and how to finish the answer from them."""

from dataclasses import dataclass

from hushql.algebra.relations import Query
from hushql.privacy.request import Request


@dataclass(frozen=True)
class Plan:
    requests: tuple[Request, ...]
    finish: Query
    """Reads only public tables and what the requests release."""
    inner: frozenset[int]
    """The requests whose results feed a later step, rather than being shown."""
    notes: tuple[str, ...]

    @property
    def mechanism(self) -> str:
        return "clip" if self.requests else "exact"
