"""A quantile is picked by the exponential mechanism. Each test errs at most once in a million runs."""

import math
from collections import Counter
from fractions import Fraction

import pytest

from hushql.algebra.expressions import Column
from hushql.algebra.types import INTEGER
from hushql.core.mechanisms import quantile
from hushql.core.mechanisms.quantile import ROW, RankChoice, Ranks
from hushql.core.request import Pick, Quantile, Total
from tests.core.chance import fits, rejects

DATA = [2, 5, 5, 9]
CANDIDATES = range(16)
DRAWS = 1200


def chances(epsilon):
    """A candidate loses the rows by which it misses the middle, and one person moves that by a half."""
    middle = len(DATA) / 2
    losses = [max(sum(x < c for x in DATA) - middle, middle - sum(x <= c for x in DATA)) for c in CANDIDATES]
    weights = [math.exp(-epsilon * loss) for loss in losses]
    return [each / sum(weights) for each in weights]


@pytest.mark.parametrize("few", [100, 3], ids=["at once", "by blocks"])
def test_each_candidate_for_the_median_is_as_likely_as_its_rank_says(monkeypatch, few):
    monkeypatch.setattr(quantile, "_FEW", few)
    pick, rows = Pick(Fraction(1, 2), Fraction(0)), Total("rows", {}, Fraction(1), Fraction(1))
    ranks = Ranks(Quantile("median", Column(INTEGER), 0, CANDIDATES[-1], Fraction(1, 2), (pick,), rows, ()), 1, 1)
    weights = {value: count * ROW for value, count in Counter(DATA).items()}
    picked = Counter(RankChoice(ranks, pick, [weights]).draw()[0] for _ in range(DRAWS))
    assert set(picked) <= set(CANDIDATES)
    events = [*([each] for each in CANDIDATES), range(2, 10), range(10, 16)]
    counts = [sum(picked[each] for each in event) for event in events]
    right, wrong = ([sum(chances(e)[each] for each in event) for event in events] for e in (0.5, 1))
    assert fits(counts, DRAWS, right)
    assert rejects(counts, DRAWS, right, wrong)
