"""Gives each method its meaning: who owns the rows of a release, and how many owners one unit is worth.

Every mechanism is private for one owner. Where rows mix units, each row is made its own owner, and one unit
adds or removes at most `stability` rows. Running the mechanism at epsilon / stability is then private at
epsilon, one row at a time.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Join, Numbered, Relation, walk
from hushql.algebra.types import INTEGER
from hushql.core.request import Method, Request
from hushql.core.units.caps import enforced
from hushql.core.units.elastic import ElasticSensitivity
from hushql.core.units.ownership import with_owner
from hushql.core.units.stability import MAX_JOINS, Population, Stability, populations
from hushql.core.units.weights import Weighted, weighted
from hushql.errors import PastLimit, QueryRefused
from hushql.policy.catalog import Catalog

MAX_STABILITY = 2**40
"""Below this, floats multiply whole numbers exactly."""


@dataclass(frozen=True)
class Units:
    """The rows of a release, with the column that names the owner of each."""

    rows: Relation
    owner: Column
    stability: dict[Population, float]
    """How many owners one unit of each kind can change. Under `elastic` that is private, and this is empty."""
    weighted: Weighted | None = None
    elastic: ElasticSensitivity | None = None

    @property
    def most(self) -> Fraction:
        return Fraction(max([1, *self.stability.values()]))


def check_joins(rows: Relation) -> None:
    if sum(isinstance(node, Join) for node in walk(rows)) > MAX_JOINS:
        raise PastLimit(
            f"a query that mixes units is past the limit of {MAX_JOINS} joins and subqueries.", "Split it into several."
        )


def units_of(request: Request, catalog: Catalog) -> Units:
    if request.method is Method.CLIP:
        return Units(*with_owner(request.rows, catalog), dict.fromkeys(populations(request.rows, catalog), 1.0))
    check_joins(request.rows)
    owner = Column(INTEGER)
    rows = Numbered(enforced(request.rows, catalog), owner)
    if request.method is Method.WEIGHTED:
        weights = weighted(request.rows, catalog)
        return Units(rows, owner, _checked(weights.stability), weighted=weights)
    if request.method is Method.ELASTIC:
        elastic = ElasticSensitivity(request.rows, catalog)
        _checked(elastic.at(0, dict.fromkeys(elastic.questions, 0)))
        return Units(rows, owner, {}, elastic=elastic)
    return Units(rows, owner, _checked(Stability(catalog).of(request.rows)))


def _checked(stability: dict[Population, float]) -> dict[Population, float]:
    most = max(stability.values(), default=0)
    if most == math.inf:
        raise QueryRefused("one unit could change any number of rows here.")
    if most > MAX_STABILITY:
        raise PastLimit(
            f"one unit could change {most:.2g} rows here, which is past the limit of 2^40.",
            "Join fewer tables, or lower max_frequency in the policy.",
        )
    return {unit: float(bound) for unit, bound in stability.items()}
