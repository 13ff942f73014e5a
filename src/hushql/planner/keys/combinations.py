"""The values that some keys can take together.

The keys are computed for every combination of the values that they are made from, and those that meet the query's
conditions are kept. A condition that cannot be judged is taken to hold, so no possible combination is lost.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import permutations

from hushql.algebra.build import any_of, call, cast
from hushql.algebra.expressions import Call, Column, Expression, Literal, calls_in, columns_of, substitute
from hushql.algebra.relations import Join, Relation, where
from hushql.algebra.tables import ONE_ROW, values
from hushql.algebra.types import DATE, Value
from hushql.analysis.extremes import Extremes
from hushql.analysis.facts import Analyzer
from hushql.analysis.outline import Outline
from hushql.planner.keys.domains import Domains, Fetch, distinct_rows
from hushql.planner.keys.periods import Periods

_MOST_COMBINATIONS = 1_000_000


class Formulas:
    """The keys of some rows, and what holds in each row, as expressions over the columns of the tables."""

    def __init__(self, rows: Relation, keys: Sequence[Column], facts: Analyzer) -> None:
        self._outline = outline = Outline(facts).add(rows)
        self._extremes = extremes = Extremes(rows, outline)
        formulas = {key: substitute(outline.inlined(key), extremes.values) for key in keys}
        # A moment's local time stands here as a column of its own, so that it has periods as a stored time does.
        found = (each for value in formulas.values() for each in calls_in(value) if each.operator == "to_local")
        self._local = {each: Column(each.type) for each in found if isinstance(each.arguments[0], Column)}
        self.keys = {key: self._with_local(value) for key, value in formulas.items()}
        self.conditions = [self._with_local(substitute(each, extremes.values)) for each in outline.conditions]
        self.orders = [*extremes.orders, *self._local_orders(extremes.orders)]
        """Comparisons that hold unless one of their sides is NULL."""

    def _with_local(self, value: Expression) -> Expression:
        if not (self._local and isinstance(value, Call)):
            return value
        return self._local.get(value) or replace(value, arguments=tuple(map(self._with_local, value.arguments)))

    def _local_orders(self, orders: Sequence[Expression]) -> Iterator[Expression]:
        """Of two moments, the earlier never falls on a later day in one zone."""
        for (early, a), (late, b) in permutations(self._local.items(), 2):
            if early.arguments[1] == late.arguments[1] and call("le", early.arguments[0], late.arguments[0]) in orders:
                yield call("le", a, b)

    def source(self, column: Column) -> tuple[Outline, Expression]:
        """The outline that tells about a column of these expressions, and what the column is there."""
        for local, stand_in in self._local.items():
            if stand_in is column:
                (moment,) = local.columns
                outline, stored = self.source(moment)
                return outline, substitute(local, {moment: stored})
        return self._extremes.sources.get(column, (self._outline, column))

    def values_of(self, expression: Expression, fetch: Fetch) -> list[Value] | None:
        """The values that an expression can take, if public facts list them."""
        sources = {column: self.source(column) for column in columns_of(expression)}
        if len(sources) != 1 and any(outline is not self._outline for outline, _ in sources.values()):
            return None
        outline = next((each for each, _ in sources.values()), self._outline)
        found = Domains(outline, fetch).of_value(
            substitute(expression, {new: old for new, (_, old) in sources.items()})
        )
        # A list in the policy rules out NULL as a key, but not as something that a key is computed from.
        return None if found is None else list(dict.fromkeys([*found, None]))


def combinations(formulas: Formulas, keys: Sequence[Column], fetch: Fetch) -> Relation | None:
    """A public relation with a column for each key, or None if what they are made from cannot be listed."""
    wanted = [formulas.keys[key] for key in keys]
    samples = _Samples(formulas, Periods(wanted, [*formulas.conditions, *formulas.orders], formulas.source), fetch)
    computed = [each for value in wanted if (each := samples.restated(value, adding=True))]
    if len(computed) < len(keys) or math.prod(map(len, samples.values.values())) > _MOST_COMBINATIONS:
        return None
    tests = [test for each in formulas.conditions if (test := samples.test(each))]
    tests += [unless_null(test) for each in formulas.orders if (test := samples.test(each))]
    tables = (values([column], [(each,) for each in own]) for column, own in samples.values.items())
    start: Relation = ONE_ROW
    return distinct_rows(where(reduce(Join, tables, start), tests), computed)


def unless_null(comparison: Expression) -> Expression:
    return any_of([comparison, call("is_null", comparison)])


class _Samples:
    """What keys are computed from: the periods of times, and the smallest other parts whose values can be listed."""

    def __init__(self, formulas: Formulas, periods: Periods, fetch: Fetch) -> None:
        self.values: dict[Column, list[Value]] = {}
        self._formulas, self._periods, self._fetch = formulas, periods, fetch
        self._stand_ins: dict[Expression, Column] = {}

    def restated(self, expression: Expression, adding: bool = False) -> Expression | None:
        """The expression over the sampled columns, or None if they do not settle it. `adding` lets it sample more."""
        if isinstance(expression, Literal):
            return expression
        if expression in self._stand_ins:
            return self._stand_ins[expression]
        if isinstance(expression, Call):
            before, coarse = (dict(self.values), dict(self._stand_ins)), self._periods.settle(expression)
            parts = [
                (coarse and self._period(each, adding)) or self.restated(each, adding) for each in expression.arguments
            ]
            if all(parts):
                return replace(expression, arguments=tuple(filter(None, parts)))
            self.values, self._stand_ins = before
        elif expression.type == DATE and self._periods.unit == "day" and (day := self._period(expression, adding)):
            return day
        if not adding or (found := self._formulas.values_of(expression, self._fetch)) is None:
            return None
        self._stand_ins[expression] = column = Column(expression.type)
        self.values[column] = found
        return column

    def _period(self, time: Expression, adding: bool) -> Expression | None:
        """The start of the time's period, if the time is a column whose periods are sampled."""
        match time:
            case Call("cast", (source,)) if time.type.temporal and source.type.temporal:
                start = self._period(source, adding)
                return start and cast(start, time.type)
            case Column() if time in self._periods.starts and (adding or time in self.values):
                self.values[time] = self._periods.starts[time]
                return time
        return None

    def test(self, condition: Expression) -> Expression | None:
        """A test on the sampled columns that is true wherever the condition is, or None if there is none."""
        if exact := self.restated(condition):
            return exact
        match condition:
            case Call("lt" | "le" | "eq" as operator, (a, b)) if a.type.temporal:
                return self.restated(call("eq" if operator == "eq" else "le", *map(self._periods.start_of, (a, b))))
        return None
