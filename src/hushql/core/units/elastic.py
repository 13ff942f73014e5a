"""Elastic sensitivity (Johnson, Near and Song): stability from the data's own frequencies, smoothed.

Let S(k) be the stability when each frequency is raised by what k + 1 more units could add. It bounds the local
sensitivity of every database within k units of this one, and a neighbour's S(k) is at most this one's S(k + 1).
So the greatest e^(-beta k) S(k) bounds the local sensitivity, and moves by a factor of at most e^beta.

The noise is discrete Laplace at twice that over epsilon, on d values. Shifting them costs epsilon / 2. Changing
the scale b costs at most d beta one way, and (e^beta - 1) X the other, where X is the sum of |noise| / b. Each
term of X has E[e^(term / 2)] <= 2, so X exceeds 2(d + ln(2 / delta)) with chance below delta. `smoothing` makes
the cost at that point epsilon / 2. The scale is private: nothing that is released may depend on it but the noise.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, literal, present
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Capped, Project, Relation, Union, where
from hushql.algebra.types import INTEGER
from hushql.core.request import Cost
from hushql.core.units.caps import enforced
from hushql.core.units.stability import Bound, Population, Stability
from hushql.policy.catalog import Catalog

Question = tuple[Capped, Column, bool]
"""Asks for the greatest frequency of this column in these rows, with or without NULL as a value."""

MIN_SMOOTHING = 1e-9
_MARGIN = 0.999
"""Leaves a thousandth of beta, so at least 1e-12, for the rounding of floats."""
_CEILING = 2.0**100
"""Noisy values saturate at 2^62, so no release has a greater sensitivity."""


def smoothing(cost: Cost, values: int) -> float:
    """The beta for releasing that many values. Flex's own, epsilon / (2 ln(2 / delta)), is sound only for one."""
    return math.log1p(cost.epsilon / (4 * (values + math.log(2) + cost.log_inverse_delta))) * _MARGIN


@dataclass(frozen=True)
class ElasticSensitivity:
    rows: Relation
    catalog: Catalog

    @cached_property
    def questions(self) -> list[Question]:
        """The frequencies that must be measured. Which they are depends on the query alone."""
        asked: dict[Question, float] = {}
        Stability(self.catalog, lambda *question: asked.setdefault(question, 1.0)).of(self.rows)
        return list(asked)

    def statement(self) -> Relation:
        """The statement that gives each question's position and its answer."""
        branches = []
        for position, (rows, column, nulls) in enumerate(self.questions):
            count, most = Column(INTEGER), Column(INTEGER)
            counted = where(enforced(rows, self.catalog), [] if nulls else [present(column)])
            greatest = Aggregate(
                Aggregate(counted, (column,), {count: Aggregation("count")}), (), {most: Aggregation("max", count)}
            )
            answer = {Column(INTEGER): literal(position), Column(INTEGER): call("coalesce", most, 0)}
            branches.append(Project(greatest, answer))
        return Union((Column(INTEGER), Column(INTEGER)), tuple(branches))

    def at(self, distance: Bound, frequencies: Mapping[Question, int]) -> dict[Population, Bound]:
        """S(distance) for each kind of unit."""

        def raised(rows: Capped, column: Column, nulls: bool) -> Bound:
            return frequencies[rows, column, nulls] + rows.limit * (distance + 1.0)

        return Stability(self.catalog, raised).of(self.rows)

    def smoothed(self, frequencies: Mapping[Question, int], beta: float) -> float:
        """The greatest e^(-beta k) S(k) over all whole k.

        S rises with k, so a stretch of distances does no better than its first discount times its last S.
        Stretches that could beat the best so far are halved until each is one distance.
        """

        def discounted(first: Bound, last: Bound) -> Bound:
            greatest = reduce(np.maximum, self.at(last, frequencies).values())
            return np.exp(-beta * first) * np.clip(greatest, 1, _CEILING)

        width = 2.0 ** math.ceil(math.log2(1 + math.log(_CEILING) / beta))
        firsts, best = np.zeros(1), 1.0
        while len(firsts):
            best = max(best, float(discounted(firsts, firsts).max()))
            firsts = firsts[discounted(firsts, firsts + width - 1) > best] if width > 1 else firsts[:0]
            width /= 2
            firsts = np.concatenate([firsts, firsts + width])
        return best
