"""What the planner hands on: the releases to make, and how to finish the answer from them."""

from dataclasses import dataclass
from decimal import Decimal

from hushql.algebra.relations import Query
from hushql.core.request import GaussianOption, Margins, NoisySums, Request, Total

MECHANISMS = ("auto", "clip", "cap", "elastic", "pinq", "wpinq", "zero")
_SMALL_RISK = Decimal("0.01")


class InternalTotal(Total):
    """A total that only serves another measurement. Its bound would mean nothing to the analyst."""


class ChoiceSupport(InternalTotal):
    """Counts the people behind a mode, which is mere chance where they are few and never has an interval."""


def margins_of(total: NoisySums) -> Margins | None:
    return total.margins if isinstance(total, Total) else None


def gaussian_of(total: NoisySums) -> GaussianOption | None:
    return total.gaussian if isinstance(total, Total) else None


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
class DeltaCheck:
    delta: float
    possible_records: int | None
    """None if some columns have no finite domain in the policy."""
    unbounded: list[str]

    def __str__(self) -> str:
        if self.possible_records is None:
            return (
                f"Warning: the policy gives no finite domain for {', '.join(self.unbounded)}, so the possible records "
                f"are unbounded, and no delta, not even {self.delta:g}, is small against them."
            )
        risk = Decimal(repr(self.delta)) * self.possible_records
        records = (
            f"{self.possible_records:,}" if self.possible_records < 10**15 else f"{Decimal(self.possible_records):.2e}"
        )
        comparison = f"delta {self.delta:g} times {records} possible records is {risk:.2g}"
        if risk < _SMALL_RISK:
            return f"The {comparison}, which is small."
        return f"Warning: {comparison}. An answer could rule some record in or out with a chance of up to that."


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
    delta_check: DeltaCheck | None = None
    candidates: tuple[Candidate, ...] = ()
