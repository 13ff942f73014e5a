"""The totals that a group of aggregates needs, shared wherever one can serve several.

Each `epsilon` made here is only a weight. `shares.py` scales them all to add up to the query's.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from hushql.algebra.aggregates import NARROW_DIGITS, Aggregation
from hushql.algebra.build import all_of, call, cast, clamp, convert, present, when
from hushql.algebra.expressions import TRUE, Call, Column, Expression, Literal, columns_of, conjuncts
from hushql.algebra.ranges import Range, step
from hushql.algebra.relations import Relation, extend
from hushql.algebra.types import FLOAT, Kind, Type, Value
from hushql.analysis.facts import PERSON, Analyzer, Facts, never_null
from hushql.analysis.one_person import separates
from hushql.analysis.outline import Outline
from hushql.core.request import DistinctCount, NoisySums, Search, Total
from hushql.estimation.guide import Guide
from hushql.planner.aggregates.parts import Split, as_counted, conditional, is_filter, split
from hushql.planner.plan import ChoiceSupport, CountsWithNulls, InternalTotal

_WITNESS_WEIGHT = Fraction(1, 50)
_OCCUPANCY_WEIGHT = Fraction(1, 20)
"""For the count that finds groups which hold rows although all their other values are zero."""
_MODE_WEIGHT = Fraction(1, 5)
"""For the count that tells whether a group has enough people for its mode to mean anything."""
_STANDS_OUT = 2.0
"""In scales of noise. Dropping a part below this leaves an interval true over 90% of the time, whatever it holds."""
_RANK_NOISE = 4
"""A quantile needs many bounds' worth of rows on each side, and weighting heavy owners down hardly moves it."""
_LOWEST_FRACTION = Fraction(1, 2**20)
"""The ladder's lowest rung for values that are not whole, unless their range is known to be smaller."""
_LIKELY_ROWS, _LIKELY_AMOUNT = 64, 2**17
"""Most people add less than this to most counts, and to most sums."""
_MOST_ROWS = 2**36
"""Nobody has more rows in a group, so a count's ladder need draw no noise for the rungs above."""


@dataclass(frozen=True)
class Estimate:
    """A noisy value: the sum of some parts of a total."""

    total: NoisySums
    parts: tuple[Column, ...]
    doubted: tuple[Column, ...] = ()
    """Parts that are usually empty. One is shown as 0 unless it stands out, but still widens the interval."""

    @property
    def value(self) -> Expression:
        value: Expression = self.parts[0]
        for part in self.parts[1:]:
            value = call("add", value, part)
        for part in self.doubted:
            is_faint = call("lt", call("abs", part), call("multiply", self.total.noise_column, _STANDS_OUT))
            value = call("subtract", value, call("shown", when(is_faint, part, 0.0)))
        return value

    def surely_below(self, count: float) -> Expression:
        """Whether a count is below that, with noise so small as to leave no doubt."""
        return all_of([call("lt", self.value, count - 0.5), call("lt", self.total.noise_column, 0.05)])


def make_total(
    purpose: str,
    parts: list[Aggregation],
    bound: Fraction | Search,
    weight: Fraction = Fraction(1),
    kind: type[NoisySums] = Total,
) -> NoisySums:
    return kind(purpose, {Column(FLOAT): part for part in parts}, bound, weight)


def ends_as(within: Range, kind: Type) -> tuple[Value, Value]:
    low, high = (
        None if end is None else convert(int(end) if kind.kind is Kind.INTEGER else float(end), kind)
        for end in (within.low, within.high)
    )
    return low, high


class Measures:
    def __init__(self, rows: Relation, keys: tuple[Column, ...], facts: Analyzer, by_row: bool) -> None:
        self.outline = Outline(facts).add(rows)
        self.totals: list[NoisySums] = []
        self._rows, self._analyzer, self._by_row = rows, facts, by_row
        self.facts = replace(facts(rows), single=True, per_owner=frozenset(rows.columns)) if by_row else facts(rows)
        self.one_cell_each = self.facts.per_owner.issuperset(keys)
        self.most_cells = 1 if self.one_cell_each else None
        """How many cells one owner is taken to reach, if that is known to be about right."""
        self.counts: dict[Expression, Estimate] = {}
        """By the condition under which a row is counted."""
        self._made: dict[tuple[str, Expression], Estimate] = {}
        self._sum_tests: dict[Expression, dict[Expression, None]] = {}
        """For each value that is to be summed, the conditions under which it is."""
        self._shared_sums: dict[Expression, dict[Expression, Estimate]] = {}

    def search(self, lowest: Fraction, likely: tuple[float, float], **known: Any) -> Search:
        """Leaves it to the ladder to find what owners add. `known` has any other fields of its guide."""
        return Search(Guide(likely, one_cell_each=self.one_cell_each, **known), lowest)

    def search_rows(self, most_in_a_sum: int = _MOST_ROWS, **known: Any) -> Search:
        """The same for a count."""
        return self.search(Fraction(1), (1, _LIKELY_ROWS), most_in_a_sum=most_in_a_sum, **known)

    def counted(self, argument: Expression | None) -> Expression:
        """The condition under which COUNT(argument) counts a row."""
        match argument:
            case None:
                return TRUE
            case _ if never_null(argument, self.facts.required):
                return TRUE
            case Call("case", (Call("not", (Call("is_null", (other,)),)), value, Literal(None))):
                # The rows that have both values are the same rows, whichever is named first.
                tests = [*conjuncts(self.counted(other)), *conjuncts(self.counted(value))]
                return all_of(sorted(tests, key=lambda test: sorted(column.id for column in columns_of(test))))
            case Call("case", (test, value, Literal(None))):
                return all_of([test, self.counted(value)])
            case Call("cast", (source,)) if argument.type == FLOAT and source.type.numeric:
                return self.counted(source)
        return present(argument)

    def add_counts(
        self, arguments: list[Expression | None], purpose: str | None, raw: bool = True, weight: Fraction = Fraction(1)
    ) -> None:
        """Measures several counts as parts of one total.

        Where the counts differ only by NULLs that are rare or absent, they together cost hardly more than one.
        """
        tests = list(dict.fromkeys(map(self.counted, arguments)))
        if not tests:
            return
        divided, filtered = split(tests), sum(map(is_filter, tests))
        parts = [Aggregation("count", None if each == TRUE else when(each, True)) for each in divided.parts]
        bound = Fraction(divided.most) if self.facts.single else self.search_rows()
        kind = CountsWithNulls if len(parts) > 1 and not filtered else Total
        total = make_total(purpose or "the row count", parts, bound, weight * divided.weight(max(1, filtered)), kind)
        for test, count in self._add_parts(total, divided).items():
            self.counts[test] = count if raw or filtered else replace(count, doubted=count.parts[1:])

    def _add_parts(self, total: NoisySums, divided: Split) -> dict[Expression, Estimate]:
        self.totals.append(total)
        columns = list(total.parts)
        return {test: Estimate(total, tuple(columns[i] for i in own)) for test, own in divided.places.items()}

    def count(self, argument: Expression | None) -> Estimate:
        return self.counts[self.counted(argument)]

    def presence(self) -> Estimate:
        """A count that is zero in exactly the cells with no rows."""
        if TRUE in self.counts:
            return self.counts[TRUE]
        return self.owners(TRUE, "the count that tells which groups exist", Fraction(1, 4))

    def occupancy(self) -> Estimate:
        """A value that is zero in exactly the cells with no rows: one that is measured anyway, or else a cheap one."""
        return self.counts.get(TRUE) or self._made.get(("owners", TRUE)) or self.witness(TRUE, weight=_OCCUPANCY_WEIGHT)

    @property
    def counts_all(self) -> bool:
        return TRUE in self.counts

    def witness(self, argument: Expression, backs_choice: bool = False, weight: Fraction = _WITNESS_WEIGHT) -> Estimate:
        """A cheap sign that the argument has any value in a cell. Each owner spreads a weight of 1 over theirs."""
        test, weight = self.counted(argument), _MODE_WEIGHT if backs_choice else weight
        part, kind = Aggregation("max", when(test, 1.0)), ChoiceSupport if backs_choice else InternalTotal
        return self.once(
            f"witness {backs_choice}", test, make_total("the test for empty groups", [part], Fraction(1), weight, kind)
        )

    def ranked_rows(self, argument: Expression, purpose: str) -> Estimate:
        """The count of rows behind a quantile, under a bound that is chosen for the quantile."""
        if self.facts.single:
            return self.count(argument)
        test, bound = self.counted(argument), self.search_rows(noise_weight=_RANK_NOISE)
        return self.once(
            "ranked", test, make_total(purpose, [Aggregation("count", when(test, True))], bound, Fraction(1, 2))
        )

    def owners(self, argument: Expression, purpose: str, weight: Fraction = Fraction(1)) -> Estimate:
        """The number of owners who have a value of the argument."""
        test = self.counted(argument)
        if self.facts.single and test in self.counts:
            return self.counts[test]
        part = Aggregation("max", when(test, 1))
        return self.once(
            "owners",
            test,
            make_total(
                purpose,
                [part],
                Fraction(self.most_cells) if self.most_cells else self.search_rows(most_in_a_sum=1),
                weight,
            ),
        )

    def counts_rows(self, argument: Expression) -> bool:
        """Whether the argument differs in every row, so that counting it with DISTINCT changes nothing."""
        source = unfiltered(argument)
        return isinstance(source, Column) and any(key <= {source} for key in self.facts.keys)

    def distinct(self, argument: Expression, purpose: str) -> Estimate:
        """The number of the argument's distinct values. Those that identify their owner are counted owner by owner."""
        source, column = unfiltered(argument), Column(argument.type)
        facts = Facts(single=True) if self._by_row else self._analyzer(extend(self._rows, {column: source}))
        labels = {label for label, columns in facts.identifiers if columns == (column,) and separates(label)}
        if PERSON in labels or (labels and column in facts.per_owner):
            return self.owners(argument, purpose)
        bound = (
            Fraction(1) if facts.single or (column in facts.per_owner and self.one_cell_each) else self.search_rows()
        )
        part = Aggregation("count", argument, distinct=True)
        return self.once(
            "distinct", argument, make_total(purpose, [part], bound, kind=Total if labels else DistinctCount)
        )

    def range(self, argument: Expression) -> Range:
        return self.outline.range(argument)

    def clamped(self, argument: Expression) -> Expression:
        """The argument, in floats unless it is whole, and within the range that the policy declares for it."""
        value = argument if argument.type.kind is Kind.INTEGER else _in_floats(argument)
        declared = self.range(argument)
        return (
            value
            if declared == self.outline.range(argument, declared=False)
            else clamp(value, *ends_as(declared, value.type))
        )

    def is_proven(self, argument: Expression) -> bool:
        return self.facts.single and self.outline.range(argument, filtered=False).ends is not None

    def expect_sums(self, arguments: Iterable[Expression]) -> None:
        """Says which sums will be asked for, so that those of one value under several conditions share a total."""
        for test, value in map(conditional, arguments):
            self._sum_tests.setdefault(_in_floats(value), {})[test] = None

    def sum(
        self, argument: Expression, purpose: str, weight: Fraction = Fraction(1), kind: type[NoisySums] = Total
    ) -> Estimate:
        argument, (test, value) = without_float_cast(argument), conditional(argument)
        if (counted := as_counted(argument)) and self.counted(counted) in self.counts:
            return self.count(counted)
        tests = self._sum_tests.get(_in_floats(value), {})
        if test in tests and len(tests) > 1:
            return self._shared_sum(value, list(tests), purpose, weight, kind)[test]
        narrow = (
            isinstance(argument, Column)
            and argument.type.exact
            and (argument.type.kind is Kind.INTEGER or argument.type.digits <= NARROW_DIGITS)
            and self.range(argument) == self.outline.range(argument, declared=False)
        )
        part = Aggregation("sum", argument if narrow else self.clamped(argument))
        return self.once("sum", argument, make_total(purpose, [part], self._sum_bound(argument), weight, kind))

    def _shared_sum(
        self, value: Expression, tests: list[Expression], purpose: str, weight: Fraction, kind: type[NoisySums]
    ) -> dict[Expression, Estimate]:
        if (name := _in_floats(value)) not in self._shared_sums:
            divided = split(tests)
            parts = [Aggregation("sum", when(each, self.clamped(value))) for each in divided.parts]
            bound, weight = self._sum_bound(value, divided.most), weight * divided.weight(len(tests))
            total = make_total(f"{purpose} with the other sums of that value", parts, bound, weight, kind)
            self._shared_sums[name] = self._add_parts(total, divided)
        return self._shared_sums[name]

    def _sum_bound(self, value: Expression, times: int = 1) -> Fraction | Search:
        """The bound for a sum to which each row adds the value at most that many times."""
        ends = self.range(value).ends
        largest = max(map(abs, ends)) if ends else None
        if largest and self.is_proven(value):
            return largest * times
        least = self.range(value).low
        small = min(Fraction(1), largest or Fraction(1))
        lowest = Fraction(1) if value.type.kind is Kind.INTEGER else max(step(value.type), small * _LOWEST_FRACTION)
        return self.search(lowest, (float(small), _LIKELY_AMOUNT), is_signed=least is None or least < 0)

    def once(self, kind: str, argument: Expression, total: NoisySums) -> Estimate:
        if (kind, argument) not in self._made:
            self.totals.append(total)
            self._made[kind, argument] = Estimate(total, tuple(total.parts))
        return self._made[kind, argument]


def without_float_cast(value: Expression) -> Expression:
    """The number that was cast to a float, if the value is such a cast."""
    match value:
        case Call("cast", (source,)) if value.type == FLOAT and source.type.numeric:
            return without_float_cast(source)
    return value


def unfiltered(argument: Expression) -> Expression:
    """The argument without its FILTER, or without a CASE that only makes it NULL in some rows."""
    match argument:
        case Call("case", (_, value, Literal(None))):
            return unfiltered(value)
    return argument


def _in_floats(value: Expression) -> Expression:
    """The same arithmetic in floats, which are far quicker than products of decimals and precise enough here."""
    match value:
        case Call("add" | "subtract" | "multiply" as operator, arguments) if value.type.kind is Kind.DECIMAL:
            return call(operator, *map(_in_floats, arguments))
        case Call("cast", (source,)) if (
            source.type.exact and value.type.exact and value.type.scale >= source.type.scale
        ):
            widens = value.type.digits - value.type.scale >= min(12, source.type.digits - source.type.scale)
            return _in_floats(source) if widens else cast(value, FLOAT)
    return cast(value, FLOAT)
