"""The guide gives a usable finding for any readings at all, since noise can make any."""

from fractions import Fraction

import numpy as np
import pytest

from hushql.core.bounding.rounds import EDGES, Reading, Task
from hushql.estimation.clipping import Restored
from hushql.estimation.guide import Guide

LARGEST = 2.0**33
"""The most that an entry can be, in owners, once it has saturated."""


def wild(rng, shape, scale):
    """Noise, with some rungs replaced by anything from a trace to the largest entry, of either sign."""
    sizes = rng.choice([-1, 1, 1], (*shape[:2], *[1] * (len(shape) - 2))) * LARGEST ** rng.uniform(-0.3, 1, shape)
    is_replaced = rng.random((*shape[:2], *[1] * (len(shape) - 2))) < rng.choice([0, 0.02, 0.3, 1])
    return np.clip(np.where(is_replaced, sizes, rng.laplace(0, scale, shape)), -LARGEST, LARGEST)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_any_readings_give_a_finite_finding_and_spend_no_more_than_there_is(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        epsilon, sums = Fraction(10) ** int(rng.integers(-7, 12)), int(rng.choice([0, 1, 2, 9, 64, 65]))
        spent = []

        def measure(wanted, spent=spent, sums=sums):
            assert set(wanted.rungs) <= set(EDGES)
            spent.append(wanted.epsilon)
            scale, above = 1 / float(wanted.epsilon), len(wanted.rungs) - wanted.by_cell
            by_cell, pooled = wild(rng, (2, wanted.by_cell, max(sums, 1)), scale), wild(rng, (2, above), scale)
            by_cell[1, : wanted.netted] = pooled[1, : max(wanted.netted - wanted.by_cell, 0)] = 0
            return Reading(wanted, by_cell, pooled, scale)

        def count_distinct(bound, epsilon, spent=spent):
            spent.append(epsilon)
            return int(rng.choice([-(2**62), 0, 1000, 2**62]))

        is_signed, one_cell_each, is_limited, is_ranked, needs_bound, is_whole = rng.random(6) < 0.35
        guide = Guide((1, 64), bool(is_signed), one_cell_each, 1 if is_limited else None, 4 if is_ranked else 1)
        lowest, resolution = (Fraction(1), Fraction(1)) if is_whole else (Fraction(1, 100), Fraction(1, 2**30))
        counter = count_distinct if needs_bound and rng.random() < 0.5 else None
        found = guide(Task(measure, epsilon, sums, lowest, resolution, needs_bound, counter))
        assert found.bound in EDGES
        assert 1 <= found.growth < np.inf
        assert sum(spent) < epsilon if found.values is None else sum(spent) == epsilon and not needs_bound
        values = rng.normal(size=sums) if found.values is None else found.values
        assert np.isfinite(values).all()
        assert found.scales is None or np.isfinite(found.scales).all()
        if sums and hasattr(found, "draws"):
            every = [values] if isinstance(found, Restored) else []
            assert np.isfinite(found.draws(values, rng.laplace(size=(sums, 39)), rng, *every)).all()
