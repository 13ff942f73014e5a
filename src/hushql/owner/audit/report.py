"""What an audit found, and the forms in which it leaves the library."""

import math
from dataclasses import asdict, dataclass
from decimal import Decimal
from os import PathLike
from typing import Any

from hushql.algebra.types import Value
from hushql.display.plot.files import drawn_to
from hushql.display.text import inert, table

NOT_PRIVATE = "An audit reads the data and names people, so it is not private: show no analyst. Nothing was charged."


@dataclass(frozen=True)
class Bucket:
    label: str
    a: float
    b: float
    """The shares of each side's runs that fell in it."""
    ratio: float
    """`a` over `b`. With `low` and `high`, its 95% interval, it may be infinite."""
    low: float
    high: float


@dataclass(frozen=True)
class Audit:
    """The statistical test of one pair of inputs, `a` and `b`."""

    epsilon: float
    delta: float
    """With `epsilon`, the claim that was tested."""
    runs: int
    """The number of runs on each side."""
    false_alarm: float
    epsilon_lower_bound: float
    """At this delta, the real epsilon is lower with a chance of at most `false_alarm`."""
    event: str
    probabilities: tuple[float, float]
    """How often the event happened on each side, in the runs that did not choose it."""
    impossible: str | None
    """An event that one side never showed and the other often did, with the side that lacks it."""
    statistic: str
    buckets: list[Bucket]
    """The histogram of the `statistic` on which the event rests."""
    notes: list[str]

    @property
    def violated(self) -> bool:
        return self.epsilon_lower_bound > self.epsilon

    def summary(self) -> list[str]:
        return [
            _headline(self),
            f"Most telling event: {self.event}. Its probability was {self.probabilities[0]:.4g} on a and "
            f"{self.probabilities[1]:.4g} on b.",
            *([f"Never seen, and perhaps impossible: {self.impossible}."] if self.impossible else []),
            *self.notes,
        ]

    def __str__(self) -> str:
        rows = [[each.label, *map(_rounded, (each.a, each.b, each.ratio))] for each in self.buckets]
        buckets = table([self.statistic, "a", "b", "a / b"], rows)
        return "\n".join([*map(inert, self.summary()), "", buckets, "", _method(self.runs, self.false_alarm)])

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON data, in which an infinite ratio is null."""
        buckets = [{k: None if v == math.inf else v for k, v in asdict(each).items()} for each in self.buckets]
        return {
            "violated": self.violated,
            **asdict(self),
            "probabilities": list(self.probabilities),
            "buckets": buckets,
        }

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """The two histograms and their ratio, as an Altair chart that is also written to a .png, .svg or .html."""
        from hushql.owner.audit.plot import chart

        return drawn_to(path, lambda: chart(self, ("a", "b"), _headline(self)))


@dataclass(frozen=True)
class Comparison:
    """A query on two neighbours: `a` has the unit, and `b` does not."""

    neighbour: str
    unit: str
    audit: Audit
    replay_fault: str | None
    """What the deterministic check found wrong, if anything."""
    replay_use: float
    """The most that the unit moved any noisy step's input, as a share of what that step allows."""

    @property
    def violated(self) -> bool:
        return self.audit.violated or self.replay_fault is not None


@dataclass(frozen=True)
class QueryAudit:
    """A query, tested on several neighbours of the owner's data. It is not private."""

    mechanism: str
    epsilon: float
    delta: float
    runs: int
    false_alarm: float
    """The most chance that any of the comparisons refutes a true claim."""
    comparisons: list[Comparison]
    steps: list[str]
    """The kinds of noisy step that the replays met."""
    notes: list[str]

    @property
    def violated(self) -> bool:
        return any(each.violated for each in self.comparisons)

    @property
    def worst(self) -> Comparison:
        return max(self.comparisons, key=lambda each: (each.violated, each.audit.epsilon_lower_bound, each.replay_use))

    @property
    def epsilon_lower_bound(self) -> float:
        return max(each.audit.epsilon_lower_bound for each in self.comparisons)

    def __str__(self) -> str:
        rows: list[list[Value]] = [
            [
                each.neighbour,
                each.unit,
                Decimal(f"{each.audit.epsilon_lower_bound:.3f}"),
                "FAULT" if each.replay_fault else f"{each.replay_use:.0%}",
            ]
            for each in self.comparisons
        ]
        faults = [f"Replay, {each.neighbour}: {each.replay_fault}." for each in self.comparisons if each.replay_fault]
        worst = [f"On a, {self.worst.unit} is present. On b, not.", *self.worst.audit.summary()[1:]]
        return "\n".join(
            [
                _headline(self),
                "",
                table(["neighbour", "unit", "epsilon at least", "bound used in replay"], rows),
                "",
                *map(inert, [*faults, *worst]),
                _method(self.runs, self.false_alarm),
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON data. The event and the buckets at the top are those of the worst comparison."""
        comparisons = [
            {**vars(each), "violated": each.violated, "audit": each.audit.to_dict()} for each in self.comparisons
        ]
        found = {"violated": self.violated, "epsilon_lower_bound": self.epsilon_lower_bound}
        return {**self.worst.audit.to_dict(), **vars(self), **found, "comparisons": comparisons}

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """Draw the worst comparison, as `Audit.plot` does."""
        from hushql.owner.audit.plot import chart

        sides = (f"with the {self.worst.neighbour} unit", "without")
        return drawn_to(path, lambda: chart(self.worst.audit, sides, _headline(self)))


def _headline(found: Audit | QueryAudit) -> str:
    verdict = "VIOLATION" if found.violated else "No violation found"
    claim = f"{found.epsilon:g}" + (f" with delta {found.delta:g}" if found.delta else "")
    return f"{verdict}: epsilon is at least {found.epsilon_lower_bound:.3f}, and the claim is {claim}."


def _method(runs: int, false_alarm: float) -> str:
    return f"{runs:,} runs a side. A true claim is convicted with a chance of at most {false_alarm:g}."


def _rounded(figure: float) -> Value:
    return Decimal(f"{figure:.3g}") if figure < math.inf else "inf"
