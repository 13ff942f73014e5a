"""Finds out privately how much owners add, where no bound is known."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from hushql.core.accounting import Accountant
from hushql.core.bounding.clip import Buckets
from hushql.core.bounding.rounds import Finding, Task
from hushql.core.mechanisms.ladder import Ladder
from hushql.core.mechanisms.noise import NoisyMax
from hushql.core.request import Search

DISTINCT_EDGES = tuple(2**octave for octave in range(25))
_DISTINCT_SHARE = Fraction(1, 2)
"""The share of a distinct count's epsilon that goes to choosing its bound."""
_DISTINCT_PRICE = 2
"""The penalty, in nats, on a distinct count's bound for being far above the best one."""


def search_with_ladder(
    accountant: Accountant, exact: Buckets, epsilon: Fraction, sums: int, needs_bound: bool, distinct: Buckets | None
) -> tuple[Finding, Fraction]:
    """What the guide finds, and the epsilon that it leaves. Of the data it sees only noisy readings."""
    ladder, search = Ladder(accountant, exact, epsilon), exact.sums.measurement.bound
    assert isinstance(search, Search)
    count_distinct = partial(ladder.count_distinct, distinct) if distinct else None
    task = Task(ladder.measure, epsilon, sums, search.lowest, exact.sums.resolution, needs_bound, count_distinct)
    found = search.guide(task)
    left = ladder.close(found.bound)
    if distinct and found.shares_values:
        return choose_distinct_bound(accountant, distinct.within, left, sums)
    return found, left


def choose_distinct_bound(
    accountant: Accountant, counts: Callable[[int], int], epsilon: Fraction, cells: int
) -> tuple[Finding, Fraction]:
    """Chooses how many values to keep for each owner, stopping where more would find few new ones.

    `counts` gives the distinct values found under a bound t, which one more owner raises by 0 to t. So a
    difference of two bounds' merits, over the sum of the bounds, moves by at most 1, and so does the least
    such ratio: the generalized exponential mechanism of Raskhodnikova and Smith. All scores moving within
    a span of 2 is the same to `NoisyMax` as all moving one way by at most 2.
    """
    spent, left = epsilon * _DISTINCT_SHARE, epsilon * (1 - _DISTINCT_SHARE)
    one = math.ceil(spent * 2**16)
    nat = 2 * one / spent
    price = math.floor(_DISTINCT_PRICE * nat + one * max(cells, 1) / left)
    merits = {bound: one * counts(bound) - price * bound for bound in DISTINCT_EDGES}
    scores = [
        min((merit - merits[other]) // (bound + other) for other in merits) - math.floor(nat * octave)
        for octave, (bound, merit) in enumerate(merits.items())
    ]
    return Finding(DISTINCT_EDGES[accountant.take(NoisyMax(scores, 2 * one, spent))], shares_values=True), left
