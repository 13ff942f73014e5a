"""The statistical test: choose events on some of the runs, and bound their probabilities on the rest.

The events depend only on runs that the test never counts, so Clopper and Pearson's intervals hold for them as
for events named beforehand. The false-alarm rate is shared among the events.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from hushql.display.progress import progress
from hushql.errors import Error
from hushql.owner.audit.confidence import least_epsilon
from hushql.owner.audit.events import Event, choose_events
from hushql.owner.audit.histogram import buckets_of
from hushql.owner.audit.outputs import ERROR, parts_of
from hushql.owner.audit.report import Audit
from hushql.owner.audit.sample import MAX_PARTS, Sample, Vocabulary
from hushql.policy.amounts import Amount

RUNS, MIN_RUNS, MAX_RUNS = 20_000, 100, 10_000_000
FALSE_ALARM = 1e-6
_SEARCH_SHARE = 0.3


def audit(
    mechanism: Callable[[Any], Any],
    a: Any,
    b: Any,
    epsilon: Amount,
    delta: Amount = 0,
    runs: int = RUNS,
    false_alarm: float = FALSE_ALARM,
) -> Audit:
    """Calls `mechanism(a)` and `mechanism(b)`, `runs` times each, and looks for an event that refutes the claim.

    An output may be a number, a category, a tuple or a table, and an exception is an output too. If the claim is
    true and the calls are independent, `violated` is true with a chance of at most `false_alarm`.
    """
    if not callable(mechanism):
        raise Error(f"mechanism must be a function of one input, not {type(mechanism).__name__}.")
    claim = _number("epsilon", epsilon, math.inf), _number("delta", delta, 1)
    runs, false_alarm = read_runs(runs), read_false_alarm(false_alarm)
    vocabulary = Vocabulary()
    samples = Sample(vocabulary), Sample(vocabulary)
    with progress("Auditing", runs) as advance:
        for _ in range(runs):
            for sample, given in zip(samples, (a, b), strict=True):
                sample.add(parts_of(_outcome(mechanism, given)))
            advance(1)
    return judge(*samples, *claim, false_alarm)


def _outcome(mechanism: Callable[[Any], Any], given: Any) -> Any:
    try:
        return mechanism(given)
    except Exception as error:
        return error


def _number(name: str, given: Any, limit: float) -> float:
    try:
        number = float(given)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 <= number < limit:
        raise Error(f"{name} must be a number from 0 to below {limit:g}, not {repr(given)[:40]}.")
    return number


def read_false_alarm(given: Any) -> float:
    if not (rate := _number("false_alarm", given, 1)) >= 1e-100:
        raise Error(f"false_alarm must be at least 1e-100, as no test is certain. The default is {FALSE_ALARM:g}.")
    return rate


def read_runs(given: Any) -> int:
    if not isinstance(given, Integral) or not MIN_RUNS <= int(given) <= MAX_RUNS:
        raise Error(f"runs must be a whole number from {MIN_RUNS} to {MAX_RUNS:,}, not {repr(given)[:40]}.")
    return int(given)


@dataclass(frozen=True)
class _Tested:
    event: Event
    counts: tuple[int, int]
    runs: int
    false_alarm: float

    def bound(self, delta: float) -> float:
        side = self.event.side
        return least_epsilon(self.counts[side], self.counts[1 - side], self.runs, delta, self.false_alarm)


def judge(a: Sample, b: Sample, epsilon: float, delta: float, false_alarm: float) -> Audit:
    searched = round(a.runs * _SEARCH_SHARE)
    events = choose_events(a, b, searched, delta, false_alarm)
    tested = []
    for event in events:
        ours, theirs = (int(event.test(event.statistic.of(each)[searched:]).sum()) for each in (a, b))
        tested.append(_Tested(event, (ours, theirs), a.runs - searched, false_alarm / len(events)))
    best = max(tested, key=lambda each: each.bound(delta))
    one_sided = [each for each in tested if min(each.counts) == 0 and each.bound(0) > epsilon]
    shown = best if best.bound(delta) or not one_sided else one_sided[0]
    return Audit(
        epsilon=epsilon,
        delta=delta,
        runs=a.runs,
        false_alarm=false_alarm,
        epsilon_lower_bound=best.bound(delta),
        event=str(shown.event),
        probabilities=(shown.counts[0] / shown.runs, shown.counts[1] / shown.runs),
        impossible=next((f"{each.event}, on {'ba'[each.event.side]}" for each in one_sided), None),
        statistic=shown.event.statistic.name,
        buckets=buckets_of(shown.event.statistic, a, b),
        notes=list(_notes(a, b, epsilon, delta, best)),
    )


def _notes(a: Sample, b: Sample, epsilon: float, delta: float, best: _Tested) -> Iterator[str]:
    errors = a.vocabulary.features.get((ERROR, True))
    if errors and errors.categories and not any(np.isnan(each.column(errors)).any() for each in (a, b)):
        yield f"Every run failed, so only errors were compared. The first was {next(iter(errors.categories))}"
    if (reach := least_epsilon(best.runs, 0, best.runs, delta, best.false_alarm)) <= epsilon:
        yield f"These runs could not have shown an epsilon above {reach:.3g}. Use more runs, or a smaller epsilon."
    if a.vocabulary.overflowed:
        yield f"Only the first {MAX_PARTS} parts of the outputs were examined one by one, and the rest by their sum."
