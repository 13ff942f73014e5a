"""An aggregate across owners, as a request and the arithmetic that turns its result into the aggregate's columns."""

import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction

from hushql.algebra.aggregates import PAIRED, Aggregation
from hushql.algebra.build import all_of, any_of, call, cast, clamp, present, when
from hushql.algebra.expressions import TRUE, Column, Expression, columns_of
from hushql.algebra.ranges import Range
from hushql.algebra.relations import Aggregate, Join, Project, Relation, where
from hushql.algebra.types import FLOAT, INTEGER, TEXT, Kind
from hushql.core.certificate import most_cells
from hushql.core.request import Discovery, KeyList, NoisySums, Quantile, Request, Search
from hushql.display.notes import NoteKind
from hushql.errors import QueryRefused
from hushql.planner.aggregates.covariances import Covariances
from hushql.planner.aggregates.cuts import Cut, picked
from hushql.planner.aggregates.deviations import Centre
from hushql.planner.aggregates.followups import FollowUps
from hushql.planner.aggregates.groups import Groups, Needs
from hushql.planner.aggregates.means import centred_mean, is_centred, is_far_from_zero
from hushql.planner.aggregates.measures import Measures, ends_as, without_float_cast
from hushql.planner.aggregates.modes import with_mode
from hushql.planner.aggregates.parts import as_counted
from hushql.planner.aggregates.quantiles import Quantiles, fraction_of
from hushql.planner.aggregates.residuals import Residuals
from hushql.planner.aggregates.sums import Sum
from hushql.planner.aggregates.tables import Shape, equipped
from hushql.planner.aggregates.variances import VARIANCES, Variances
from hushql.planner.breakdowns import Breakdown, Quantity
from hushql.planner.keys.discovered import discovery_for, with_key_count, with_popular
from hushql.planner.keys.emptiness import BEYOND_CHANCE, NULL_IS_CLEAR, graded
from hushql.planner.keys.lists import NOISELESS_EPSILON, Demand, narrowed, nullable, public_keys, size, sparing_at
from hushql.planner.keys.related import RelatedKeys
from hushql.planner.keys.shared import Placed
from hushql.planner.requested import Requested, added_up, requested_in
from hushql.planner.rewrites.cutoffs import Cutoff
from hushql.planner.work import Work

_SELECTIONS = ("min", "max", "quantile_cont", "quantile_disc")
_TRACE = 1e-4
"""A count under this, with noise under this too, is of nobody."""
_FINER_THAN_FIXED_POINT = 10**6
"""From about this epsilon, the noise on a sum of small values can be less than their rounding."""
_FAR_FROM_ZERO = (
    "A variance or standard deviation whose interval reaches 0 may be far too high. If the values are far from zero, "
    "subtract a typical one first, or declare min and max."
)


@dataclass(frozen=True)
class Chosen:
    """The keys that a selection will give, and at most how many."""

    keys: KeyList
    count: int


@dataclass(frozen=True)
class Shared:
    """The terms of a release that is one of several over the same rows."""

    placed: Placed
    summed: Collection[Expression] = ()
    """The arguments whose sums must add up with those of other releases, and so cannot be residuals."""
    weight: Fraction = Fraction(1)


class Release:
    """Plans one aggregate across people."""

    def __init__(
        self,
        node: Aggregate,
        needs: Needs,
        work: Work,
        demand: Demand | None = None,
        cutoff: Cutoff | None = None,
        chosen: Chosen | None = None,
        shared: Shared | None = None,
    ) -> None:
        self._node, self._work, self._shared, sift = node, work, shared, needs.sift
        self._layout = shared and shared.placed.layout
        # Elastic's noise is of a private size, so nothing can be held against it.
        can_grade = bool(node.keys) and work.strategy.reads_rows and not work.strategy.hides_noise
        grades = bool(needs.doubtful or sift) and can_grade
        self._needs_nulls = (sift or grades) and work.epsilon >= NOISELESS_EPSILON
        by_row = work.by_row(node.input)
        self._measures = measures = Measures(node.input, node.keys, work.facts, by_row)
        refines = work.has_ample_epsilon and not by_row
        self._quantiles, self._variances = Quantiles(measures, work, refines), Variances(measures, refines)
        self._covariances = Covariances(node.items, measures, work, by_row)
        self._sums_finely = refines and work.epsilon >= _FINER_THAN_FIXED_POINT
        self._modes: dict[Column, Expression] = {}
        self._sums: dict[Hashable, Quantity] = {}
        related = RelatedKeys(node.input, node.keys, work.facts, work.fetch)
        if chosen:
            # The most popular groups tend to share their people.
            lists, measures.most_cells = [chosen.keys], chosen.count
        elif shared:
            lists = list(shared.placed.grouping.lists)
        else:
            sparing = sparing_at(work.epsilon) if sift and not by_row else None
            lists = related.listed(public_keys(measures.outline, node.keys, demand, work.fetch, sparing))
        # A pilot reads all the rows again, which does not pay for a few chosen groups or where noise is negligible.
        self._residuals = self._share_totals(not (by_row or chosen or demand or work.has_ample_epsilon), sift)
        items = {column: self._estimate(column.label, item) for column, item in node.items.items()}
        # Without an aggregate, a row can only mean that its group exists.
        self._occupied = occupied = measures.presence() if lists and (sift or not items) else None
        if occupied and work.strategy.hides_noise:
            raise QueryRefused(
                "elastic cannot tell which groups exist, since the size of its noise is private.",
                'Select COUNT(*) for every group, or use the mechanism "cap".',
                node.place,
            )
        self._occupancy = (occupied or measures.occupancy()) if grades and lists and items else None
        self._lists, self._candidates = lists, 1 if demand else max(1, size(lists))
        self._hidden_nulls = nulls = [] if needs.null_keys else nullable(lists)
        """The keys whose NULL is shown only if it clearly has rows."""
        if nulls and not (occupied or self._occupancy or measures.counts_all):
            measures.witness(when(call("not", all_of(map(present, nulls))), True))
        rows = narrowed(node.input, lists) if demand else node.input
        self._pilot = self._residuals.pilot(rows)
        self._first = first = self._request(rows, needs, related, cutoff)
        later = FollowUps(first, rows, work)
        later.cells = self._with_pilot(first)
        self._variances.request(later)
        self._covariances.request(later, rows)
        self._quantiles.request(later)
        self._cells = where(later.cells, related.conditions(lists))
        for column, argument in self._modes.items():
            self._cells = with_mode(self._cells, first, node, argument, column, work)
        measured = [total for each in requested_in(later.cells) for total in each.request.totals]
        self._items = {
            column: value if node.items[column].function in _SELECTIONS else _unless_too_few(value, measured)
            for column, value in items.items()
        }
        self._added_up: dict[frozenset[Column], Requested] = {}
        self._note_declarations(lists)
        # Rounding matters where a quantile is compared with rows, or with another quantile.
        for label in self._quantiles.rounded if sift or len(self._quantiles.rounded) > 1 else ():
            work.note(NoteKind.APPROXIMATE, f"{label} has six significant figures, so it may equal no row's value.")

    def _request(self, rows: Relation, needs: Needs, related: RelatedKeys, cutoff: Cutoff | None) -> Requested:
        """The first release, which has the keys."""
        measures, work, lists, discovery = self._measures, self._work, self._lists, None
        if self._shared:
            rows, lists = self._shared.placed.rows, list(self._shared.placed.lists)
        else:
            discovery = self._discovery(lists)
        plain = not (self._quantiles.first or self._variances or self._covariances.totals or self._layout)
        is_shown = plain and not (needs.sift or needs.compared)
        shape = Shape(size(lists), len(lists) + bool(discovery), is_shown, related.span(self._lists))
        totals = [equipped(total, shape, measures, work) if plain else total for total in measures.totals]
        # At an ample epsilon, plain discovery finds every key, and a count from it could pass the limit on weights.
        if discovery and not (lists or work.has_ample_epsilon):
            discovery, totals = with_key_count(discovery, totals, self._quantiles.first, measures)
            if cutoff and not self._quantiles.first:
                discovery = with_popular(discovery, self._node, cutoff, measures, work)
        first = work.request(self._with_pilot(rows), lists, totals, self._quantiles.first, discovery)
        if not self._shared:
            return first
        request = replace(first.request, lists=self._shared.placed.lists_within(most_cells(first.request)))
        if not self._layout:
            return replace(first, request=request)
        counts = {("count", test): Quantity(count.parts, 1) for test, count in measures.counts.items()}
        own = {each.name: getattr(request, each.name) for each in fields(Request)}
        breakdown = Breakdown(**own, layout=self._layout, quantities=self._sums | counts)
        return replace(first, request=breakdown.scaled(self._shared.weight))

    def _with_pilot(self, rows: Relation) -> Relation:
        return Join(rows, self._pilot) if self._pilot else rows

    def groups(self, keys: Sequence[Column] | None = None, columns: Collection[Column] | None = None) -> Groups:
        """The groups, with all its columns or just those. For fewer keys than its own, cells are added up."""
        keys = self._node.keys if keys is None else keys
        items = {column: value for column, value in self._items.items() if columns is None or column in columns}
        first, cells = self._first, self._cells
        if set(keys) != set(self._node.keys):
            first = self._added_up.setdefault(frozenset(keys), added_up(first, keys))
            cells = self._with_pilot(first)
        known = [level.known for level in self._layout.levels(keys)] if self._layout else []
        cells, totals = where(cells, known), self._totals_behind(items.values())
        outputs = {**{key: key for key in keys}, **items}
        listed = {column for each in self._lists for column in each.columns}
        visible = where(cells, _null_keys_clear([key for key in self._hidden_nulls if key in keys], totals))
        found = Groups([first.request], Project(visible, outputs), discovered=set(keys) - listed)
        if self._occupancy and not listed.isdisjoint(keys):
            grades = graded(visible, where(first, known), totals, self._occupancy.total)
            found = replace(found, graded=grades.computing(outputs))
        if (occupied := self._occupied) and not listed.isdisjoint(keys):
            # A list must hold next to no false rows. A lookup is hurt as much by missing ones.
            level = math.log(20 * self._candidates) * math.sqrt(len(occupied.parts))
            least = call("greatest", call("multiply", occupied.total.noise_column, level), 0.5)
            found = replace(found, sifted=Project(where(cells, [call("lt", least, occupied.value)]), outputs))
        return found

    def _totals_behind(self, values: Iterable[Expression]) -> list[NoisySums]:
        """The totals that tell whether a group holds rows, without those that only other columns need."""
        witnesses = [self._occupied, self._occupancy, self._measures.counts.get(TRUE)]
        own = columns_of(*values, *(each.value for each in witnesses if each))
        others = columns_of(*self._items.values()) - own
        totals = self._first.request.totals
        return [each for each in totals if others.isdisjoint(each.parts) or not own.isdisjoint(each.parts)]

    def _share_totals(self, may_pilot: bool, sift: bool) -> Residuals:
        """Tells the measures of all the counts and sums at once, so that they can be parts of few totals."""
        items, measures = self._node.items, self._measures
        adding = {column: item for column, item in items.items() if item.function in ("sum", "avg", *VARIANCES)}
        summed = {column: item.reads[0] for column, item in adding.items() if not self._is_centred(item)}
        counted = [(column, item.argument) for column, item in items.items() if self._needs_count(item)]
        counted += [(column, item.paired_argument) for column, item in items.items() if item.function in PAIRED]
        counted += [(column, rows) for column, value in summed.items() if (rows := as_counted(value))]
        named = len(counted) == 1 and items[counted[0][0]].function in ("count", "sum")
        plain = self._shared.summed if self._shared else ()
        free = {
            column: value for column, value in summed.items() if may_pilot and without_float_cast(value) not in plain
        }
        residuals = Residuals(items, free, measures, self._work)
        # A count that tells which groups exist keeps its share.
        weight = max(
            residuals.count_weight([column for column, _ in counted]), Fraction(sift and bool(self._node.keys))
        )
        purpose = counted[0][0].label if named else None
        measures.add_counts([rows for _, rows in counted], purpose, self._work.raw or bool(self._layout), weight)
        measures.expect_sums(map(residuals.measured, summed.values()))
        return residuals

    def _discovery(self, lists: list[KeyList]) -> Discovery | None:
        measured: list[NoisySums | Quantile] = [
            *self._measures.totals,
            *self._covariances.totals,
            *self._quantiles.first,
        ]
        weight = sum(cost for each in measured for _, cost in each.shares) + len(self._variances) + len(self._modes)
        return discovery_for(self._node.keys, lists, Fraction(weight))

    def _needs_count(self, item: Aggregation) -> bool:
        if item.function in _SELECTIONS:
            return self._measures.facts.single and fraction_of(item) not in (0, 1) and not isinstance(item, Cut)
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
        if item.function in PAIRED:
            return self._covariances.estimate(item, label)
        if isinstance(item, Cut):
            quantile, position = picked(item, label, measures)
            self._quantiles.first.append(quantile)
            return position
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

    def _plan_sum(self, argument: Expression, purpose: str, finely: bool) -> Sum:
        total, within = self._residuals.sum(argument, purpose, finely), self._measures.range(argument)
        if self._residuals.measured(argument) is argument:
            sign = 1 if within.low is not None and within.low >= 0 else -(within.high is not None and within.high <= 0)
            self._sums["sum", without_float_cast(argument)] = Quantity(total.measured.parts, sign)
        return total

    def _sum(self, label: str, item: Aggregation) -> Expression:
        measures, (argument,) = self._measures, item.reads
        total, within = self._plan_sum(argument, label, self._sums_finely), measures.range(argument)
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
            total, count = self._plan_sum(argument, f"the sum behind {label}", finely), measures.count(argument)
            mean = call("divide", total.value, call("greatest", count.value, 1))
            size = call("divide", total.bound, count.total.bound_column)
        in_range = clamp(mean, *ends_as(within, FLOAT))
        if item.function in VARIANCES:
            if not (within.ends or self._work.has_ample_epsilon):
                self._work.note(NoteKind.APPROXIMATE, _FAR_FROM_ZERO)
            return self._variances.estimate(item, label, count, Centre(in_range, size))
        return when(count.surely_below(1), cast(None, FLOAT), mean if self._work.raw else in_range)

    def _note_declarations(self, lists: list[KeyList]) -> None:
        outline, note = self._measures.outline, self._work.note
        keys = columns_of(*(outline.inlined(column) for each in lists for column in each.columns))
        arguments = (each for item in self._node.items.values() if item.function != "count" for each in item.reads)
        aggregated = columns_of(*(outline.inlined(argument) for argument in arguments))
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


def _null_keys_clear(keys: Sequence[Column], totals: Sequence[NoisySums]) -> list[Expression]:
    """Conditions that hide a NULL key unless its cell is clearly not empty. Most columns never hold a NULL."""
    clear = [
        call("lt", call("multiply", total.noise_column, NULL_IS_CLEAR + math.log(len(total.parts))), call("abs", part))
        for total in totals
        for part in total.parts
    ]
    return [any_of([all_of(map(present, keys)), *clear])] if keys else []
