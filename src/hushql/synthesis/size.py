"""Counts the rows and the people, and chooses the most rows that one person is to count for."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hushql.algebra.aggregates import Aggregation, Frame
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Relation, Window
from hushql.algebra.rewrite import pruned
from hushql.algebra.types import FLOAT, INTEGER
from hushql.core.request import Request, Search, Total
from hushql.estimation.guide import Guide
from hushql.synthesis.cells import Ranges, histograms
from hushql.synthesis.denoising import occupied
from hushql.synthesis.measuring import Purse, Stages
from hushql.synthesis.plan import SynthesisPlan

_COUNT, _SEARCH, _SIZES = 0.015, 0.06, 0.03
"""Shares of epsilon: for a count of one row each, for a count with the ladder, and for people by their rows."""
_EDGES = np.array([1, 2, 3, 4, *(size << shift for shift in range(16) for size in (6, 8))], float)[:-2]
"""People are counted between these numbers of rows. The last is within the core's limit on a bound."""
_NOISE, _BIAS = 50, 0.15
"""What a table's distance from the real one gains: for each column, times the noise on a share; and by lost weight."""


@dataclass(frozen=True)
class Size:
    """All of these are noisy."""

    rows: float
    people: float
    bound: int
    weighted: float
    """The rows, with each person weighted down to the bound."""
    noise: float
    """About the scale of the noise on that."""


def count_request(rows: Relation, bound: Fraction | Search, epsilon: Fraction) -> Request:
    return Request(rows, (), None, (Total("the row count", {Column(FLOAT): Aggregation("count")}, bound, epsilon),))


def measure_size(stages: Stages, rows: Relation, plan: SynthesisPlan, purse: Purse) -> Size:
    bound = Fraction(1) if plan.is_single else Search(Guide((1, 64), one_cell_each=True))
    epsilon = purse.take(purse.whole * (_COUNT if plan.is_single else _SEARCH))
    [table] = stages.release([count_request(pruned(rows, ()), bound, epsilon)])
    count = table[0][0].as_py()
    if plan.is_single:
        return Size(count, max(count, 1.0), 1, max(count, 1.0), purse.scale(epsilon))
    # The core confines a window to one owner, so this counts each person's rows. At a bound of 1 a person weighs 1.
    counted = Window(rows, own := Column(INTEGER), Aggregation("count"), (), frame=Frame("range", None, None))
    [noisy] = histograms(stages, counted, [Ranges(own, np.append(_EDGES, np.inf), 1)], [purse.whole * _SIZES], purse)
    scale = purse.scale(purse.whole * _SIZES)
    people = noisy[:-1].clip(0) * occupied(noisy[:-1] / scale, _EDGES < 8)
    most = np.append(_EDGES[1:] - 1, _EDGES[-1])
    kept = (np.minimum((_EDGES + most) / 2, most[:, None]) @ people).clip(1)
    errors = _NOISE * len(plan.sources) * most / (float(purse.left) * kept) - _BIAS * kept / kept[-1]
    best = int(errors.argmin())
    noise = 0.1 * kept[best] + 3 * scale * most[best]
    return Size(count, max(float(people.sum()), 1.0), int(most[best]), float(kept[best]), float(noise))
