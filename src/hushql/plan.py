"""What the planner hands on: the releases to make, and how to finish the answer from them."""

from dataclasses import dataclass
from decimal import Decimal

from hushql.algebra.relations import Query
from hushql.privacy.request import Request

MECHANISMS = ("auto", "clip", "cap", "elastic", "pinq", "wpinq", "zero")


@dataclass(frozen=True)
class Candidate:
    """A strategy, as the choice among them saw it."""

    mechanism: str
    predicted_error: float | None = None
    """The median noise on a value, in that value's own units."""
    times_bound: bool = False
    """Whether that is to be multiplied by a bound that has yet to be chosen."""
    differs: str = ""
    refused: str = ""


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
    differs: str = ""
    """How the question that is answered differs from the one that was asked, if it does."""
    noise_factor: float = 1.0
    """A shown value's typical noise, over a released value's."""
    candidates: tuple[Candidate, ...] = ()
