"""Chooses a contribution bound privately."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise

from hushql.core.accounting import Accountant
from hushql.core.mechanisms.noise import Laplace, NoisyMax
from hushql.core.request import Search, SearchOutputs

EDGES = tuple(sorted({1, 2, 3} | {mantissa << shift for mantissa in (4, 5, 6, 7) for shift in range(90)}))
"""The candidate bounds in fixed point, four for each doubling (octave)."""
DISTINCT_EDGES = tuple(2**octave for octave in range(25))

SLOPE = 2.5
"""A bound r times too high is picked with probability about r^-SLOPE. A steeper slope clips more owners."""
_SECOND_SLOPE = 1.5
_BELOW_LIKELY = 0.4
"""The slope is flatter under the likely bound, where falling short would cost far more than overshooting."""
_GIVE_UP = 4.5
"""With no owners, a search is e^_GIVE_UP times as likely to give up as to pick the lowest bound."""

_HISTOGRAM_SHARE = Fraction(1, 6)
"""The histogram's share of a search's epsilon. Its counts are in the hundreds, so it needs less than the pick."""
_OCTAVES = 4
"""How many halvings under the pick the histogram reaches. Further down, owners say little about the tail."""
_SURE = 3
"""Noise raises a count by this many times its scale only once in 40 draws."""

_DISTINCT_PRICE = 2
"""The penalty, in nats, on a distinct count's bound for being far above the best one."""


@dataclass(frozen=True)
class Choice:
    bound: int
    epsilon: Fraction
    """The epsilon that is left for the noise."""
    has_too_few: bool = False
    lost: float = 0.0
    """A high estimate of what the bound clips, in fixed point. It is released, so it rests on noisy values alone."""


def choose_bound(
    accountant: Accountant, owners: Counter[int], search: Search, resolution: Fraction, epsilon: Fraction, cells: int
) -> Choice:
    """Chooses a bound from the number of owners in each bucket. `epsilon` is the share that is meant for the noise.

    A search picks a candidate, and then counts the owners around it with noise. The pick alone stops a dozen
    owners short of the end of a heavy tail, so the bound is raised as far as the counts suggest that it pays.

    With few owners the pull towards small bounds would win, and the answer would be nearly zero. The search
    then gives up instead, as it does when the counts put most owners above its pick, and a second one takes
    half of the noise's share.

    Only `_choice` and `_histogram` read `above`, and what each is asked depends on earlier noisy outputs alone.
    Each step's epsilon is taken out of `left` and the noise gets the rest, so every path costs the same.
    """
    edges = EDGES[min(bisect_left(EDGES, search.lowest / resolution), len(EDGES) - 1) :]
    buckets = sorted(owners)
    up_to = [0, *accumulate(owners[bucket] for bucket in buckets)]
    above = {edge: up_to[-1] - up_to[bisect_right(buckets, edge)] for edge in (0, *EDGES)}
    likely = math.log(search.likely / resolution)
    excesses = {edge: math.log(edge) - likely for edge in edges}
    sizes = {edge: excess * (1 if excess > 0 else _BELOW_LIKELY) for edge, excess in excesses.items()}
    left = search.epsilon + epsilon
    for slope, kept in ((SLOPE, epsilon), (_SECOND_SLOPE, epsilon / 2)):
        counting, picking = (left - kept) * _HISTOGRAM_SHARE, (left - kept) * (1 - _HISTOGRAM_SHARE)
        penalties = {edge: slope * size for edge, size in sizes.items()}
        # Raising the bound adds noise to every cell, which pays only while more owners than this are cut.
        affordable = max(cells, 1) * search.noise_weight / kept
        options = {0: penalties[edges[0]] - _GIVE_UP, **penalties}
        pick = list(options)[accountant.take(_choice(above, options, affordable, picking))]
        left -= picking
        if not pick:
            continue
        cuts = sorted({pick >> octave for octave in range(_OCTAVES + 1)})
        lightest, *counts = accountant.take(_histogram(above, cuts, counting))
        left -= counting
        cuts_most = counts[-1] > lightest + sum(counts[:-1]) and counts[-1] > affordable + _SURE / counting
        if not cuts_most:
            seen = SearchOutputs(pick, float(picking), penalties, float(affordable), cuts, counts, float(1 / counting))
            bound, lost = search.extrapolate(seen)
            return Choice(max(bound, pick), left, lost=lost)
    return Choice(pick or edges[0], left, has_too_few=True)


def choose_distinct_bound(
    accountant: Accountant, counts: Callable[[int], int], search: Search, epsilon: Fraction, cells: int
) -> Choice:
    """Chooses how many values to keep for each owner, stopping where more would find few new ones.

    `counts` gives the distinct values found under a bound t, which one more owner raises by 0 to t. So a
    difference of two bounds' merits, over the sum of the bounds, moves by at most 1, and so does the least
    such ratio: the generalized exponential mechanism of Raskhodnikova and Smith. All scores moving within
    a span of 2 is the same to `NoisyMax` as all moving one way by at most 2.
    """
    one = math.ceil(search.epsilon * 2**16)
    nat = 2 * one / search.epsilon
    price = math.floor(_DISTINCT_PRICE * nat + one * max(cells, 1) / epsilon)
    merits = {bound: one * counts(bound) - price * bound for bound in DISTINCT_EDGES}
    scores = [
        min((merit - merits[other]) // (bound + other) for other in merits) - math.floor(nat * octave)
        for octave, (bound, merit) in enumerate(merits.items())
    ]
    return Choice(DISTINCT_EDGES[accountant.take(NoisyMax(scores, 2 * one, search.epsilon))], epsilon)


def _choice(above: dict[int, int], penalties: dict[int, float], affordable: Fraction, epsilon: Fraction) -> NoisyMax:
    """The step that picks a candidate. Its score is minus the owners above it, less a public penalty in nats.

    One more owner lowers some scores by at most 1 and raises none, which is what `NoisyMax` requires.
    """
    one = math.ceil(epsilon * 2**16)  # Fine enough for the penalties to survive rounding.
    per_nat, floor = one / float(epsilon), math.floor(affordable * one)
    scores = [-max(above[edge] * one, floor) - round(per_nat * nats) for edge, nats in penalties.items()]
    return NoisyMax(scores, one, epsilon)


def _histogram(above: dict[int, int], cuts: list[int], epsilon: Fraction) -> Laplace:
    """The owners up to the first cut, between each two, and above the last. One more owner adds 1 to one bin."""
    ends = [*(above[cut] for cut in (0, *cuts)), 0]
    return Laplace([more - fewer for more, fewer in pairwise(ends)], 1, epsilon)
