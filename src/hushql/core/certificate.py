"""Checks a plan from its algebra alone, so that a fault in the parser or the planner cannot leak."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column, Expression, calls_in, columns_of
from hushql.algebra.operators import CLIP_OPERATORS
from hushql.algebra.relations import Aggregate, Numbered, OwnerJoin, Relation, Released, Scan, Values, Window, walk
from hushql.algebra.tables import is_sanitized
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER, Type
from hushql.core.bounding import cells
from hushql.core.mechanisms import quantile
from hushql.core.request import (
    MAX_PICKS,
    Bounded,
    CellsAbove,
    Cost,
    DistinctCount,
    KeyCount,
    Method,
    NoisySums,
    Request,
    Search,
    TopCells,
    Total,
)
from hushql.core.units.elastic import MIN_SMOOTHING, smoothing
from hushql.core.units.methods import Units, units_of
from hushql.core.units.ownership import is_public
from hushql.errors import PastLimit, QueryRefused
from hushql.policy.catalog import Catalog

MAX_EPSILON = Fraction(10**11)
"""The most that a query spends, however much it is charged. This keeps every score within 64 bits."""
MIN_EPSILON = Fraction(1, 10**7)


@dataclass(frozen=True)
class Certificate:
    """States that some requests are well formed, and together claim no more than `cost`."""

    units: tuple[Units | None, ...]
    """Who owns each request's rows, or None for a request that reads nothing."""
    cost: Cost


def certify(requests: Sequence[Request], charge: Cost, catalog: Catalog) -> Certificate:
    """Refuses requests that are malformed, cannot be bounded, or together claim more than the charge."""
    _check_shares(share for request in requests for _, share in request.shares)
    claimed = sum((request.cost for request in requests), Cost())
    is_within = charge.covers(claimed) and claimed.epsilon <= MAX_EPSILON
    _require(is_within and all(min(each.deltas) >= 0 for each in requests), "its parts cost more than the charge")
    units = []
    for index, request in enumerate(requests):
        _check_cells(request)
        _check_request(request, requests[:index], catalog)
        units.append(None if request.method is Method.ZERO else _certified_units(request, catalog))
    return Certificate(tuple(units), charge)


def _check_shares(costs: Iterable[Fraction]) -> None:
    if min(costs, default=MIN_EPSILON) < MIN_EPSILON:
        raise QueryRefused(
            "epsilon is too small to be shared among this many aggregates.", "Raise it, or ask for fewer."
        )


def _certified_units(request: Request, catalog: Catalog) -> Units:
    units = units_of(request, catalog)
    _check_shares(pick.epsilon / units.most for each in request.quantiles for pick in each.picks)
    if units.elastic or units.weighted:
        fixed = not any(isinstance(each.bound, Search) or _has_margins(each) for each in request.totals)
        only_sums = not (request.discovery or request.quantiles or request.selection)
        _require(fixed and only_sums, "its method can only add noise to sums")
        _require(all(isinstance(each.source, Values) for each in request.lists), "its keys are not listed")
    is_distinct = any(isinstance(each, DistinctCount) for each in request.totals)
    _require(not (units.weighted and is_distinct), "it counts weighted values")
    if units.elastic:
        _require(request.delta > 0 and not any(total.pool for total in request.totals), "elastic is misused")
        if smoothing_for(request) < MIN_SMOOTHING:
            raise QueryRefused("epsilon is too small for elastic over this many groups.", "Raise it, or group less.")
    return units


def listed_cells(request: Request) -> int:
    return math.prod(each.source.rows.num_rows for each in request.lists if isinstance(each.source, Values))


def smoothing_for(request: Request) -> float:
    """The smoothing parameter beta of elastic sensitivity, which depends on how many values are released."""
    values = listed_cells(request) * sum(len(total.parts) for total in request.totals)
    return smoothing(request.cost, values)


def check_public(relation: Relation, earlier: Sequence[Request], catalog: Catalog) -> None:
    """Refuses a relation that reads anything but public tables and earlier releases."""
    _check_relation(relation, earlier, catalog)
    _require(is_public(relation, catalog), "it would show private rows")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise QueryRefused(f"the plan could not be certified: {fault}.", "This is a fault in hushql; please report it.")


def most_cells(request: Request) -> int:
    return quantile.MAX_CELLS if request.quantiles else cells.MAX_CELLS


def _check_cells(request: Request) -> None:
    count = listed_cells(request)
    if count > most_cells(request):
        raise PastLimit(
            f"the public keys make {count:,} groups, past the limit of {most_cells(request):,} cells"
            + (" for a quantile." if request.quantiles else "."),
            "Group by fewer or coarser columns, or narrow them in WHERE.",
        )


def _check_request(request: Request, earlier: Sequence[Request], catalog: Catalog) -> None:
    _check_relation(request.rows, earlier, catalog)
    for each in request.lists:
        check_public(each.source, earlier, catalog)
        _require(_types(each.columns) == _types(each.source.columns), "a key list has other types")
    measured = request.heading[len(request.keys) :]
    _require(all(each.type in (FLOAT, INTEGER, BOOLEAN) for each in measured), "a released column has another type")
    _require(
        request.method is Method.CLIP or request.cost.delta == request.delta, "a delta is multiplied by the stability"
    )
    _check_discovery(request)
    for measurement in request.summed:
        _check_sums(measurement, request)
    for wanted in request.quantiles:
        ranged = -quantile.MAX_POSITION <= wanted.low <= wanted.high <= quantile.MAX_POSITION
        counted = wanted.rows in request.totals and wanted.rows in request.summed and wanted.position.type == INTEGER
        _require(ranged and counted and 0 <= wanted.fraction <= 1, "a quantile is malformed")
    _check_operators(request.reads, [])
    _require(columns_of(*request.reads) <= set(request.rows.columns), "it measures a column that its rows lack")


def _check_discovery(request: Request) -> None:
    found = request.discovery
    for count in (each for each in request.totals if isinstance(each, KeyCount)):
        is_plain = found is not None and found.popular is None and not request.lists
        _require(is_plain and len(count.parts) == 1, "a count of keys is malformed")
    if found and (wanted := found.popular):
        _require(0 < wanted.most <= MAX_PICKS and 0 <= wanted.borrowed < 1, "popular keys are malformed")
        _require(not (request.quantiles or request.selection), "only totals can lend epsilon to popular keys")


def _types(columns: Iterable[Column]) -> list[Type]:
    return [column.type for column in columns]


def _has_margins(sums: Bounded) -> bool:
    return isinstance(sums, Total) and sums.margins is not None


def _check_sums(sums: Bounded, request: Request) -> None:
    parts, bound = list(sums.parts.values()), sums.bound
    least = bound.lowest if isinstance(bound, Search) else bound
    pooled = not (isinstance(sums, NoisySums) and sums.pool) or len(sums.pool.columns) == len(parts)
    _require(least > 0 and 0 < len(parts) <= 1024 and pooled, "a total is malformed")
    _require(all(p.function in ("count", "sum", "max") and p.type.numeric for p in parts), "a part is not a number")
    match sums:
        case Total():
            has_delta = sums.gaussian is None or (isinstance(bound, Search) and sums.gaussian.delta > 0)
            _require(has_delta, "a total cannot use delta")
            two_way = len(request.lists) + bool(request.discovery) == 2 and len(parts) == 1 and not request.quantiles
            _require(two_way or not sums.margins, "only a two-way table has margins")
        case DistinctCount():
            _require(len(parts) == 1 and bool(parts[0].argument), "a distinct count is malformed")
        case TopCells() | CellsAbove():
            grouped = not isinstance(sums, TopCells) or set(sums.within) <= set(request.keys)
            alone = request.measurements == (sums,) and sums is request.selection and len(parts) == 1
            _require(alone and grouped and 0 < sums.count <= cells.MAX_CELLS, "a selection is malformed")
        case _:
            _require(False, "a measurement is of an unknown kind")


def _check_relation(relation: Relation, earlier: Sequence[Request], catalog: Catalog) -> None:
    _require(not relation.free, "it reads a column that no input gives")
    private = not is_public(relation, catalog)
    for node in walk(relation):
        _require(not isinstance(node, Numbered), "row numbers depend on everyone's rows")
        _require(not isinstance(node, OwnerJoin), "it names its own owner")
        aggregations = list(node.items.values()) if isinstance(node, Aggregate) else []
        _check_operators(node.reads, [node.item] if isinstance(node, Window) else aggregations)
        if isinstance(node, Scan):
            fields = catalog.fields[node.table]
            _require(
                all(fields[name].type == column.type for column, name in node.names.items()), "a scan has other types"
            )
        if isinstance(node, Values) and private:
            _require(
                all(map(is_sanitized, node.rows.columns, node.heading)),
                "it carries a value that could fail an operator",
            )
        if isinstance(node, Released):
            given = _types(earlier[node.index].heading) if 0 <= node.index < len(earlier) else None
            _require(_types(node.heading) == given, "it reads a release that has not been made")


def _check_operators(expressions: Sequence[Expression], items: Sequence[Aggregation]) -> None:
    """Refuses the operators that are kept for clipping, since they could overflow on other values."""
    used = {each.operator for expression in expressions for each in calls_in(expression)}
    _require(
        not used & CLIP_OPERATORS and all(item.function != "clip_sum" for item in items), "it uses the clip's operators"
    )
