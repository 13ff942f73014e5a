"""Searches the first runs for the events whose probabilities differ most between the two sides."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from hushql.owner.audit.confidence import estimated_ratio
from hushql.owner.audit.sample import Floats, Sample
from hushql.owner.audit.statistics import Statistic, statistics

_TAIL = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.035])
_QUANTILES = np.concatenate([_TAIL, np.linspace(0.05, 0.95, 37), 1 - _TAIL])
_LISTED = 6
_PLAIN_ADVANTAGE = 1.03
"""An event that is hard to read is chosen only if it scores this many times higher than a plain one."""

_Test = Callable[[Floats], NDArray[np.bool_]]


@dataclass(frozen=True)
class Event:
    statistic: Statistic
    phrase: str
    test: _Test
    side: int
    """The side on which it is likelier: 0 or 1."""

    def __str__(self) -> str:
        return f"{self.statistic.name} is {self.phrase}"


@dataclass(frozen=True)
class _Family:
    """Many events on one statistic."""

    counts: tuple[Floats, Floats]
    runs: int
    make: Callable[[int], tuple[str, _Test]]
    plain: bool = True


def choose_events(a: Sample, b: Sample, runs: int, delta: float, false_alarm: float) -> list[Event]:
    """Choose from the first `runs` runs the best event for each side, and the commonest that only one side shows."""
    test_z = -NormalDist().inv_cdf(false_alarm / 6)
    best: dict[int | None, tuple[float, Event]] = {}

    def offer(slot: int | None, merits: Floats, statistic: Statistic, family: _Family, side: int) -> None:
        index = int(merits.argmax())
        merit = float(merits[index]) / (1 if family.plain and not statistic.learnt else _PLAIN_ADVANTAGE)
        if merit > best.get(slot, (-math.inf if slot is not None else 0,))[0]:
            best[slot] = merit, Event(statistic, *family.make(index), side)

    for statistic in statistics(a, b, runs // 2):
        sides = [statistic.of(each)[runs // 2 if statistic.learnt else 0 : runs] for each in (a, b)]
        for family in _ranges(*sides) if statistic.labels is None else _sets(statistic, *sides):
            # These are the test's own intervals, widened because the best of many events looks better than it is.
            z = test_z * math.sqrt(family.runs / (a.runs - runs)) + 1
            for side in (0, 1):
                more, fewer = family.counts[side], family.counts[1 - side]
                offer(side, estimated_ratio(more, fewer, family.runs, delta, z), statistic, family, side)
                offer(None, np.where(fewer == 0, more / family.runs, 0), statistic, family, side)
    return [event for _, event in best.values()]


def _ranges(ours: Floats, theirs: Floats) -> Iterator[_Family]:
    absent = [float(np.isnan(side).sum()) for side in (ours, theirs)]
    yield _Family(
        (np.array([absent[0], len(ours) - absent[0]]), np.array([absent[1], len(ours) - absent[1]])),
        len(ours),
        lambda index: ("there", lambda values: ~np.isnan(values)) if index else ("absent", np.isnan),
    )
    sides = [np.sort(side[~np.isnan(side)]) for side in (ours, theirs)]
    if not any(map(len, sides)):
        return
    cuts = np.unique(np.quantile(np.concatenate(sides), _QUANTILES, method="nearest"))
    a, b = ((np.searchsorted(side, cuts), np.searchsorted(side, cuts, "right"), len(side)) for side in sides)
    (a_under, a_up_to, a_all), (b_under, b_up_to, b_all) = a, b
    lows, highs = np.triu_indices(len(cuts))
    inside = a_up_to[highs] - a_under[lows], b_up_to[highs] - b_under[lows]

    def family(
        ours: NDArray[np.intp], theirs: NDArray[np.intp], make: Callable[[int], tuple[str, _Test]], plain: bool
    ) -> _Family:
        return _Family((ours.astype(np.float64), theirs.astype(np.float64)), runs, make, plain)

    def between(index: int) -> tuple[str, _Test]:
        low, high = cuts[lows[index]], cuts[highs[index]]
        phrase = f"{low:.8g}" if low == high else f"from {low:.8g} to {high:.8g}"
        return phrase, lambda values: (low <= values) & (values <= high)

    def outside(index: int) -> tuple[str, _Test]:
        low, high = cuts[lows[index]], cuts[highs[index]]
        return f"under {low:.8g} or over {high:.8g}", lambda values: (values < low) | (high < values)

    runs = len(ours)
    yield family(a_up_to, b_up_to, lambda i: (f"at most {cuts[i]:.8g}", lambda values: values <= cuts[i]), True)
    yield family(
        a_all - a_under, b_all - b_under, lambda i: (f"at least {cuts[i]:.8g}", lambda values: values >= cuts[i]), True
    )
    yield family(*inside, between, False)
    yield family(a_all - inside[0], b_all - inside[1], outside, False)


def _sets(statistic: Statistic, ours: Floats, theirs: Floats) -> Iterator[_Family]:
    """Events on a category: each value alone, then sets chosen on half of the runs and counted on the other half."""
    labels, half = [*(statistic.labels or ()), "absent"], len(ours) // 2

    def codes(values: Floats) -> NDArray[np.int64]:
        return np.nan_to_num(values, nan=len(labels) - 1).astype(np.int64)

    def counts(runs: slice) -> tuple[Floats, Floats]:
        a, b = (np.bincount(codes(side[runs]), minlength=len(labels)).astype(np.float64) for side in (ours, theirs))
        return a, b

    def among(chosen: NDArray[np.intp]) -> tuple[str, _Test]:
        more = f" or {len(chosen) - _LISTED:,} more" if len(chosen) > _LISTED else ""
        phrase = " or ".join(labels[code] for code in sorted(chosen)[:_LISTED]) + more
        return phrase, lambda values: np.isin(codes(values), chosen)

    yield _Family(counts(slice(None)), len(ours), lambda index: among(np.array([index])))
    first, second = counts(slice(half)), counts(slice(half, None))
    ranked = np.argsort((first[0] + 1) / (first[1] + 1))
    for order in (ranked, ranked[::-1]):

        def leading(index: int, order: NDArray[np.intp] = order) -> tuple[str, _Test]:
            return among(order[: index + 1])

        yield _Family((second[0][order].cumsum(), second[1][order].cumsum()), len(ours) - half, leading, False)
