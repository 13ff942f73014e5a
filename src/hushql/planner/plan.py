"""What the planner hands on: the releases to make, and how to finish the answer from them."""

from dataclasses import dataclass
from decimal import Decimal

from hushql.algebra.relations import Query
from hushql.analysis.facts import Analyzer
from hushql.core.request import GaussianOption, Margins, NoisySums, Request, Total
from hushql.display.notes import Note
from hushql.planner.keys.domains import Fetch
from hushql.planner.strategies.strategy import Strategy

EXACT = "exact"
"""What is shown as the mechanism of a plan that releases nothing."""
_SMALL_RISK = Decimal("0.01")


class InternalTotal(Total):
    """A total that only serves another measurement. Its bound would mean nothing to the analyst."""


class ChoiceSupport(InternalTotal):
    """Counts the people behind a mode, which is mere chance where they are few and never has an interval."""


class PilotTotal(InternalTotal):
    """Gives a rough mean for a later release to measure residuals from. Its error is no part of the answer's."""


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
class Output:
    """One query of a plan."""

    asked: Query
    """The query as plain SQL means it."""
    query: Query
    """The query as the passes have left it. In a finished plan it reads only public and released tables."""
    noise_factor: float = 1.0
    """A shown value's typical noise, over a released value's."""


@dataclass(frozen=True)
class Plan:
    """Any number of queries, with the releases that they share and one cost for all."""

    outputs: tuple[Output, ...]
    strategy: Strategy
    epsilon: Decimal
    delta: Decimal
    """With `epsilon`, what the plan may spend. In a finished plan it is what the plan costs."""
    raw: bool
    """Whether values are shown as they were measured, without post-processing."""
    requests: tuple[Request, ...] = ()
    inner: frozenset[int] = frozenset()
    """The requests whose results feed a later step, rather than being shown."""
    notes: tuple[Note, ...] = ()
    differences: tuple[str, ...] = ()
    """How the question that is answered differs from the one that was asked."""
    delta_check: DeltaCheck | None = None
    candidates: tuple[Candidate, ...] = ()

    @property
    def mechanism(self) -> str:
        return self.strategy.name if self.requests else EXACT

    @property
    def differs(self) -> str:
        return "; ".join(dict.fromkeys(filter(None, self.differences)))


@dataclass(frozen=True)
class PublicData:
    """All that a pass may know about the data: what the policy implies, and the rows of public tables."""

    facts: Analyzer
    fetch: Fetch
