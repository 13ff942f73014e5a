"""What the planner hands on: the releases to make, and how to finish the answer from them."""

from dataclasses import dataclass
from decimal import Decimal

from hushql.algebra.relations import Query
from hushql.privacy.request import Request

MECHANISMS = ("auto", "clip")


@dataclass(frozen=True)
class Plan:
    asked: Query
    """The query as plain SQL means it."""
    mechanism: str
    epsilon: Decimal
    delta: Decimal
    """With `epsilon`, what the plan costs."""
    raw: bool
    requests: tuple[Request, ...]
    finish: Query
    """Reads only public tables and what the requests release."""
    inner: frozenset[int]
    """The requests whose results feed a later step, rather than being shown."""
    notes: tuple[str, ...]
