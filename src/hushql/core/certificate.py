"""Checks a plan from its algebra alone, so that a fault in the parser or the planner cannot leak."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Expression, calls_in, columns_of
from hushql.algebra.operators import CLIP_OPERATORS
from hushql.algebra.relations import Aggregate, Numbered, OwnerJoin, Relation, Released, Scan, Values, Window, walk
from hushql.algebra.tables import is_sanitized
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER
from hushql.core.bounding import cells
from hushql.core.mechanisms import quantile
from hushql.core.request import Request, Search
from hushql.core.units.elastic import MIN_SMOOTHING, smoothing
from hushql.core.units.methods import Units, units_of
from hushql.core.units.ownership import is_public
from hushql.errors import QueryRefused
from hushql.policy.catalog import Catalog

MAX_EPSILON = Fraction(10**11)
"""No step uses more, however much is charged. It keeps every score within 64 bits."""
MIN_EPSILON = Fraction(1, 10**7)


@dataclass(frozen=True)
class Certificate:
    """Making these releases in turn is (`epsilon`, `delta`)-differentially private."""

    requests: tuple[Request, ...]
    units: tuple[Units | None, ...]
    """For each request. None for one that reads nothing."""
    epsilon: Fraction
    delta: Fraction


def certify(requests: Sequence[Request], epsilon: Fraction, delta: Fraction, catalog: Catalog) -> Certificate:
    """Each step is private at its own epsilon and delta given the steps before it, so they add."""
    costs = [cost for request in requests for _, cost in request.costs]
    _check_shares(costs)
    _require(sum(costs) <= min(epsilon, MAX_EPSILON), "its parts cost more than the charge")
    deltas = [each for request in requests for each in request.deltas]
    _require(min(deltas, default=1) > 0 and sum(deltas) <= delta, "its parts cost more than the charge")
    units = []
    for index, request in enumerate(requests):
        _check_cells(request)
        _check_request(request, requests[:index], catalog)
        units.append(None if request.method == "zero" else _certified_units(request, catalog))
    return Certificate(tuple(requests), tuple(units), epsilon, delta)


def _check_shares(costs: Iterable[Fraction]) -> None:
    if min(costs, default=MIN_EPSILON) < MIN_EPSILON:
        raise QueryRefused(
            "epsilon is too small to be shared among this many aggregates.", "Raise it, or ask for fewer."
        )


def _certified_units(request: Request, catalog: Catalog) -> Units:
    units = units_of(request, catalog)
    _check_shares(pick.epsilon / units.most for each in request.quantiles for pick in each.picks)
    if units.elastic or units.weighted:
        fixed = all(not isinstance(total.bound, Search) and not total.margins for total in request.totals)
        _require(
            fixed and not (request.discovery or request.quantiles or request.selection),
            "its method can only add noise to sums",
        )
        _require(all(isinstance(each.source, Values) for each in request.lists), "its keys are not listed")
    _require(not units.weighted or not any(total.distinct for total in request.totals), "it counts weighted values")
    if units.elastic:
        _require(request.delta > 0 and not any(total.pool for total in request.totals), "elastic is misused")
        if smoothing_for(request) < MIN_SMOOTHING:
            raise QueryRefused("epsilon is too small for elastic over this many groups.", "Raise it, or group less.")
    return units


def listed_cells(request: Request) -> int:
    return math.prod(each.source.rows.num_rows for each in request.lists if isinstance(each.source, Values))


def smoothing_for(request: Request) -> float:
    """All of a request's values are one draw, with one beta."""
    values = listed_cells(request) * sum(len(total.parts) for total in request.totals)
    return smoothing(request.epsilon, request.delta, values)


def check_public(relation: Relation, earlier: Sequence[Request], catalog: Catalog) -> None:
    """Passes a relation that reads only public tables and earlier releases."""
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
        raise QueryRefused(
            f"the public keys make {count:,} groups, past the limit of {most_cells(request):,} cells"
            + (" for a quantile." if request.quantiles else "."),
            "Group by fewer or coarser columns, or narrow them in WHERE.",
        )


def _check_request(request: Request, earlier: Sequence[Request], catalog: Catalog) -> None:
    _check_relation(request.rows, earlier, catalog)
    for each in request.lists:
        check_public(each.source, earlier, catalog)
        _require(
            [c.type for c in each.columns] == [c.type for c in each.source.columns],
            "a key list has other types",
        )
    _check_measures(request)
    measured = request.heading[len(request.keys) :]
    _require(all(each.type in (FLOAT, INTEGER, BOOLEAN) for each in measured), "a released column has another type")
    for total in request.summed:
        least = min(total.bound.lowest, total.bound.likely) if isinstance(total.bound, Search) else total.bound
        pooled = not total.pool or len(total.pool.columns) == len(total.parts)
        _require(least > 0 and 0 < len(total.parts) <= 1024 and pooled, "a total is malformed")
        for part in total.parts.values():
            _require(part.function in ("count", "sum", "max") and part.type.numeric, "a part is not a number")
            _require(
                not total.distinct or (len(total.parts) == 1 and bool(part.argument)),
                "a distinct count is malformed",
            )
    for wanted in request.quantiles:
        ranged = -quantile.MAX_POSITION <= wanted.low <= wanted.high <= quantile.MAX_POSITION
        counted = wanted.rows in request.totals and wanted.position.type == INTEGER
        _require(ranged and counted and 0 <= wanted.fraction <= 1, "a quantile is malformed")
    _check_operators(request.reads, [])
    _require(columns_of(*request.reads) <= set(request.rows.columns), "it measures a column that its rows lack")


def _check_measures(request: Request) -> None:
    lists = len(request.lists) + bool(request.discovery)
    for total in request.totals:
        _require(total.norm == "sum", "noise on every cell needs a bound on all of them")
        _require(
            not total.delta or (isinstance(total.bound, Search) and not total.distinct), "a total cannot use delta"
        )
        two_way = lists == 2 and len(total.parts) == 1 and not total.distinct and not request.quantiles
        _require(not total.margins or two_way, "only a two-way table has margins")
    _require(
        request.method == "clip" or request.deltas == [request.delta] * bool(request.delta),
        "a delta is multiplied by the stability",
    )
    if selection := request.selection:
        score, alone = selection.score, len(request.measures) == 1 and set(selection.within) <= set(request.keys)
        plain = len(score.parts) == 1 and not (score.distinct or score.pool or score.margins or score.delta)
        bounded = score.norm == "sum" or (score.norm == "max" and not selection.within)
        one_pass = selection.threshold is None or not selection.within
        _require(
            alone and plain and bounded and one_pass and 0 < selection.count <= cells.MAX_CELLS,
            "a selection is malformed",
        )


def _check_relation(relation: Relation, earlier: Sequence[Request], catalog: Catalog) -> None:
    _require(not relation.free, "it reads a column that no input gives")
    private = not is_public(relation, catalog)
    for node in walk(relation):
        _require(not isinstance(node, Numbered), "row numbers depend on everyone's rows")
        _require(not isinstance(node, OwnerJoin), "it names its own owner")
        items = (
            list(node.items.values())
            if isinstance(node, Aggregate)
            else [node.item]
            if isinstance(node, Window)
            else []
        )
        _check_operators(node.reads, items)
        if isinstance(node, Scan):
            fields = catalog.fields[node.table]
            _require(
                all(fields[name].type == column.type for column, name in node.names.items()),
                "a scan has other types",
            )
        if isinstance(node, Values) and private:
            _require(
                all(map(is_sanitized, node.rows.columns, node.heading)),
                "it carries a value that could fail an operator",
            )
        if isinstance(node, Released):
            given = [column.type for column in earlier[node.index].heading] if 0 <= node.index < len(earlier) else None
            _require([column.type for column in node.heading] == given, "it reads a release that has not been made")


def _check_operators(expressions: Sequence[Expression], items: Sequence[Aggregation]) -> None:
    """The clip's own operators are safe from overflow only on the clip's own values."""
    used = {each.operator for expression in expressions for each in calls_in(expression)}
    _require(
        not used & CLIP_OPERATORS and all(item.function != "clip_sum" for item in items),
        "it uses the clip's operators",
    )
