"""What the planner hands on: the releases to make, and how to finish the answer from them."""

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

from hushql.algebra.relations import Query
from hushql.analysis.facts import Analyzer
from hushql.core.request import GaussianOption, Margins, NoisySums, Request, Total
from hushql.display.notes import Note
from hushql.planner.keys.domains import Fetch
from hushql.planner.strategies.strategy import Strategy

EXACT = "exact"
"""What is shown as the mechanism of a plan that releases nothing."""
_SMALL_RISK = Decimal("0.01")

Source = tuple[int, int]
"""A released column: the index of its release, and its place in that release's heading."""


class CountsWithNulls(Total):
    """Counts that differ only by NULLs. Its parts after the first are usually empty, which is no sign of noise."""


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
    strategy: Strategy
    weight: Fraction = Fraction(1)
    """How much its error matters, beside that of the plan's other queries."""
    noise_factor: float = 1.0
    """A shown value's typical noise, over a released value's."""
    notes: tuple[Note, ...] = ()
    differences: tuple[str, ...] = ()
    """How the question that is answered differs from the one that was asked."""
    requests: tuple[int, ...] = ()
    """The positions of the releases that it needs, directly or through another."""
    reads: frozenset[Source] = frozenset()
    """The columns of those releases that serve this query. The others were measured for other queries."""
    inner: frozenset[int] = frozenset()
    """The releases whose results feed a later step, rather than being shown."""

    @property
    def mechanism(self) -> str:
        return self.strategy.name if self.requests else EXACT

    @property
    def differs(self) -> str:
        return "; ".join(dict.fromkeys(filter(None, self.differences)))

    def noting(self, *notes: Note) -> "Output":
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class Plan:
    """Any number of queries, with the releases that they share and one cost for all."""

    outputs: tuple[Output, ...]
    epsilon: Decimal
    delta: Decimal
    """With `epsilon`, what the plan may spend. In a finished plan it is what the plan costs."""
    raw: bool
    """Whether values are shown as they were measured, without post-processing."""
    requests: tuple[Request, ...] = ()
    delta_check: DeltaCheck | None = None
    candidates: tuple[Candidate, ...] = ()

    @property
    def mechanism(self) -> str:
        return ", ".join(dict.fromkeys(each.mechanism for each in self.outputs if each.requests)) or EXACT

    @property
    def inner(self) -> frozenset[int]:
        return frozenset(index for each in self.outputs for index in each.inner)

    @property
    def notes(self) -> tuple[Note, ...]:
        return tuple(dict.fromkeys(note for each in self.outputs for note in each.notes))


@dataclass(frozen=True)
class PublicData:
    """All that a pass may know about the data: what the policy implies, and the rows of public tables."""

    facts: Analyzer
    fetch: Fetch

    @cached_property
    def mixing(self) -> Analyzer:
        """What the policy implies where rows may depend on several units."""
        return Analyzer(self.facts.catalog, mixing=True)

    def facts_for(self, strategy: Strategy) -> Analyzer:
        return self.mixing if strategy.mixes else self.facts
