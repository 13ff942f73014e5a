"""An aggregate across owners, as requests and the arithmetic that turns their results into its columns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, any_of, call, cast, clamp, present, when
from hushql.algebra.expressions import Column, Expression, columns_of, substitute
from hushql.algebra.relations import Aggregate, Join, Project, Relation, Released, Values, keep, where
from hushql.algebra.rewrite import pruned
from hushql.algebra.types import FLOAT, INTEGER, TEXT, Kind
from hushql.errors import QueryRefused
from hushql.facts import Reasoner
from hushql.planner.domains import Fetch
from hushql.planner.keys import Demand, public_keys, size
from hushql.planner.measures import Estimate, Measures, ends_as, make_total, search
from hushql.planner.quantiles import fraction_of, plan_quantile
from hushql.privacy.request import Discovery, KeyList, Quantile, Request, Total

DISCOVERY_SHARE = Fraction(3, 10)

_SELECTIONS = ("min", "max", "quantile_cont", "quantile_disc")
_VARIANCES = ("var_samp", "var_pop")
_SQUARE_UNITS = 2**20
"""A deviation as large as a typical value squares to this many units, well inside the fixed point."""
_CLEAR = math.log(10_000)
"""Noise exceeds this many scales once in 10,000 times."""


@dataclass
class Work:
    """What planning has gathered so far."""

    facts: Reasoner
    fetch: Fetch
    raw: bool
    requests: list[Request] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(
        self,
        rows: Relation,
        lists: list[KeyList],
        discovery: Discovery | None,
        totals: list[Total],
        quantiles: list[Quantile],
    ) -> Released:
        reads = [each for total in totals for part in total.parts.values() for each in part.reads]
        keys = [
            *(column for each in lists for column in each.columns),
            *(discovery.columns if discovery else ()),
        ]
        needed = columns_of(*reads, *keys, *(each.position for each in quantiles))
        request = Request(pruned(rows, needed), tuple(lists), discovery, tuple(totals), tuple(quantiles))
        self.requests.append(request)
        return Released(request.heading, len(self.requests) - 1, len(keys))


class Release:
    """`shown` has a row for each cell, and `sifted` only for those that clearly hold rows."""

    def __init__(self, node: Aggregate, demand: Demand | None, sift: bool, work: Work) -> None:
        self._node, self._work = node, work
        self._measures = measures = Measures(node.input, node.keys, work.facts)
        self._quantiles: list[Quantile] = []
        self._variances: dict[Column, tuple[Aggregation, Estimate, Expression, Estimate]] = {}
        lists = public_keys(measures.outline, node.keys, demand, work.fetch)
        hidden = tuple(key for key in node.keys if not any(key in each.columns for each in lists))
        measures.add_counts(
            {
                item.argument: column.label * (item.function == "count")
                for column, item in node.items.items()
                if self._needs_count(item)
            }
        )
        items = {column: self._estimate(column, item) for column, item in node.items.items()}
        # Without an aggregate, a row can only mean that its group exists.
        occupied = measures.presence() if lists and (sift or not items) else None
        measured: list[Total | Quantile] = [*measures.totals, *self._quantiles]
        weight = sum(cost for each in measured for _, cost in each.costs) or Fraction(1)
        weight += len(self._variances)
        discovery = Discovery(hidden, weight * DISCOVERY_SHARE / (1 - DISCOVERY_SHARE)) if hidden else None
        first = work.add(node.input, lists, discovery, measures.totals, self._quantiles)
        self.index = first.index
        relation = self._with_squares(first, items) if self._variances else first
        outputs = {**{key: key for key in node.keys}, **items}
        self.shown = Project(where(relation, self._null_keys_clear(lists)), outputs)
        self.sifted = self.shown
        if occupied:
            # A list must hold next to no false rows. A lookup is hurt as much by missing ones.
            level = math.log(20 * (1 if demand else max(1, size(lists)))) * math.sqrt(len(occupied.parts))
            least = call("greatest", call("multiply", occupied.total.noise_column, level), 0.5)
            self.sifted = Project(where(relation, [call("lt", least, occupied.value)]), outputs)
            self.shown = self.shown if items else self.sifted
        self._explain(lists, occupied is not None)

    def _needs_count(self, item: Aggregation) -> bool:
        if item.function in _SELECTIONS:
            return fraction_of(item) not in (0, 1)
        if item.distinct:
            return item.argument is not None and self._measures.counts_rows(item.argument)
        return item.function in ("count", "avg", *_VARIANCES)

    def _estimate(self, column: Column, item: Aggregation) -> Expression:
        measures, argument = self._measures, item.argument
        if item.function == "count":
            plain = argument is None or self._needs_count(item)
            count = measures.count(argument) if argument is None or plain else measures.distinct(argument, column.label)
            return cast(call("round", count.value if self._work.raw else call("greatest", count.value, 0), 0), INTEGER)
        assert argument is not None
        if item.function in _SELECTIONS and argument.type != TEXT:
            quantile, value = plan_quantile(item, column.label, measures, self._work.fetch)
            self._quantiles.append(quantile)
            return value
        if item.distinct or item.function not in ("sum", "avg", *_VARIANCES):
            raise QueryRefused(
                f"{column.label} across people would show one person's value, or has no bound on one person's effect.",
                "Use it for each person in a subquery, or GROUP BY the value and COUNT(*).",
                self._node.place,
            )
        within = measures.range(argument)
        total = measures.sum(argument, column.label if item.function == "sum" else f"the sum behind {column.label}")
        if item.function == "sum":
            low, high = (
                0.0 if end is not None and sign * end >= 0 else None
                for sign, end in ((1, within.low), (-1, within.high))
            )
            value = total.value if self._work.raw else clamp(total.value, low, high)
            return cast(call("round", value, 0) if item.type.kind is Kind.INTEGER else value, item.type)
        count = measures.count(argument)
        mean = call("divide", total.value, call("greatest", count.value, 1))
        tame = clamp(mean, *ends_as(within, FLOAT))
        if item.function in _VARIANCES:
            self._variances[column] = (item, count, tame, total)
        return when(count.surely_below(1), cast(None, FLOAT), mean if self._work.raw else tame)

    def _with_squares(self, first: Released, items: dict[Column, Expression]) -> Relation:
        """A variance takes a second release: squared deviations from the mean that the first one gave.

        Squares about zero would leave the variance as the small difference of two large noisy numbers.
        """
        node, measures, given = self._node, self._measures, dict[Column, Expression]()
        source, names = _again(first)
        squares: dict[Expression, tuple[Total, Expression]] = {}
        for column, (item, count, mean, total) in self._variances.items():
            assert item.argument is not None
            ends = measures.range(item.argument).ends
            if item.argument not in squares:
                typical = call("divide", total.total.bound_column, count.total.bound_column)
                centre, unit, proven = (
                    Column(FLOAT),
                    Column(FLOAT),
                    measures.is_proven(item.argument) and ends and ends[1] > ends[0],
                )
                scale = cast(float(ends[1] - ends[0]), FLOAT) if proven and ends else typical
                given |= {centre: substitute(mean, names), unit: substitute(scale, names)}
                deviation = call("divide", call("subtract", measures.clamped(item.argument), centre), unit)
                part = Aggregation("sum", call("multiply", call("multiply", deviation, deviation), _SQUARE_UNITS))
                bound = Fraction(_SQUARE_UNITS) if proven else search(Fraction(1, 16), Fraction(_SQUARE_UNITS, 4))
                made = make_total(f"the squares behind {column.label}", [part], bound)
                squares[item.argument] = (
                    made,
                    call(
                        "multiply",
                        next(iter(made.parts)),
                        call("divide", call("multiply", scale, scale), _SQUARE_UNITS),
                    ),
                )
            lost = int(item.function == "var_samp")
            most = ends and call(
                "multiply",
                call("greatest", count.value, 1 + lost),
                float(min((ends[1] - ends[0]) ** 2 / 4, Fraction(10**300))),
            )
            spread = call("greatest", squares[item.argument][1], 0)
            value = call(
                "divide",
                call("least", spread, most) if most else spread,
                call("greatest", call("subtract", count.value, lost), 1),
            )
            items[column] = when(count.surely_below(1 + lost), cast(None, FLOAT), value)
        keys = {names[key]: names[key] for key in node.keys}
        rows = Join(node.input, Project(source, keys | given), "inner", _matching(node.keys, names))
        listed, spelled = _again(first)
        lists = [KeyList(node.keys, keep(listed, [spelled[key] for key in node.keys]))] if node.keys else []
        second = self._work.add(rows, lists, None, [total for total, _ in squares.values()], [])
        names = {key: key.twin() for key in node.keys}
        second = Released(tuple(names.get(column, column) for column in second.heading), second.index, second.key_count)
        return Join(first, second, "inner", _matching(node.keys, names))

    def _null_keys_clear(self, lists: list[KeyList]) -> list[Expression]:
        """Most columns that could be NULL never are, so a NULL key is shown only if its cell is clearly not empty."""
        nullable = [
            column
            for each in lists
            if isinstance(each.source, Values)
            for column, array in zip(each.columns, each.source.rows.columns, strict=True)
            if array.null_count
        ]
        clear = [
            call(
                "lt",
                call("multiply", total.noise_column, _CLEAR + math.log(len(total.parts))),
                call("abs", part),
            )
            for total in self._measures.totals
            for part in total.parts
        ]
        return [any_of([all_of(map(present, nullable)), *clear])] if nullable else []

    def _explain(self, lists: list[KeyList], sifted: bool) -> None:
        outline, notes = self._measures.outline, self._work.notes
        listed = columns_of(*(outline.inlined(column) for each in lists for column in each.columns))
        fields = [each for column, each in outline.fields.items() if column in listed]
        if names := [each.name for each in fields if each.values is not None or each.range.ends]:
            notes.append(f"Rows whose {' or '.join(names)} is outside the policy's values or range may be in no group.")
        summed = columns_of(
            *(
                outline.inlined(item.argument)
                for item in self._node.items.values()
                if item.argument and item.function != "count"
            )
        )
        if names := [
            each.name
            for column, each in outline.fields.items()
            if column in summed and (each.range.low, each.range.high) != (None, None)
        ]:
            notes.append(
                f"Aggregated values are clamped to what the policy's min and max for {', '.join(names)} allow."
            )
        if sifted:
            notes.append("Groups too small to tell from noise are treated as absent.")


def _again(released: Released) -> tuple[Released, dict[Column, Column]]:
    names = {column: column.twin() for column in released.heading}
    return Released(tuple(names.values()), released.index, released.key_count), names


def _matching(keys: tuple[Column, ...], names: Mapping[Column, Column]) -> Expression:
    return all_of(call("same", key, names[key]) for key in keys)
