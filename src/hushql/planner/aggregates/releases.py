"""An aggregate across owners, as a request and the arithmetic that turns its result into the aggregate's columns."""

import math
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, any_of, call, cast, clamp, present, when
from hushql.algebra.expressions import Column, Expression, columns_of
from hushql.algebra.ranges import Range
from hushql.algebra.relations import Aggregate, Join, Project, Values, where
from hushql.algebra.types import FLOAT, INTEGER, TEXT, Kind
from hushql.core.request import Discovery, KeyList, NoisySums, Quantile, Search
from hushql.display.notes import NoteKind
from hushql.errors import QueryRefused
from hushql.planner.aggregates.followups import FollowUps
from hushql.planner.aggregates.means import centred_mean, is_centred, is_far_from_zero
from hushql.planner.aggregates.measures import Measures, ends_as
from hushql.planner.aggregates.modes import with_mode
from hushql.planner.aggregates.parts import as_counted
from hushql.planner.aggregates.quantiles import Quantiles, fraction_of
from hushql.planner.aggregates.residuals import Residuals
from hushql.planner.aggregates.tables import Shape, equipped
from hushql.planner.aggregates.variances import VARIANCES, Centre, Variances
from hushql.planner.keys.discovered import discovery_for, with_key_count, with_popular
from hushql.planner.keys.emptiness import BEYOND_CHANCE, Doubtful, graded
from hushql.planner.keys.lists import Demand, narrowed, public_keys, size
from hushql.planner.keys.related import RelatedKeys
from hushql.planner.requested import requested_in
from hushql.planner.rewrites.cutoffs import Cutoff
from hushql.planner.work import Work

_SELECTIONS = ("min", "max", "quantile_cont", "quantile_disc")
_TELLS_EMPTY, _TRACE = 10**8, 1e-4
"""Only at such an epsilon can a sum of no values, which is NULL, be told from a small one."""
_FINER_THAN_FIXED_POINT = 10**6
"""From about this epsilon, the noise on a sum of small values can be less than their rounding."""
_FAR_FROM_ZERO = (
    "A variance or standard deviation whose interval reaches 0 may be far too high. If the values are far from zero, "
    "subtract a typical one first, or declare min and max."
)
_CLEAR = math.log(10_000)
"""Noise exceeds this many scales once in 10,000 times."""


@dataclass(frozen=True)
class Chosen:
    """The keys that a selection will give, and at most how many."""

    keys: KeyList
    count: int


class Release:
    """Plans one aggregate across people. `shown` has all its cells, and `sifted` those that clearly hold rows.

    `graded` has the cells that may hold rows, with how doubtful each is. It is None unless the use needs it and some
    cells could be empty. `compared` is whether a window sets the cells against each other.
    """

    def __init__(
        self,
        node: Aggregate,
        demand: Demand | None,
        sift: bool,
        work: Work,
        chosen: Chosen | None = None,
        doubtful: Doubtful = Doubtful.SHOWN,
        compared: bool = False,
        cutoff: Cutoff | None = None,
    ) -> None:
        self._node, self._work = node, work
        # Elastic's noise is of a private size, so nothing can be held against it.
        grades = (
            bool(doubtful or sift) and bool(node.keys) and work.strategy.reads_rows and not work.strategy.hides_noise
        )
        self._needs_nulls = (sift or grades) and work.epsilon >= _TELLS_EMPTY
        by_row = work.by_row(node.input)
        self._measures = measures = Measures(node.input, node.keys, work.facts, by_row)
        refines = work.has_ample_epsilon and not by_row
        self._quantiles, self._variances = Quantiles(measures, work, refines), Variances(measures, refines)
        self._sums_finely = refines and work.epsilon >= _FINER_THAN_FIXED_POINT
        self._modes: dict[Column, Expression] = {}
        related = RelatedKeys(node.input, node.keys, work.facts, work.fetch)
        lists = (
            [chosen.keys] if chosen else related.listed(public_keys(measures.outline, node.keys, demand, work.fetch))
        )
        # The most popular groups tend to share their people.
        measures.most_cells = chosen.count if chosen else measures.most_cells
        # A pilot reads all the rows again, which does not pay for a few chosen groups or where noise is negligible.
        self._residuals = self._share_totals(not (by_row or chosen or demand or work.has_ample_epsilon), sift)
        items = {column: self._estimate(column.label, item) for column, item in node.items.items()}
        # Without an aggregate, a row can only mean that its group exists.
        occupied = measures.presence() if lists and (sift or not items) else None
        if occupied and work.strategy.hides_noise:
            raise QueryRefused(
                "elastic cannot tell which groups exist, since the size of its noise is private.",
                'Select COUNT(*) for every group, or use the mechanism "cap".',
                node.place,
            )
        occupancy = (occupied or measures.occupancy()) if grades and lists and items else None
        nullable = _nullable(lists)
        if nullable and not (occupied or occupancy or measures.counts_all):
            measures.witness(when(call("not", all_of(map(present, nullable))), True))
        rows = narrowed(node.input, lists) if demand else node.input
        discovery = self._discovery(lists)
        plain = not (self._quantiles.first or self._variances)
        shape = Shape(size(lists), len(lists) + bool(discovery), plain and not (sift or compared), related.span(lists))
        totals = [equipped(total, shape, measures, work) if plain else total for total in measures.totals]
        pilot = self._residuals.pilot(rows)
        # At an ample epsilon, plain discovery finds every key, and a count from it could pass the limit on weights.
        if discovery and not (lists or work.has_ample_epsilon):
            discovery, totals = with_key_count(discovery, totals, self._quantiles.first, measures)
            if cutoff and not self._quantiles.first:
                discovery = with_popular(discovery, node, cutoff, measures, work)
        first = work.request(Join(rows, pilot) if pilot else rows, lists, totals, self._quantiles.first, discovery)
        later = FollowUps(first, rows, work)
        later.cells = Join(first, pilot) if pilot else first
        self._variances.request(later)
        self._quantiles.request(later)
        relation = where(later.cells, related.conditions(lists))
        for column, argument in self._modes.items():
            relation = with_mode(relation, first, node, argument, column, work)
        measured = [total for each in requested_in(later.cells) for total in each.request.totals]
        items = {
            column: value if node.items[column].function in _SELECTIONS else _unless_too_few(value, measured)
            for column, value in items.items()
        }
        outputs = {**{key: key for key in node.keys}, **items}
        self.request = first.request
        cells = where(relation, self._null_keys_clear(nullable))
        self.shown = self.sifted = Project(cells, outputs)
        self.graded = occupancy and graded(cells, first, totals, occupancy.total).computing(outputs)
        if occupied:
            # A list must hold next to no false rows. A lookup is hurt as much by missing ones.
            level = math.log(20 * (1 if demand else max(1, size(lists)))) * math.sqrt(len(occupied.parts))
            least = call("greatest", call("multiply", occupied.total.noise_column, level), 0.5)
            self.sifted = Project(where(relation, [call("lt", least, occupied.value)]), outputs)
            self.shown = self.shown if items else self.sifted
            work.note(NoteKind.LEFT_OUT, "Groups too small to tell from noise are treated as absent.")
        self._note_declarations(lists)
        # Rounding matters where a quantile is compared with rows, or with another quantile.
        for label in self._quantiles.rounded if sift or len(self._quantiles.rounded) > 1 else ():
            work.note(NoteKind.APPROXIMATE, f"{label} has six significant figures, so it may equal no row's value.")

    def _share_totals(self, may_pilot: bool, sift: bool) -> Residuals:
        """Tells the measures of all the counts and sums at once, so that they can be parts of few totals."""
        items, measures = self._node.items, self._measures
        adding = {column: item for column, item in items.items() if item.function in ("sum", "avg", *VARIANCES)}
        summed = {column: item.reads[0] for column, item in adding.items() if not self._is_centred(item)}
        counted = [(column, item.argument) for column, item in items.items() if self._needs_count(item)]
        counted += [(column, rows) for column, value in summed.items() if (rows := as_counted(value))]
        named = len(counted) == 1 and items[counted[0][0]].function in ("count", "sum")
        residuals = Residuals(items, summed if may_pilot else {}, measures, self._work)
        # A count that tells which groups exist keeps its share.
        weight = max(
            residuals.count_weight([column for column, _ in counted]), Fraction(sift and bool(self._node.keys))
        )
        purpose = counted[0][0].label if named else None
        measures.add_counts([rows for _, rows in counted], purpose, self._work.raw, weight)
        measures.expect_sums(map(residuals.measured, summed.values()))
        return residuals

    def _discovery(self, lists: list[KeyList]) -> Discovery | None:
        measured: list[NoisySums | Quantile] = [*self._measures.totals, *self._quantiles.first]
        weight = sum(cost for each in measured for _, cost in each.shares) + len(self._variances) + len(self._modes)
        return discovery_for(self._node.keys, lists, Fraction(weight))

    def _needs_count(self, item: Aggregation) -> bool:
        if item.function in _SELECTIONS:
            return self._measures.facts.single and fraction_of(item) not in (0, 1)
        if item.distinct:
            return item.argument is not None and self._measures.counts_rows(item.argument)
        return item.function in ("count", "avg", *VARIANCES) and not self._is_centred(item)

    def _is_centred(self, item: Aggregation) -> bool:
        """Whether its mean is measured within a known range. Near zero, a sum that is needed anyway will do."""
        if item.function in ("avg", *VARIANCES) and is_far_from_zero(item.reads[0], self._measures):
            return item.function == "avg" or not self._work.strategy.mixes
        others = (each for each in self._node.items.values() if each.function in ("sum", *VARIANCES))
        shared = any(columns_of(*each.reads) == columns_of(*item.reads) for each in others)
        return item.function == "avg" and not shared and is_centred(item.reads[0], self._measures)

    def _estimate(self, label: str, item: Aggregation) -> Expression:
        measures, argument, raw = self._measures, item.argument, self._work.raw
        if item.function == "count":
            plain = argument is None or self._needs_count(item)
            count = measures.count(argument) if argument is None or plain else measures.distinct(argument, label)
            return cast(call("round", count.value if raw else call("greatest", count.value, 0), 0), INTEGER)
        assert argument is not None
        if item.function in _SELECTIONS and argument.type != TEXT:
            return self._quantiles.estimate(item, label)
        if item.function == "mode":
            mode = Column(argument.type, label)
            self._modes[mode] = argument
            people = measures.witness(argument, backs_choice=True)
            return when(
                all_of([call("lt", people.value, _TRACE), call("lt", people.total.noise_column, _TRACE)]),
                cast(None, mode.type),
                mode,
            )
        if item.distinct or item.function not in ("sum", "avg", *VARIANCES):
            raise QueryRefused(
                f"{label} across people would show one person's value, or has no bound on one person's effect.",
                "Use it for each person in a subquery, or GROUP BY the value and COUNT(*).",
                self._node.place,
            )
        return self._sum(label, item) if item.function == "sum" else self._mean_or_variance(label, item)

    def _sum(self, label: str, item: Aggregation) -> Expression:
        measures, (argument,) = self._measures, item.reads
        total, within = self._residuals.sum(argument, label, self._sums_finely), measures.range(argument)
        low = 0.0 if within.low is not None and within.low >= 0 else None
        high = 0.0 if within.high is not None and within.high <= 0 else None
        value = total.value if self._work.raw else clamp(total.value, low, high)
        if self._needs_nulls:
            people = measures.witness(argument)
            signs = [_is_not_zero(people.value, people.total.noise_column), _is_not_zero(total.value, total.noise)]
            value = when(any_of(signs), value)
        return cast(call("round", value, 0) if item.type.kind is Kind.INTEGER else value, item.type)

    def _mean_or_variance(self, label: str, item: Aggregation) -> Expression:
        measures, (argument,) = self._measures, item.reads
        within = measures.range(argument)
        if within.ends and self._is_centred(item):
            mean, count = centred_mean(argument, label, measures)
            size = cast(float(within.ends[1] - within.ends[0]), FLOAT)
        else:
            finely = self._sums_finely and item.function == "avg"
            total, count = self._residuals.sum(argument, f"the sum behind {label}", finely), measures.count(argument)
            mean = call("divide", total.value, call("greatest", count.value, 1))
            size = call("divide", total.bound, count.total.bound_column)
        in_range = clamp(mean, *ends_as(within, FLOAT))
        if item.function in VARIANCES:
            if not (within.ends or self._work.has_ample_epsilon):
                self._work.note(NoteKind.APPROXIMATE, _FAR_FROM_ZERO)
            return self._variances.estimate(item, label, count, Centre(in_range, size))
        return when(count.surely_below(1), cast(None, FLOAT), mean if self._work.raw else in_range)

    def _null_keys_clear(self, nullable: list[Column]) -> list[Expression]:
        """Conditions that hide a NULL key unless its cell is clearly not empty. Most columns never hold a NULL."""
        clear = [
            call("lt", call("multiply", total.noise_column, _CLEAR + math.log(len(total.parts))), call("abs", part))
            for total in self._measures.totals
            for part in total.parts
        ]
        return [any_of([all_of(map(present, nullable)), *clear])] if nullable else []

    def _note_declarations(self, lists: list[KeyList]) -> None:
        outline, note = self._measures.outline, self._work.note
        keys = columns_of(*(outline.inlined(column) for each in lists for column in each.columns))
        arguments = (item.argument for item in self._node.items.values() if item.function != "count")
        aggregated = columns_of(*(outline.inlined(argument) for argument in arguments if argument))
        fields = outline.fields.items()
        if names := [each.name for column, each in fields if column in keys and (each.values or each.range.ends)]:
            note(
                NoteKind.LEFT_OUT,
                f"Rows whose {' or '.join(names)} is outside the policy's values or range are left out.",
            )
        if names := [column.label for column in outline.counts if column in keys | aggregated]:
            note(NoteKind.BOUND, f"The policy's unique and max_frequency are taken to limit {' and '.join(names)}.")
        if names := [each.name for column, each in fields if column in aggregated and each.range != Range()]:
            note(NoteKind.BOUND, f"Values are clamped to what the policy's min and max for {', '.join(names)} allow.")


def _unless_too_few(value: Expression, totals: list[NoisySums]) -> Expression:
    """The value, or NULL if a total that it reads found too few people to tell what they add."""
    reads = (each for each in totals if isinstance(each.bound, Search) and columns_of(value) & each.parts.keys())
    lacking = list(dict.fromkeys(each.too_few_column for each in reads))
    return when(call("not", any_of(lacking)), value) if lacking else value


def _is_not_zero(value: Expression, noise: Expression) -> Expression:
    return call("lt", call("multiply", noise, BEYOND_CHANCE), call("abs", value))


def _nullable(lists: list[KeyList]) -> list[Column]:
    return [
        column
        for each in lists
        if isinstance(each.source, Values)
        for column, array in zip(each.columns, each.source.rows.columns, strict=True)
        if array.null_count
    ]
